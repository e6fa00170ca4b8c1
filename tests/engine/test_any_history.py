"""Any history of facts, imports, disputes, answers and retractions, held against a model that works by brute force."""

from dataclasses import dataclass, field

import pandas as pd
from hypothesis import event, given, settings, strategies as some

import solvi_engine as sv

STAFF = {"why": "wrong", "by": "Lead"}
LANES = {"vip": "priority", "basic": "standard", None: "standard", "gold": None, "disputed": None}  # None: to a person


@dataclass(eq=False)
class Told:
    id: str
    subject: str
    value: str
    by: str
    place: int  # it counts as known from this item on
    supersede: bool = False
    premises: list["Told"] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)  # the one that brought it, and those that repeated it


@dataclass(eq=False)
class Asked:
    decision: sv.Decision
    subject: str
    moment: int
    person: tuple[str | None, str] | None = None  # the value on screen at the last answer, and that answer


def value_of(items):
    values = {item.value for item in items}
    return "disputed" if len(values) > 1 else next(iter(values), None)


class History:
    def __init__(self):
        self.knowledge = sv.Knowledge()
        self.workspace, catalog = self.knowledge.storage, sv.Catalog()
        catalog.rule("lane")(lambda knowledge, customer: LANES[knowledge.value(customer, "tier")])
        question = sv.Question("lane", "Which lane?", sv.Answer.choice(["priority", "standard"]))
        self.system = sv.System(catalog, [question], storage=self.workspace)
        self.items, self.cases, self.imports, self.table = [], [], [], {"a": "vip"}
        self.out = {}  # each retracted item or import, with its retraction

    def is_out(self, item):
        return item.id in self.out or bool(item.imports and set(item.imports) <= set(self.out))

    def live(self):
        live = []
        while True:
            claims = {(item.subject, item.value) for item in live}
            holds = [
                item
                for item in self.items
                if not self.is_out(item)
                and all(not self.is_out(one) and (one.subject, one.value) in claims for one in item.premises)
            ]
            if holds == live:
                return live
            live = holds

    def standing(self, subject, moment=10**6):
        said = [item for item in self.live() if item.subject == subject and item.place < moment]
        return [
            item
            for at, item in enumerate(said)
            if not any(later.value != item.value and (later.supersede or later.by == item.by) for later in said[at:])
        ]

    def read_by(self, case):
        return self.standing(case.subject, case.moment)

    def final(self, case):
        """A person's answer holds while the value does that they saw. The system's, while it comes out the same."""
        value = value_of(self.read_by(case))
        if case.person:
            return case.person[1] if case.person[0] == value else None
        return case.decision.answer if LANES[value] == case.decision.answer else None

    def waiting(self, subjects, only_disputed=False):
        cases = [case for case in self.cases if case.subject in subjects and self.final(case) is None]
        return {c: self.read_by(c) for c in cases if not only_disputed or value_of(self.read_by(c)) == "disputed"}

    def catch_up(self, waiting):
        for case, read in waiting.items():
            if read != self.standing(case.subject):
                case.moment = len(self.items)

    def check_lists(self, done, before):
        changes, same = [], []
        for case, old in zip(self.cases, before, strict=True):
            if old != (new := self.read_by(case)):
                stood, stands = (bool(case.person) and case.person[0] == value_of(items) for items in (old, new))
                differs = not stands and (stood or LANES[value_of(new)] != case.decision.answer)
                (changes if differs else same).append((case.decision.id, stood and not stands))
                event("a person's answer went back" if stood and not stands else "a decision was listed")
        found = [
            [(one.decision_id, bool(one.answered)) for one in ones]
            for ones in (done.answer_changes, done.justification_only)
        ]
        assert (found, done.not_rerun) == ([changes, same], [])

    def tell(self, subject, value, by, picks, supersede):
        live, waiting = self.live(), self.waiting([subject], only_disputed=True)
        premises, was = [live[pick % len(live)] for pick in picks if live], value_of(self.standing(subject))
        options = {"derived_from": [one.id for one in premises], "supersede": supersede}
        id = self.knowledge.tell((subject, "tier", value), source="person", by=by, **options)
        self.items.append(Told(id, subject, value, by, len(self.items), supersede, premises))
        if was == "disputed" != value_of(self.standing(subject)):
            self.catch_up(waiting)

    def load(self, table):
        """Without a table, the last one comes again."""
        table = self.table = table or self.table
        own = {s: [one for one in self.standing(s) if (one.by, one.value) == ("X", v)] for s, v in table.items()}
        news = [subject for subject in table if not own[subject]]
        before, waiting = [*map(self.read_by, self.cases)], self.waiting(news)
        frame = pd.DataFrame({"id": list(table), "tier": list(table.values())})
        done = self.knowledge.import_table(frame, "id", source="person", by="X", bring_back="all")
        assert done.unchanged == len(table) - len(news)
        if done.repeats:
            event("an import was repeated")
            assert (news, done.id in self.imports, done.id in self.out) == ([], True, False)
            return
        self.imports.append(done.id)
        for item in (item for items in own.values() for item in items if item.imports):
            item.imports.append(done.id)
        for subject in news:
            id = self.knowledge.history(subject, "tier")[-1].id
            self.items.append(Told(id, subject, table[subject], "X", len(self.items), imports=[done.id]))
        self.catch_up(waiting)
        self.check_lists(done.effects, before)

    def ask(self, subject):
        self.cases.append(Asked(self.system.ask({"customer": subject}), subject, len(self.items)))

    def claim(self, queue, pick):
        claims = self.workspace.reviews.claim("Ann", 100, filter=sv.Filter(queue))
        self.workspace.reviews.release("Ann")
        return claims[pick % len(claims)] if claims else None

    def answer(self, pick):
        if claim := self.claim("lane", pick):
            (case,) = (case for case in self.cases if case.decision.id == claim.decision_id)
            (read,), value = claim.trace.reads, value_of(self.read_by(case))
            assert ("disputed" if read.disputed else read.value) == value
            assert [one.answers["lane"].answer for one in claim.revisions[-1:]] in ([], [LANES[value]])
            case.person = value, ["priority", "standard"][pick % 2]
            self.workspace.reviews.answer(claim, case.person[1])

    def settle(self, pick):
        if claim := self.claim("Disputed facts", pick):
            event("a dispute was settled")
            subject, value = claim.input["subject"], ["vip", "gold", "basic"][pick % 3]
            waiting, place = self.waiting([subject], True), min(item.place for item in self.standing(subject))
            self.workspace.reviews.answer(claim, value, new_label=True)
            self.items.append(Told(self.knowledge.history(subject, "tier")[-1].id, subject, value, "Ann", place, True))
            self.catch_up(waiting)

    def retract(self, pick):
        read = [item.id for case in self.cases for item in self.read_by(case)]  # these are drawn more often
        if pool := [*read, *(item.id for item in self.live()), *(id for id in self.imports if id not in self.out)]:
            before, id = [*map(self.read_by, self.cases)], pool[pick % len(pool)]
            self.out[id] = self.knowledge.retract(id, **STAFF)
            self.check_lists(self.out[id], before)

    def undo(self, pick):
        if self.out:
            before, retraction = [*map(self.read_by, self.cases)], self.out.pop(list(self.out)[pick % len(self.out)])
            self.check_lists(self.knowledge.undo(retraction.id, **STAFF), before)


SUBJECT, VALUE, PICK = some.sampled_from("aab"), some.sampled_from(["vip", "gold", "basic"]), some.integers(0, 50)
ACTION = some.one_of(
    some.tuples(
        some.just("tell"), SUBJECT, VALUE, some.sampled_from("XYZ"), some.lists(PICK, max_size=2), some.booleans()
    ),
    some.tuples(some.just("load"), some.dictionaries(SUBJECT, VALUE)),
    some.tuples(some.just("ask"), SUBJECT),
    some.tuples(some.sampled_from(["answer", "answer", "settle"]), PICK),
    some.tuples(some.sampled_from(["retract", "retract", "undo"]), PICK),
)


@settings(max_examples=60, phases=["generate"])  # shrinking such a history takes minutes
@given(some.lists(ACTION, min_size=25, max_size=50))
def test_any_history_equals_a_rebuild_and_a_brute_force_rerun(actions):
    model = History()
    workspace = model.workspace
    for action, *details in actions:
        getattr(model, action)(*details)
        finals = [workspace.records.decision(case.decision.id).final["lane"] for case in model.cases]
        assert [(one.answer, one.waiting) for one in finals] == [(a, a is None) for a in map(model.final, model.cases)]

    rebuilt = sv.Knowledge()
    for item in model.live():
        rebuilt.tell((item.subject, "tier", item.value), source="person", by=item.by, supersede=item.supersede)
    assert model.knowledge.fingerprint() == rebuilt.fingerprint()
    assert (workspace.verify().problems, workspace.replay().problems) == ([], [])
