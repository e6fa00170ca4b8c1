"""The period report, held against what a real workspace was put through."""

from datetime import date, datetime, timedelta, timezone

import pytest
import refunding
from refunding import answer_all, cases, truth

import solvi_engine as sv
from solvi_workbench.presentation.period import period_file


@pytest.fixture
def clock(monkeypatch):
    def set_to(time):
        monkeypatch.setattr("solvi_engine.ledger.chain.now", lambda: f"{time:0<26}Z")

    set_to("2026-01-01T00:00:00.")
    return set_to


def error_of(decisions):
    wrong = [each.answer != truth(each.input) for each in decisions if each.by == "s1"]
    return sum(wrong) / len(wrong)


def rules(workspace, **options):
    question = sv.Question("pay", "Pay?", sv.Answer.yes_no())
    catalog = sv.Catalog()

    @catalog.rule("pay")
    def small(amount, limit=100):
        return "yes" if amount <= (limit or 100) else "no"

    return sv.System(catalog, [question], storage=workspace, **options)


def test_the_figures_follow_what_is_known(workspace):
    system = refunding.build(
        workspace,
        spot_checks=0.2,
        conditions=[{"when": [{"column": "amount", "op": "gt", "value": 300}], "then": "refuse"}],
    )
    workspace.teamwork.set_policy("refunds", by="Lea", second_opinions=0.1)
    decisions = system.ask_many(cases(700))
    alone = [each for each in decisions if each.by == "s1"]
    unforced = [each for each in decisions if each.by != "check"]
    refused = [each for each in unforced if truth(each.input) == "refuse"]
    missed = sum(each.answer == "refund" for each in refused) / len(refused)

    report = workspace.report("refunds")
    assert report.volumes.routes == workspace.records.routes("refunds") and report.overall.cases == len(unforced)
    assert (report.overall.error.estimate, report.overall.error.low, report.overall.error.high) == (None, 0, 1)
    assert report.limits[0].finding == "undecided" and "spot checks have no answer" in report.explain()

    answer_all(workspace)
    for claim in (second := workspace.reviews.claim("Bob", 1_000)):
        workspace.reviews.answer(claim, truth(claim.input))
    report = workspace.report("refunds", by=["customer_tier", "amount"])
    error, share = report.overall.error, report.overall.missed["refuse"]
    assert error.known == sum(bool(each["decision"].spot_check) for each in alone) and not error.unanswered
    assert error.low < error_of(alone) < error.high < 0.25 and share.low < missed < share.high
    assert (report.agreement.reviewers, report.agreement.agreed.known) == (2, len(second))
    assert [sum(group.cases for group in table.groups) for table in report.groups] == [len(unforced)] * 2
    assert workspace.verify(report.checkpoint).ok and report.value is None
    workspace.money.set_costs("refunds", sv.Costs(review=2, mistake=10, currency="EUR"), by="Lea")
    assert workspace.report("refunds").value == workspace.money.value("refunds")
    assert "Saved about" in period_file(workspace.report("refunds"))
    assert workspace.report("refunds", "2020-01-01", "2020-01-31").value.cases == 0

    complaint = next(each for each in alone if not each["decision"].spot_check and each.answer != truth(each.input))
    workspace.outcomes.attach(complaint.id, truth(complaint.input), by="Support")
    later = workspace.report("refunds")
    assert later.overall == report.overall and later.volumes.overruled == report.volumes.overruled + 1

    workspace.outcomes.attach_many([(each.id, truth(each.input)) for each in alone[::2]], by="Audit", sample="random")
    sampled = workspace.report("refunds").overall.error
    assert sampled.known == len(alone[::2]) and sampled.estimate == pytest.approx(error_of(alone[::2]))

    workspace.outcomes.attach_many([(each.id, truth(each.input)) for each in alone], by="Audit", sample="complete")
    workspace.teamwork.rename("refunds", "refuse", "decline", by="Lea")
    report = workspace.report("refunds", by="customer_tier")
    for group in report.groups[0].groups:
        exact = error_of([each for each in alone if each.input["customer_tier"] == group.name])
        assert (group.error.low, group.error.estimate, group.error.high) == pytest.approx([exact] * 3)
    share = report.overall.missed["decline"]
    assert (share.low, share.estimate, share.high) == pytest.approx([missed] * 3)
    assert report.limits[0].finding == ("kept" if error_of(alone) <= 0.1 else "exceeded")


def test_each_limit_is_measured_on_its_own_cases(workspace):
    limits = {"max_missed": {"refuse": 0.3}, "max_wrong": {"refund": 0.25}, "segments": ["photo_attached"]}
    system = refunding.build(workspace, 1_500, max_error=None, never_alone=["refuse"], **limits)
    decisions = system.ask_many(cases(300))
    workspace.outcomes.attach_many([(each.id, truth(each.input)) for each in decisions], by="Audit", sample="complete")
    workspace.teamwork.rename("refunds", "refuse", "decline", by="Lea")
    report = workspace.report("refunds")
    assert report.never_alone == {"decline": 0} and len(report.limits) == 6
    for found in report.limits:
        limit = found.limit
        own = [each for each in decisions if limit.value in ("", each.input["photo_attached"])]
        pairs = [(each.answer == "refund", truth(each.input) == "refuse") for each in own]
        share = pairs.count((True, True)) / sum(pair[limit.kind == "max_missed"] for pair in pairs)
        assert (found.share.low, found.share.high) == pytest.approx((share, share)) and share > 0
        assert found.finding == ("kept" if share <= limit.level else "exceeded")
    assert "Where “photo_attached” is “no”, at most 30 in 100 cases of “decline”" in period_file(report)


def test_a_period_has_whole_days_in_its_time_zone(workspace, clock):
    system = rules(workspace)
    # Berlin's 29 March has 23 hours. The fourth comes from a clock that was set back.
    for time in ("28T22:59:59.999999", "28T23:00:00.", "29T22:00:00.", "29T21:59:59.999999"):
        clock(f"2026-03-{time}")
        system.ask_many([{"amount": 5, "limit": 9}] * 300)

    def count(*period, **zone):
        return workspace.report("pay", *period, **zone).volumes.cases

    assert count("2026-03-29", date(2026, 3, 29), timezone="Europe/Berlin") == 600
    assert [count(f"2026-03-{day}", f"2026-03-{day}") for day in (27, 28, 29, 30)] == [0, 600, 600, 0]
    assert count("2026-03-28T23:00", datetime(2026, 3, 30, tzinfo=timezone(timedelta(hours=2)))) == 600
    report = workspace.report("pay", timezone="Europe/Berlin")
    assert [(day.name[-2:], day.cases) for day in report.over_time] == [("28", 300), ("29", 600), ("30", 300)]
    assert [(each.name, each.cases) for each in workspace.report("pay", by="month").over_time] == [("2026-03", 1_200)]
    assert "written rules" in report.explain() and report.overall.error.estimate is None and not report.limits
    empty = workspace.report("pay", "2020-01-01", "2020-12-31", by="amount")
    assert "No case was decided" in period_file(empty) and str(empty.period) == "2020-01-01 to 2020-12-31 (UTC)"
    for wrong, words in [
        ({"start": "2026-04-02", "end": "2026-04-01"}, "must end after"),
        ({"start": "31/03/2026"}, "days such as"),
        ({"end": "9999-12-31"}, "days such as"),
        ({"timezone": "Europe/Berlim"}, "Europe/Berlin"),
        ({"timezone": "../etc"}, "no time zone"),
        ({"by": "amuont"}, "Did you mean “amount”"),
    ]:
        with pytest.raises(sv.SolviError, match=words):
            workspace.report("pay", **wrong)


def test_a_systems_life_is_told(workspace, clock):
    first = refunding.build(workspace, 1_500, key="request_id", max_error=0.07)
    clock("2026-02-02T09:00:00.")
    decided = first.ask_many(cases(200))
    wrong_file = first.ask_many(cases(40, 9_000))
    workspace.withdraw(workspace.records.batch_of(wrong_file[0].id), by="Lea", why="a test file")
    first.ask(decided[0].input | {"amount": 1.0})
    workspace.erase(decided[1].id, by="Lea", why="asked")
    clock("2026-02-10T09:00:00.")
    second = first.revise(max_error=0.15, by="Lea")
    again = workspace.redecide("refunds").answered
    clock("2026-02-27T09:00:00.")
    second.ask_many([case | {"amount": case["amount"] * 100} for case in cases(150, 6_000)])
    clock("2026-03-03T09:00:00.")
    second.resume(by="Lea", why="back in euros")
    workspace.rename("refunds", "<b>returns", by="Lea")
    workspace.archive("<b>returns", by="Lea")

    february, march, april = (workspace.report("<b>returns", f"2026-0{n}-01", f"2026-0{n}-28") for n in (2, 3, 4))
    found = february.volumes
    assert (found.cases, found.withdrawn, found.replaced, found.erased) == (350, 40, 1, 1)
    assert found.from_backlog == again > 0 and found.causes["stopped"] > 0
    assert [(each.number, each.answers) for each in february.versions] == [(1, 200 - again), (2, 150 + again)]
    assert [(each.limit.level, each.versions) for each in february.limits if each.limit.kind == "max_error"] == [
        (0.07, (1,)),
        (0.15, (2,)),
    ]
    assert "7 in 100" in february.versions[1].changes[0] and "a test file" in february.explain()
    assert february.stops == march.stops and not april.stops and [each.number for each in april.versions] == [2]
    assert [(stop.start[:10], stop.end[:10], stop.ended_by) for stop in march.stops] == [
        ("2026-02-27", "2026-03-03", "back in euros")
    ]
    assert [each.event for each in march.happenings] == ["renamed", "archived"]
    page = period_file(february)
    assert "&lt;b&gt;returns" in page and "<b>returns" not in page and "Formerly called “refunds”" in page
    with pytest.raises(sv.SolviError, match="It was renamed"):
        workspace.report("refunds")


def test_answers_after_a_roll_back_are_dated_from_it(workspace):
    first = refunding.build(workspace, 600, max_error=0.1)
    first.ask_many(cases(3))
    first.revise(max_error=0.15).ask_many(cases(5, 6_000))
    workspace.promote("refunds", 1)
    workspace.system("refunds").ask_many(cases(7, 7_000))
    report = workspace.report("refunds")
    assert [(each.number, each.answers) for each in report.versions] == [(1, 3), (2, 5), (1, 7)]
    assert "by 2 versions" in period_file(report)


def test_a_retraction_is_listed_for_the_system_that_it_reached(workspace, clock):
    system = rules(workspace, lookups=[sv.Lookup("customer", "limit")])
    rules(workspace, name="other").ask({"amount": 1, "limit": 2})
    fact = workspace.knowledge.tell(("Acme", "limit", 500), source="person", by="Ann")
    system.ask_many([{"customer": "Acme", "amount": amount} for amount in (50, 300, 400)])
    clock("2026-02-01T00:00:00.")
    workspace.knowledge.retract(fact, why="Quillfeather mistyped it", by="Lea")
    (found,) = workspace.report("pay", "2026-02-01").retractions
    assert (found.how, found.by, found.reached, found.sent_back) == ("retraction", "Lea", 3, 2)
    assert not workspace.report("pay", end="2026-01-31").retractions and not workspace.report("other").retractions
    assert [group.name for group in workspace.report("pay", by="limit").groups[0].groups] == ["500"]
    workspace.erase_value("Quillfeather", by="Lea", why="asked")
    assert "Quillfeather" not in period_file(workspace.report("pay"))
