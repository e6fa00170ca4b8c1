"""Views forget erased records exactly. Verify rebuilds them all, and compares."""

import os
import random
from collections import Counter
from contextlib import suppress

import pytest

import solvi_engine as sv
from solvi_engine.erasure.store import NOT_BY_ID
from solvi_engine.errors import Conflict, InputError, NotFound
from solvi_engine.ledger.chain import Ledger
from solvi_engine.tables.documents.original import Original

SEEDS = int(os.environ.get("SOLVI_TEST_SEEDS", "3"))
WHO = {"by": "Lead", "why": "asked"}
catalog = sv.Catalog()


@catalog.check(hard=True)
def is_small(amount):
    return amount < 5


@catalog.rule("lane")
def lane(knowledge, customer):
    return "fast" if knowledge.value(customer, "tier") == "gold" else "slow"


class Team:
    """Each `do_` method is something that people do. One that is refused changes nothing."""

    def __init__(self, workspace, seed):
        self.workspace, self.draw, self.name, self.reviews, self.retractions = (
            workspace,
            random.Random(seed),
            "a",
            [],
            [],
        )
        question = sv.Question("lane", "Which lane?", sv.Answer.choice(["fast", "slow"]))
        sv.System(catalog, [question], name=self.name, storage=workspace, key="ticket").save()
        self.guard, self.messages = sv.Guard(workspace), []

        @self.guard.tool(ground={"customer": "token"}, once=True)
        def refund(customer: str) -> str:
            return f"refunded {customer}"

    def customer(self):
        return f"C-{self.draw.randrange(12)}"

    def case(self):
        return {"ticket": self.draw.randrange(25), "customer": self.customer(), "amount": self.draw.randrange(10)}

    def some(self, kind=None):
        found = self.workspace.records.search(sv.Query(kind=kind), limit=60)
        return self.draw.choice([record for record in found if record.body]).id

    def do_ask(self):
        self.workspace.system(self.name).ask(self.case())

    def do_batch(self):
        cases = [self.case() for _ in range(self.draw.choice([4, 12, 200]))]
        self.workspace.system(self.name).ask_many(cases, source=f"{self.customer()}.csv")

    def do_document(self):
        file = Original.of(self.customer().encode())
        self.workspace.system(self.name).ask(self.case() | {"original": file})

    def do_withdraw(self):
        self.workspace.withdraw(self.some("batch"), by="Lead", why=self.customer())

    def do_review(self):
        reviewer = self.draw.choice(["Ann", "Bob", "Cy"])
        for claim in self.workspace.reviews.claim(reviewer, 3):
            options = self.workspace.reviews.options_of(claim).options or ["gold"]
            review = self.workspace.reviews.answer(claim, self.draw.choice(options), note=f"like {self.customer()}")
            self.reviews.append((review, reviewer))

    do_review_more = do_review

    def do_skip(self):
        self.workspace.reviews.skip(self.workspace.reviews.claim("Di")[0], note=self.customer())

    def do_undo(self):
        review, reviewer = self.draw.choice(self.reviews[-4:])
        self.workspace.reviews.undo(review, reviewer=reviewer)

    def do_reopen(self):
        self.workspace.teamwork.reopen(self.some("decision"), by="Lead", why=self.customer())

    def do_policy(self):
        share = self.draw.choice([0, 1])
        self.workspace.teamwork.set_policy(self.name, by="Lead", second_opinions=share, guidelines=self.customer())

    def do_order(self):
        order, column = self.draw.choice([("largest", "amount"), ("largest", "ticket"), ("oldest", None)])
        self.workspace.teamwork.set_order(self.name, order, by=self.draw.choice(["Lead", "Bob"]), column=column)

    def do_assign(self):
        if self.draw.random() < 0.3:
            self.workspace.teamwork.assign(sv.Filter(system=self.name), by="Lead", to=self.draw.choice(["Ann", ""]))

    def do_outcome(self):
        self.workspace.outcomes.attach(self.some("decision"), self.draw.choice(["fast", "slow"]), by="Cy")

    def do_tell(self):
        facts = [(self.customer(), "tier", self.draw.choice(["gold", "tin"])) for _ in range(2)]
        self.workspace.knowledge.tell_many(facts, source="person", by=self.draw.choice(["CRM", "CRM", "Ann"]))

    def do_retract(self):
        if self.retractions and self.draw.random() < 0.4:
            self.workspace.knowledge.undo(self.retractions.pop(), by="Lead", why="right after all")
        else:
            self.retractions.append(
                self.workspace.knowledge.retract(self.some("fact"), by="Bob", why=self.customer()).id
            )

    def do_label(self):
        if names := self.workspace.labellings():
            self.workspace.labelling(names[0]).advance()
        else:
            rows = [self.case() | {"said": lane} for lane in ("fast", "slow") * 4]
            self.workspace.label(rows, name="file", scores=sv.Scores("said"), max_risk=0.3)

    def do_rename(self):
        self.workspace.rename(self.name, self.name + "a", by="Lead")
        self.name += "a"

    def do_call(self):
        self.messages.append({"role": "user", "content": f"Refund {(customer := self.customer())}"})
        self.guard.call({"name": "refund", "arguments": {"customer": customer}}, self.messages)

    def erase(self):
        if self.draw.random() < 0.4:
            return self.workspace.erase_value(self.customer() if self.draw.random() < 0.9 else "Bob", **WHO)
        kind = self.draw.choice(["decision", "decision", "review", "outcome", "undo", "fact", "message", None])
        record = self.workspace.records.get(self.some(kind))
        return self.workspace.erase(record.id, preview=record.kind in NOT_BY_ID, **WHO)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_after_any_erasure_the_views_are_as_a_rebuild_gives_them(workspace, store_kind, seed, monkeypatch):
    if store_kind == "postgres" and seed % 3:
        pytest.skip("each erasure rewrites tables there, so it takes every third seed")
    team, counts, rebuild = Team(workspace, f"{store_kind} {seed}"), Counter(), Ledger.rebuild_views
    monkeypatch.setattr(Ledger, "rebuild_views", lambda *given: counts.update(["rebuilt"]) or rebuild(*given))
    actions = [getattr(team, name) for name in dir(team) if name.startswith("do_")]
    for step in range(1, 150 if store_kind == "sqlite" else 40):
        with suppress(InputError, Conflict, NotFound, IndexError):
            if step % 6:
                team.draw.choice(actions)()
            elif (erasure := team.erase()).id:
                counts["erased"] += 1
                assert workspace.verify().problems == [], erasure
    assert counts["erased"] > counts["rebuilt"]
    assert workspace.replay(team.guard).count
