"""Tags and numbers as kinds of answer, on synthetic orders."""

import random

import pandas as pd
import pytest

import solvi_engine as sv
from solvi_engine.heads.archive import unpack
from solvi_engine.slow.path import Estimate, SlowAnswer
from solvi_engine.systems.status import standings_of
from solvi_engine.tasks.answer_kinds import kind_of_answer
from solvi_workbench.data.orders import TAGS, orders, price_of, tags_of

PAST, NEW = orders(700), orders(300, 1)
CASES = NEW.drop(columns=["tags", "price"])
TAGGED, PRICED = PAST.drop(columns="price"), PAST.drop(columns="tags")
TRUE_TAGS = [set(each.split("; ")) if isinstance(each, str) else set() for each in NEW["tags"]]


def given(system, decision):
    return set(system.questions[0].answer.parts(decision.answer))


def answer_all(workspace, name, truth, **options):
    for claim in workspace.reviews.claim("Ann", 1_000, filter=sv.Filter(name)):
        workspace.reviews.answer(claim, truth(claim), **options)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", ["a; b", "b; a", "a", "c"] * 5, "tags"),
        ("x", ["a|b", "b", "c|a", None] * 5, "tags"),
        ("x", ["a, b", "b, c", "a, c", "a", "c"] * 5, "tags"),
        ("x", [["a", "b"], [], ["b"]], "tags"),
        ("x", ['["a", "b"]', "['b']"], "tags"),
        ("x", ['["a"]', '["b"]'], "classes"),
        ("x", ["Paris, France", "Lyon, France", "Rome, Italy", "Bari, Italy"] * 5, "classes"),
        ("x", ["Yes, now", "Yes, later", "No, never", "Billing, other", "other"] * 5, "classes"),
        ("x", ["Hardware|Laptop", "Hardware", "Software|Mail", "Software"] * 5, "classes"),
        ("x", [1, 2, 3, 4, 5] * 20, "classes"),
        ("x", list(range(77)) * 9, "classes"),
        ("x", list(range(4000, 9000, 100)) * 9, "classes"),
        ("x", [f"0{code}" for code in range(100, 400, 7)] * 3, "classes"),
        ("team_id", list(range(5, 300, 7)) * 3, "classes"),
        ("hours", [40] * 300 + list(range(5, 99, 2)) * 3, "number"),
        ("rings", [ring for ring in range(1, 25) for _ in range(2 ** (7 - abs(ring - 10) // 2))], "number"),
        ("label", [f"{cents / 100}".replace(".", ",") for cents in range(101, 400)], "number"),
    ],
)
def test_the_kind_of_answer_is_recognised(name, cells, kind):
    assert kind_of_answer(name, cells) == kind


@pytest.mark.parametrize(
    ("name", "asked"), [("rings", "What is the value of “rings”?"), ("status", "What is the status?")]
)
def test_a_question_is_worded_from_its_column(name, asked):
    system = sv.build(name, [({"size": n % 2}, "ab"[n % 2]) for n in range(60)], max_error=0.3)
    assert system.questions[0].text == asked


def test_tags_are_learned_one_by_one_and_the_promise_is_about_the_set(workspace):
    unseen = TAGGED[TAGGED["tags"].str.count(";").fillna(0) < 2]
    system = sv.build("tags", unseen, max_error=0.05, storage=workspace, spot_checks=0.5)
    assert system.questions[0].answer == sv.Answer.labels(TAGS)
    assert [row.label for row in system.report.classes] == list(TAGS)
    assert "Results by tag" in system.explain() and "read as no tags" in system.explain()
    every = system.preview({"weight": 90, "days": 1, "goods": "glass"})
    assert every.candidates[0][0] == "bulky; fragile; rush" and dict(every["tags"].tags).keys() == set(TAGS)

    decisions = system.ask_many(CASES)
    wrong = [given(system, d) != truth for d, truth in zip(decisions, TRUE_TAGS, strict=True) if d.by == "s1"]
    assert len(wrong) > 200 and sum(wrong) <= 0.05 * len(wrong)
    truths = {d.id: sorted(truth, reverse=True) for d, truth in zip(decisions, TRUE_TAGS, strict=True)}
    answer_all(workspace, "tags", lambda claim: truths[claim.decision_id])
    drawn = [d for d in decisions if d["tags"].spot_check]
    checked = workspace.status("tags").checked
    assert (checked.count, checked.wrong) == (len(drawn), sum(given(system, d) != set(truths[d.id]) for d in drawn))
    assert set(workspace.report("tags").overall.missed) == set(TAGS)
    with sv.Workspace(workspace.folder) as later:
        assert later.replay().ok


def test_a_promise_by_answer_applies_to_a_tag(workspace):
    terms = {"max_missed": {"Rush": 0.05}, "never_alone": ["fragile"]}
    system = sv.build("tags", TAGGED, max_error=0.3, storage=workspace, spot_checks=1, **terms)
    decisions = system.ask_many(CASES)
    alone = [(given(system, d), truth) for d, truth in zip(decisions, TRUE_TAGS, strict=True) if d.by == "s1"]
    missed = sum("rush" in truth - tags for tags, truth in alone)
    assert len(alone) > 100 and not any("fragile" in tags for tags, _ in alone)
    assert missed <= 0.05 * sum("rush" in truth for truth in TRUE_TAGS)

    # A set that is wrong in another tag is no miss of this one.
    said = {d.id: d.candidates[0][0] for d in decisions}
    answer_all(workspace, "tags", lambda claim: [*said[claim.decision_id].split("; "), "bulky"])
    (standing,) = standings_of(workspace, workspace.status("tags"))
    assert standing.checked and standing.found == 0 < workspace.status("tags").checked.wrong
    findings = {each.limit.kind: each.share.hits for each in workspace.report("tags").limits}
    assert findings["max_missed"] == 0 < findings["max_error"]

    only = sv.build("tags", TAGGED, max_wrong={"bulky": 0.05})
    answers = [given(only, d) for d in only.ask_many(CASES) if d.by == "s1"]
    assert len(answers) > 60 and all("bulky" in tags for tags in answers)


def test_a_new_tag_joins_the_options_and_is_relearned(workspace):
    sv.build("tags", TAGGED[:300], max_error=0.1, storage=workspace, spot_checks=1).ask_many(CASES)
    (claim,) = workspace.reviews.claim("Ann")
    with pytest.raises(sv.SolviError, match="not one of the answers"):
        workspace.reviews.answer(claim, ["cheap"])
    with pytest.raises(sv.SolviError, match="cannot be an option"):
        workspace.reviews.answer(claim, ["a;b"], new_label=True)

    def truth(claim):
        return tags_of(claim.input) | ({"cheap"} if claim.input["goods"] == "paper" else set())

    workspace.reviews.answer(claim, truth(claim), new_label=True)
    answer_all(workspace, "tags", truth, new_label=True)
    assert workspace.reviews.options_of(claim).options == (*TAGS, "cheap")
    relearned = workspace.relearn("tags").system
    assert "cheap" in dict(relearned.preview({"weight": 80, "days": 5, "goods": "paper"})["tags"].tags)


def test_a_number_is_right_within_its_tolerance(workspace):
    with pytest.raises(sv.SolviError, match="Give a tolerance"):
        sv.build("price", PRICED, max_error=0.05)
    system = sv.build("price", PRICED, tolerance="5%", max_error=0.05, storage=workspace, spot_checks=0.5)
    assert "within 5% of the true number" in system.explain()
    decisions = system.ask_many(CASES)
    truths = {d.id: price for d, price in zip(decisions, NEW["price"], strict=True)}
    wrong = {d.id: abs(d.answer - truths[d.id]) > 0.05 * truths[d.id] for d in decisions if d.by == "s1"}
    assert len(wrong) > 170 and sum(wrong.values()) <= 0.05 * len(wrong)

    answer_all(workspace, "price", lambda claim: truths[claim.decision_id])
    drawn = [d.id for d in decisions if d["price"].spot_check]
    checked = workspace.status("price").checked
    assert (checked.count, checked.wrong) == (len(drawn), sum(wrong[id] for id in drawn))
    other = next(d for d in decisions if d.by == "s1" and d.id not in drawn)
    workspace.outcomes.attach(other.id, str(other.answer * 2), by="Ann", sample="random")
    assert workspace.report("price").overall.error.hits == checked.wrong + 1
    with sv.Workspace(workspace.folder) as later:
        assert later.replay().ok
    assert sv.build("price", PRICED[:100], storage=workspace).questions[0].answer == sv.Answer.number("5%")


def test_a_common_number_is_answered_where_a_mean_would_miss_it():
    draw = random.Random(0)
    jobs = [draw.choice(["clerk", "artist"]) for _ in range(600)]
    hours = [40 if job == "clerk" and draw.random() < 0.9 else draw.randint(1, 99) for job in jobs]
    system = sv.build("hours", pd.DataFrame({"job": jobs, "hours": hours}), tolerance=0, max_error=0.2)
    assert [each.answer for each in system.ask_many([{"job": "clerk"}, {"job": "artist"}])] == [40, None]


@pytest.mark.parametrize(
    ("label", "rows", "terms"), [("tags", TAGGED, {}), ("price", PRICED, {"tolerance": 4})], ids=["tags", "number"]
)
def test_a_slow_path_conditions_and_costs(workspace, label, rows, terms):
    then = {"tags": "rush|bulky", "price": "99"}[label]
    truth = {
        tuple(case.values()): answer
        for case, answer in zip(
            pd.concat([PAST, NEW])[list(CASES)].to_dict("records"),
            pd.concat([PAST, NEW])[label].fillna("none"),
            strict=True,
        )
    }
    system = sv.build(
        label,
        rows,
        max_risk=0.02,
        slow=lambda case: truth[case["weight"], case["days"], case["goods"]],
        conditions=[sv.Condition((sv.Clause("days", "eq", 8),), then)],
        costs=sv.Costs(review=1, mistake=5),
        storage=workspace,
        **terms,
    )
    decisions = system.ask_many(CASES)
    assert {d.answer for d in decisions if d.by == "check"} == {"bulky; rush" if label == "tags" else 99}
    assert sum(d.by == "s2" for d in decisions) > 5 and workspace.replay().ok
    assert workspace.money.recommend(label).best.net > 0


@pytest.mark.parametrize(
    ("label", "options", "message"),
    [
        ("price", {"tolerance": "200%"}, "percentage below 100"),
        ("price", {"tolerance": 1, "max_missed": {40: 0.1}}, "cannot name one"),
        ("price", {"tolerance": 1, "scores": sv.Scores(answer="days")}, "do not apply"),
        ("price", {"answer": "tags", "tolerance": 1}, "is for an answer that is a number"),
        ("goods", {"tolerance": 1}, "not a number"),
        ("tags", {"answer": "lists"}, "answer is one of"),
        ("tags", {"never_alone": ["rusj"]}, "rush"),
        ("tags", {"costs": sv.Costs(review=1, missed={"rush": 9})}, "one cost for any mistake"),
    ],
)
def test_what_cannot_serve_a_kind_refuses_it(label, options, message):
    with pytest.raises(sv.SolviError, match=message):
        sv.build(label, PAST, max_error=0.1, **options)


def test_the_kind_can_be_overruled_and_is_kept_by_the_next_build(cli, workspace, tmp_path):
    TAGGED[:200].to_csv(tmp_path / "tags.csv", index=False)
    PRICED[:200].to_csv(tmp_path / "prices.csv", index=False, sep=";", decimal=",")
    for file, name, first, kind in (
        ("tags.csv", "tags", ("--answer", "classes"), "choice"),
        ("prices.csv", "price", ("--tolerance", "5%"), "number"),
    ):
        for more in (first, ("--seed", "1")):
            cli("build", tmp_path / file, "--label", name, "--name", name, "--max-error", "0.1", *more)
            assert workspace.system(name).questions[0].answer.kind == kind
    assert [row.label for row in workspace.built("price").examples().rows] == PRICED["price"][:200].tolist()


def test_repeated_columns_are_one_set_of_tags_if_asked(cli, workspace, tmp_path):
    spread = TAGGED["tags"][:120].str.split("; ", expand=True)
    export = pd.concat([TAGGED[:120].drop(columns="tags"), spread.rename(columns=lambda _: "Labels")], axis="columns")
    export.to_csv(file := tmp_path / "jira.csv", index=False)
    with pytest.raises(sv.SolviError, match="choose the answer “tags”"):
        sv.read_table(file, kinds={"Labels": "category"})
    for more in (("--answer", "tags"), ("--seed", "1")):
        cli("build", file, "--label", "Labels", "--name", "jira", "--max-error", "0.1", *more)
    for system in (workspace.built("jira"), sv.build("Labels", sv.read_table(file, tags="Labels"), max_error=0.1)):
        assert [column.name for column in system.spec.columns] == list(CASES)
        assert system.questions[0].answer == sv.Answer.labels(TAGS)
    sets = map(sv.Answer.labels(TAGS).find, TAGGED["tags"][:120].fillna("none"))
    assert [row.label for row in workspace.built("jira").examples().rows] == list(sets)


def test_a_doubted_set_of_tags_is_corrected_by_a_reviewer(workspace):
    slipped = TAGGED[:500].assign(tags=lambda frame: frame["tags"].mask(frame.index % 15 == 0, frame["tags"].shift()))
    sv.build("tags", slipped, max_error=0.2, storage=workspace)
    assert workspace.doubts.send("tags", by="Lead") == len(workspace.built("tags").report.suspects) > 1
    unknown, *others = workspace.reviews.claim("Ann", 100)
    workspace.reviews.answer(unknown, "not stated")
    for claim in others:
        workspace.reviews.answer(claim, tags_of(claim.input))
    changed = {each.number: each.answer for each in workspace.doubts.of("tags") if each.state == "corrected"}
    assert 0 < workspace.doubts.unlearned("tags") == len(changed) <= len(others)
    rows = sv.build("tags", slipped, storage=workspace).examples().rows
    assert {row.number: row.label for row in rows if row.filed is not None} == changed


@pytest.mark.parametrize(
    ("label", "rows", "terms", "truth"),
    [("tags", TAGGED, {}, tags_of), ("price", PRICED, {"tolerance": "10%"}, price_of)],
    ids=["tags", "number"],
)
def test_it_keeps_learning_from_the_reviews(workspace, label, rows, terms, truth):
    first = sv.build(label, rows[:60], max_error=0.05, storage=workspace, keep_learning=True, **terms)
    assert not first.report.promised
    for seed in (2, 3):
        workspace.system(label).ask_many(orders(300, seed)[list(CASES)])
        answer_all(workspace, label, lambda claim: truth(claim.input))
        workspace.maintain()
    system = workspace.system(label)
    assert workspace.status(label).version.number > 1 and system.questions == first.questions
    alone = [d for d in system.ask_many(CASES) if d.by == "s1"]
    answer = system.questions[0].answer
    wrong = sum(not answer.agrees(d.answer, answer.require(truth(d.input))) for d in alone)
    assert len(alone) > 100 and wrong <= 0.05 * len(alone) and workspace.replay().ok


def test_a_back_end_picks_from_the_models_shortlist():
    class Picker:
        identity = "picker"

        def answer_many(self, question, cases):
            def best(case):
                return min(case["answers"], key=lambda name: abs(case["answers"][name] - price_of(case["case"])))

            return [SlowAnswer(best(case), 1.0, (), "picker") for case in cases]

        def estimate(self, question, cases):
            return Estimate(len(cases), 0, None)

        def settings(self):
            return None

    rows = PRICED[PRICED["goods"] != "paper"]
    system = sv.build("price", rows, tolerance="10%", max_error=0.1, slow=Picker(), head=False)
    decision = system.ask({"weight": 30, "days": 2, "goods": "glass"})
    assert decision.by == "s2" and 90 <= decision.answer <= 110


def test_erasure_reaches_the_categories_in_a_model_of_numbers(workspace):
    rows = PRICED[:300].replace({"goods": {"glass": "Quillfeather"}})
    sv.build("price", rows, tolerance=5, max_error=0.2, storage=workspace).ask_many(CASES[CASES["goods"] == "wood"])
    workspace.erase_value("Quillfeather", by="Ann", why="asked")
    parts = workspace.built("price").spec.parts
    assert not any(
        "Quillfeather" in str(unpack(workspace.versions.load_parts(each))) for each in (parts.head, parts.reader)
    )
    assert workspace.replay().ok
