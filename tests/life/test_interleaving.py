"""Two people, each with a workspace of their own, do everything to one system in any order.

After each step, the store is compared with the model in `expected.py`. SOLVI_TEST_STEPS=5000 makes a long run.
"""

import os
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, seed, settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from life.expected import Expected, ExpectedFile, ExpectedVersion

import solvi_engine as sv
from solvi_engine.errors import BuildError
from solvi_workbench.data import refunds

STEPS = int(os.environ.get("SOLVI_TEST_STEPS", "100"))  # at least so many, and more until all of MUST_HAPPEN has
MUST_HAPPEN = {
    *("build again", "revise", "apply", "relearn", "promote a candidate", "roll back", "archive", "unarchive"),
    *("rename", "decide", "replace", "repeat", "resend", "withdraw", "redecide", "review", "undo", "reopen"),
    *("restart", "stop", "refusal"),
}
EXAMPLES = refunds.examples(400)
STRICT = 0.001  # the examples cannot support it, so that a backlog builds up
FIRST_FILE = 155  # cases: relearning needs 150

actors = st.sampled_from(["Ann", "Bob"])
picks = st.integers(0, 5)
changes = st.sampled_from([{"limit": 150}, {"max_error": 0.15}, {"limit": 250}, {"max_error": 0.2}, {"limit": None}])


ACTIONS = {}


def action(needs=lambda self: True, times=1, **arguments):
    """Hypothesis switches most rules off in any one run, so rare pairs would seldom meet. These share one rule."""

    def register(method):
        for number in range(times):
            ACTIONS[f"{method.__name__} {number}"] = method, needs, st.fixed_dictionaries(arguments)
        return method

    return register


def pick(items, back):
    """Counted from the newest."""
    return list(items)[-1 - back % len(items)]


def as_arguments(terms):
    arguments = dict(terms)
    if "limit" in terms:
        limit = arguments.pop("limit")
        arguments["conditions"] = [{"when": [{"column": "amount", "op": "gt", "value": limit}]}] if limit else []
    return arguments


@dataclass
class Actor:
    """What one person's process holds. All of it but the workspace may be out of date."""

    workspace: sv.Workspace
    system: sv.System | None = None
    number: int = 0  # of the version that `system` is
    seen: int = 0  # the live version that they last saw
    pending: tuple | None = None  # a prepared change, with its terms and what it was prepared against
    claims: list = field(default_factory=list)
    reviews: list = field(default_factory=list)


class Life(RuleBasedStateMachine):
    def __init__(self, location, happened):
        super().__init__()
        self.location, self.happened, self.numbers, self.turns = location, happened, count(5_000), count()
        self.actors = {name: Actor(sv.Workspace(location)) for name in ("Ann", "Bob")}
        self.expected, self.candidates = Expected(), []
        self.due = sorted(ACTIONS, key=lambda name: name != "redecide 0")  # the first backlog is soon gone
        self.build("Ann", {"max_error": STRICT}, key="request_id", gate=False, spot_checks=0.1)
        for name in self.actors:
            self.look(name)
        self.send_file("Ann", self.fresh(FIRST_FILE - 5))
        self.send_file("Bob", self.fresh(5))
        self.revise("Ann", {"max_error": 0.2})

    def teardown(self):
        for actor in self.actors.values():
            actor.workspace.close()

    @property
    def name(self):
        return self.expected.name

    @contextmanager
    def attempt(self, who, refused, or_refused=False):
        """The body must be `refused`, or else succeed unless `or_refused`. A refusal leaves the ledger as it was."""
        records = self.actors[who].workspace.records
        before = records.count()
        try:
            yield
        except sv.SolviError:
            if not (refused or or_refused):
                raise
            assert records.count() == before
            self.happened["refusal"] += 1
        else:
            assert not refused, "This should have been refused."

    def fresh(self, size):
        return [refunds.request(next(self.numbers)) for _ in range(size)]

    def number_of(self, who, system):
        return self.actors[who].workspace.versions.get(system.version).number

    @rule(data=st.data())
    def act(self, data):
        """Each action has its turn in every round, in any order. Unarchiving and applying follow some steps later."""
        if self.expected.archived and data.draw(st.integers(0, 2)) == 0:
            self.unarchive(data.draw(actors))
            return
        if (waiting := [name for name, actor in self.actors.items() if actor.pending]) and data.draw(picks) < 2:
            self.apply(waiting[0])
            return
        if not any(ACTIONS[name][1](self) for name in self.due):
            self.due = list(ACTIONS)
        self.due.remove(name := data.draw(st.sampled_from([name for name in self.due if ACTIONS[name][1](self)])))
        method, _, arguments = ACTIONS[name]
        method(self, **data.draw(arguments))

    # Versions

    @action(who=actors)
    def look(self, who):
        actor = self.actors[who]
        actor.system = actor.workspace.system(self.name)
        actor.number = actor.seen = self.expected.promotions[-1]

    def build(self, who, change, **options):
        terms = (self.expected.live.terms if self.expected.versions else {"limit": None}) | change
        workspace = self.actors[who].workspace
        system = sv.build("decision", EXAMPLES, name=self.name, storage=workspace, **as_arguments(change), **options)
        self.expected.went_live(self.number_of(who, system), len(self.expected.versions) + 1, terms)

    @action(who=actors, change=st.just({}) | changes)
    def build_again(self, who, change):
        with self.attempt(who, self.expected.archived):
            self.build(who, change)
            self.happened["build again"] += 1

    def outlook(self, who, change):
        """The terms that this change by this person gives; whether it must be refused; and whether it may be."""
        expected, live = self.expected, self.expected.promotions[-1]
        seen, now = expected.versions[self.actors[who].seen].terms, expected.live.terms
        clash = any(now[term] not in (seen[term], value) for term, value in change.items())
        refused = clash or expected.archived or expected.would_lose_a_flag(live, now | change)
        return now | change, refused, expected.has_flagged_twin(live, now | change)

    @action(who=actors, change=changes)
    def revise(self, who, change):
        actor = self.actors[who]
        terms, refused, or_refused = self.outlook(who, change)
        with self.attempt(who, refused, or_refused):
            prepared = actor.workspace.prepare(self.name, based_on=actor.seen, **as_arguments(change))
            self.expected.went_live(prepared.apply(by=who).number, self.expected.live.model, terms)
            self.look(who)
            self.happened["revise"] += 1

    @action(who=actors, change=changes)
    def revise_an_object(self, who, change):
        """Its version is the one that its holder saw."""
        actor = self.actors[who]
        actor.seen = actor.number
        system = actor.workspace.system(self.name, version=actor.number)
        terms, refused, or_refused = self.outlook(who, change)
        system, stale = (actor.system, True) if actor.system.name != self.name else (system, False)
        with self.attempt(who, refused or stale, or_refused):
            number = self.number_of(who, system.revise(by=who, **as_arguments(change)))
            self.expected.went_live(number, self.expected.live.model, terms)
            self.look(who)

    @action(who=actors, change=changes, times=2)
    def prepare(self, who, change):
        actor, expected = self.actors[who], self.expected
        terms, refused, or_refused = self.outlook(who, change)
        with self.attempt(who, refused, or_refused):
            prepared = actor.workspace.prepare(self.name, based_on=actor.seen, **as_arguments(change))
            if terms != expected.live.terms:
                actor.pending = prepared, terms, (expected.promotions[-1], self.name), expected.live.model

    def apply(self, who):
        actor, expected = self.actors[who], self.expected
        now = expected.promotions[-1], self.name
        (prepared, terms, then, model), actor.pending = actor.pending, None
        done = (expected.live.model, expected.live.terms, self.name) == (model, terms, then[1])  # by a colleague
        refused = then != now or expected.archived or expected.would_lose_a_flag(now[0], terms)
        with self.attempt(who, refused and not done, done):
            expected.went_live(prepared.apply(by=who).number, model, terms)
            self.happened["apply"] += 1

    def promote(self, who, number, restore):
        expected = self.expected
        terms, model = expected.terms_of_promotion(number, restore), expected.versions[number].model
        live = self.actors[who].workspace.versions.find(self.name)
        if not restore and live.chosen == self.actors[who].workspace.versions.find(self.name, number).id:
            number, terms = live.number, expected.live.terms  # the second click on the same button
        refused = expected.archived or expected.would_lose_a_flag(number, terms)
        recalibrates = terms != expected.versions[number].terms
        with self.attempt(who, refused, recalibrates and expected.has_flagged_twin(number, terms)):
            went = self.actors[who].workspace.promote(self.name, number, by=who, restore_terms=restore)
            expected.went_live(went.number, model, terms)
            return True
        return False

    @action(who=actors, back=picks, restore=st.booleans(), times=2)
    def roll_back(self, who, back, restore):
        if earlier := [
            each for each in dict.fromkeys(self.expected.promotions) if each != self.expected.promotions[-1]
        ]:
            self.happened["roll back"] += self.promote(who, pick(earlier, back), restore)

    @action(who=actors, meanwhile=st.none() | changes, needs=lambda self: self.candidates)
    def promote_a_candidate(self, who, meanwhile):
        if meanwhile:
            self.revise(who, meanwhile)
        self.happened["promote a candidate"] += self.promote(who, self.candidates.pop(), False)

    @action(who=actors, to_the_end=st.sampled_from([True, False]))
    def relearn(self, who, to_the_end):
        workspace, expected = self.actors[who].workspace, self.expected
        if expected.archived:
            with self.attempt(who, refused=True):
                workspace.relearn(self.name)
            return
        try:
            result = workspace.relearn(self.name, by=who)
        except BuildError as error:
            assert "Let more come in" in str(error)
            if not to_the_end:
                return
            self.look(who)
            self.send_file(who, self.fresh(FIRST_FILE))
            result = workspace.relearn(self.name, by=who)
        for item in workspace.reviews.peek(sv.Filter(cause="label_wanted"), 1_000):
            expected.decisions[item.decision_id].queued = True
        if result.waiting and to_the_end:
            for name, actor in self.actors.items():
                for claim in actor.workspace.reviews.claim(name, 1_000, filter=sv.Filter(drawn=True)):
                    self.answer(name, claim)
            result = workspace.relearn(self.name, by=who)
        if result.version and result.version not in expected.versions:
            expected.versions[result.version] = ExpectedVersion(result.version, expected.live.terms)
            self.candidates.append(result.version)
            self.happened["relearn"] += 1

    @action(who=actors)
    def archive(self, who):
        self.actors[who].workspace.archive(self.name, by=who)
        self.expected.archived = True
        self.happened["archive"] += 1

    def unarchive(self, who):
        self.actors[who].workspace.unarchive(self.name, by=who)
        self.expected.archived = False
        self.happened["unarchive"] += 1

    @action(who=actors, new=st.sampled_from(["returns", "refunds", "credits"]))
    def rename(self, who, new):
        self.actors[who].workspace.rename(self.name, new, by=who)
        self.happened["rename"] += new != self.name
        self.expected.name = new
        self.look(who)

    @action(who=actors)
    def restart(self, who):
        self.actors[who].workspace.close()
        self.actors[who] = Actor(sv.Workspace(self.location), reviews=self.actors[who].reviews)
        self.look(who)
        self.happened["restart"] += 1

    # Cases

    def asking(self, who):
        return self.attempt(who, self.expected.archived or self.actors[who].system.name != self.name)

    def note(self, number, row, decision, in_file=None):
        """Compare a decision by this version with the model, and add it there."""
        known, version = self.expected.decided(*row, decision, in_file), self.expected.versions[number]
        if not decision.repeated:
            is_large = row[0]["amount"] > (version.terms["limit"] or float("inf"))
            assert (decision.verdicts["decision"].cause == "check") == is_large
            assert decision.drift or not version.flagged
            self.happened["stop"] += decision.drift and not version.flagged
            version.flagged = decision.drift
        self.happened["repeat" if decision.repeated else "replace" if len(known.history) > 1 else "decide"] += 1
        return known

    def row(self, kind, back):
        """A new case, with or without a key, or a known one, changed or not."""
        keyed = [each for each in self.expected.decisions.values() if "request_id" in each.case]
        if kind in ("same", "changed"):
            earlier = pick(self.expected.files, back).decisions[0]
            earlier = earlier if "request_id" in earlier.case else pick(keyed, back)
            case = (earlier.history[-1] if earlier.history else earlier).case
            return case | {"amount": case["amount"] + (kind == "changed")}, earlier.truth
        ((case, truth),) = self.fresh(1)
        return {name: value for name, value in case.items() if kind == "new" or name != "request_id"}, truth

    rows = st.tuples(st.sampled_from(["changed", "same", "new", "no key"]), picks)

    @action(who=actors, row=rows)
    def decide(self, who, row):
        actor, row = self.actors[who], self.row(*row)
        with self.asking(who):
            self.note(actor.number, row, actor.system.ask(row[0]))

    def send_file(self, who, rows):
        actor, known = self.actors[who], self.expected.known_file(rows)
        with self.asking(who):
            decisions = actor.system.ask_many([case for case, _ in rows], source="cases.csv")
            earlier = known.decisions if known else [None] * len(rows)
            noted = [self.note(actor.number, *each) for each in zip(rows, decisions, earlier, strict=True)]
            if new := [one for one, decision in zip(noted, decisions, strict=True) if not decision.repeated]:
                self.expected.files.append(ExpectedFile(actor.workspace.records.batch_of(new[0].id), rows, noted, new))
            self.happened["resend"] += bool(known)

    @action(who=actors, rows=st.lists(rows, min_size=2, max_size=5), twice=st.sampled_from([True, False]))
    def decide_a_file(self, who, rows, twice):
        made = [self.row(*row) for row in [*rows, ("no key", 0)]] + [self.expected.files[0].rows[1]]  # an overlap
        one_for_each_key = list({row[0].get("request_id", id(row)): row for row in made}.values())
        for _ in range(1 + twice):
            self.send_file(who, one_for_each_key)

    @action(who=actors, back=picks)
    def resend(self, who, back):
        self.send_file(who, pick(self.expected.files, back).rows)

    @action(who=actors, needs=lambda self: not self.expected.live.flagged)
    def decide_a_drifted_file(self, who):
        self.look(who)
        self.send_file(
            who, [(case | {"received": None, "customer_tier": "unknown"}, truth) for case, truth in self.fresh(60)]
        )

    @action(who=actors, back=picks)
    def withdraw(self, who, back):
        file = pick(self.expected.files, back)
        withdrawn = self.actors[who].workspace.withdraw(file.batch, by=who, why="the wrong file")
        assert withdrawn == (0 if file.withdrawn else len(file.new))
        if withdrawn:
            self.expected.withdraw(file)
            self.happened["withdraw"] += 1

    @action(who=actors, times=2)
    def redecide(self, who):
        workspace, expected = self.actors[who].workspace, self.expected
        with self.attempt(who, expected.archived):
            answered = workspace.redecide(self.name).answered
            stored = list(workspace.records.decisions(self.name))
            new = {int(each.id.partition("-")[0]): each for each in stored if each.id not in expected.decisions}
            assert len(new) == answered
            for each in stored:
                if each.closed and (again := new.get(each.closed.by)):
                    old, verdict = expected.decisions[each.id], again.trace.answers["decision"]
                    assert expected.waits(old) and not old.reopened and verdict.by != "human"
                    expected.add(again.id, old.case, old.truth, verdict, old.history, old)
            self.happened["redecide"] += bool(answered)

    # Reviews

    def answer(self, who, claim, is_stale=False):
        actor, decision = self.actors[who], self.expected.decisions[claim.decision_id]
        refused = not self.expected.waits(decision) and not decision.review
        with self.attempt(who, refused, is_stale):  # a stale claim may be a colleague's by now
            review = actor.workspace.reviews.answer(claim, decision.truth)
            assert review == decision.review if decision.review else review not in self.expected.reviews
            decision.review = review
            self.expected.reviews.add(review)
            actor.reviews.append((review, decision))
            self.happened["review"] += 1

    @action(who=actors, size=st.integers(2, 3), times=2)
    def review(self, who, size):
        """One case is answered at once. The others stay on the desk until this person's next turn."""
        actor = self.actors[who]
        for claim in actor.claims:
            self.answer(who, claim, is_stale=True)
        actor.claims = actor.workspace.reviews.claim(who, size)
        assert all(self.expected.waits(self.expected.decisions[claim.decision_id]) for claim in actor.claims)
        for claim in actor.claims[:1]:
            self.answer(who, claim)

    @action(back=picks, needs=lambda self: self.expected.reviews)
    def undo(self, back):
        who = pick([name for name, actor in self.actors.items() if actor.reviews], back)
        review, decision = pick(self.actors[who].reviews, back)
        stands = decision.review == review
        with self.attempt(who, False, not stands or decision.closed or self.expected.archived):
            self.actors[who].workspace.reviews.undo(review, reviewer=who)
            decision.review = None if stands else decision.review
            self.happened["undo"] += stands

    @action(who=actors, back=picks, reviewed=st.booleans())
    def reopen(self, who, back, reviewed):
        decisions = self.expected.decisions.values()
        decision = pick([each for each in decisions if each.review and reviewed] or decisions, back)
        with self.attempt(who, decision.closed or self.expected.archived or self.expected.waits(decision)):
            self.actors[who].workspace.teamwork.reopen(decision.id, by=who, why="look again")
            decision.queued, decision.review, decision.reopened = True, None, True
            self.happened["reopen"] += 1

    # After every step

    @invariant()
    def all_is_as_acknowledged(self):
        who = pick(self.actors, next(self.turns))
        workspace = self.actors[who].workspace
        self.check_versions(workspace)
        self.check_decisions(workspace)
        self.check_status_against_ask(who)
        assert workspace.verify().problems == []
        replayed = workspace.replay()
        assert (replayed.problems, replayed.count) == ([], len(self.expected.decisions))
        self.happened["steps"] += 1

    def check_versions(self, workspace):
        expected = self.expected
        assert workspace.systems(archived=expected.archived) == [self.name]
        assert workspace.systems(archived=not expected.archived) == []
        assert [(each.number, each.live, each.was_live) for each in workspace.versions.of(self.name)] == [
            (number, number == expected.promotions[-1], number in expected.promotions) for number in expected.versions
        ]

    def check_decisions(self, workspace):
        stored, expected = list(workspace.records.decisions(self.name)), self.expected
        assert [each.id for each in stored] == list(expected.decisions)
        for found, decision in zip(stored, expected.decisions.values(), strict=True):
            final = found.final["decision"]
            assert (found.closed and found.closed.how, final.waiting) == (decision.closed, expected.waits(decision))
            assert final.answer == decision.truth or not decision.review or decision.closed
        reviews = workspace.records.search(sv.Query(kind="review"), limit=len(expected.reviews) + 1)
        assert {record.id for record in reviews} == expected.reviews

    def check_status_against_ask(self, who):
        workspace, expected = self.actors[who].workspace, self.expected
        status, system = workspace.status(self.name), workspace.system(self.name)
        assert (
            status.waiting
            == workspace.reviews.backlog().waiting
            == sum(map(expected.waits, expected.decisions.values()))
        )
        assert (status.health == "archived", status.mode.flag) == (expected.archived, expected.live.flagged)
        (row,) = self.fresh(1)
        for amount in (200, 300):
            forced = system.preview(row[0] | {"amount": amount}).verdicts["decision"].cause == "check"
            assert forced == (amount > (expected.live.terms["limit"] or amount))
        with self.attempt(who, expected.archived):
            decision = system.ask(row[0])
            self.note(expected.promotions[-1], row, decision)
            version = workspace.versions.get(workspace.records.decision(decision.id).version)
            assert version == status.version
            assert workspace.built(self.name, version.number).report.promise.level == expected.live.terms["max_error"]
            verdict = decision.verdicts["decision"]
            assert status.health in ("holding", "over") or verdict.by == "human"
            assert status.health != "holding" or decision.drift or verdict.cause not in ("stopped", "no_promise")


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_two_people_lose_nothing_in_any_order(store, request, tmp_path):
    folders = (tmp_path / f"life {number}" for number in count())
    new_location = request.getfixturevalue("new_schema") if store == "postgres" else folders.__next__
    happened = Counter()
    each_round = settings(
        max_examples=2, stateful_step_count=50, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    for number in range(20 + STEPS):
        run_state_machine_as_test(seed(number)(lambda: Life(new_location(), happened)), settings=each_round)
        print(f"{happened['steps']} steps; not yet: {sorted(MUST_HAPPEN - set(+happened))}", flush=True)
        if happened["steps"] >= STEPS and set(+happened) >= MUST_HAPPEN:
            break
    assert MUST_HAPPEN - set(+happened) == set()
