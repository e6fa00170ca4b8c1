"""A program that follows the feed ends up with what the workspace has."""

from concurrent.futures import ThreadPoolExecutor

import leave
import pytest

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.ledger import chain

QUESTION = sv.Question("lane", "Which lane?", sv.Answer.choice(["priority", "standard"]))
VIP = {"when": [{"column": "tier", "op": "not_blank"}], "then": "priority"}


@pytest.fixture(params=["sqlite", "postgres"])
def store_kind(request):
    return request.param


def lanes(workspace, name="lanes"):
    lookups = [sv.Lookup("customer", "tier")]
    return sv.System(None, [QUESTION], name=name, storage=workspace, conditions=[VIP], lookups=lookups, key="id")


class Follower:
    def __init__(self, workspace, limit):
        self.records, self.limit, self.cursor, self.copy = workspace.records, limit, None, {}

    def catch_up(self):
        got, more = set(), True
        while more:
            page = self.records.changes("lanes", since=self.cursor, limit=self.limit)
            assert len(page.decisions) + len(page.erased) <= self.limit
            self.copy |= {each.id: (each.final, each.closed) for each in page.decisions}
            self.copy = {id: state for id, state in self.copy.items() if id not in page.erased}
            got |= {*page.erased, *(each.id for each in page.decisions)}
            self.cursor, more = page.cursor, page.more
        return got

    def is_true(self):
        return self.copy == {each.id: (each.final, each.closed) for each in self.records.decisions("lanes")}


def test_every_kind_of_change_is_in_the_feed(workspace):
    system, follower = lanes(workspace), Follower(workspace, 1)

    def changed(*decisions):
        assert follower.catch_up() == {decision.id for decision in decisions}
        assert follower.is_true()

    fact = workspace.knowledge.tell(("vip", "tier", "gold"), source="person", by="Ann")
    a, b, c, vip = system.ask_many({"id": name, "customer": name} for name in ("a", "b", "c", "vip"))
    lanes(workspace, "other").ask({"id": "a", "customer": "a"})
    changed(a, b, c, vip)
    changed()
    review = workspace.reviews.answer(workspace.reviews.claim("Ann")[0], "standard")
    changed(a)
    workspace.reviews.undo(review, reviewer="Ann")
    changed(a)
    workspace.outcomes.attach(b.id, "standard", by="Ann")
    changed(b)
    workspace.teamwork.rename("lanes", "standard", "usual", by="Lead")
    changed(b)
    retraction = workspace.knowledge.retract(fact, by="Ann", why="a mistake")
    changed(vip)
    assert follower.copy[vip.id][0]["lane"].answer is None
    workspace.knowledge.undo(retraction.id, by="Ann", why="it was right")
    changed(vip)
    assert follower.copy[vip.id][0]["lane"].answer == "priority"
    workspace.teamwork.reopen(vip.id, by="Lead", why="a complaint")
    changed(vip)
    later = system.ask_many([{"id": "c", "customer": "moved"}, {"id": "d", "customer": "d"}])
    changed(c, *later)
    assert [each.id for each in workspace.records.changes("lanes", key="c").decisions] == [c.id, later[0].id]
    workspace.withdraw(workspace.records.batches("lanes")[0].id, by="Lead", why="the wrong file")
    changed(c, *later)
    workspace.archive("lanes", by="Lead")
    assert follower.catch_up() and follower.is_true()
    workspace.unarchive("lanes", by="Lead")
    assert follower.catch_up() and follower.is_true()
    outcome = workspace.outcomes.attach(c.id, "priority", by="Ann")
    changed(c)
    workspace.erase(outcome, by="Lead", why="asked")
    assert c.id in follower.catch_up() and follower.is_true()
    cursor = follower.cursor
    workspace.erase(b.id, by="Lead", why="asked")
    changed(b)
    exported = workspace.records.export("lanes", since=cursor)
    assert exported[["decision_id", "closed"]].to_numpy().tolist() == [[b.id, "erased"]]


def test_an_erasure_that_takes_a_decision_and_anothers_outcome_names_both(workspace):
    system = leave.escalating(workspace)
    named, other, _ = system.ask_many([{"text": "from Zed Quill"}, {"text": "a"}, {"text": "b"}])
    workspace.outcomes.attach(other.id, "pay", by="Zed Quill")
    cursor = workspace.records.changes().cursor
    workspace.erase_value("Zed Quill", by="Lead", why="asked")
    page = workspace.records.changes(since=cursor)
    assert (page.erased, [each.id for each in page.decisions]) == ([named.id], [other.id])


def test_nothing_is_missed_while_others_write(workspace):
    system, follower = lanes(workspace), Follower(workspace, 7)
    system.save()
    with ThreadPoolExecutor(3) as pool:
        writes = [pool.submit(system.ask, {"id": number % 20, "customer": str(number)}) for number in range(45)]
        while not all(write.done() for write in writes):
            follower.catch_up()
    follower.catch_up()
    assert len(follower.copy) == 45 and follower.is_true()


def test_a_time_only_finds_the_start_and_a_foreign_cursor_is_refused(workspace, monkeypatch):
    system, ids = lanes(workspace), []
    for number, year in enumerate([2101, 2103, 2100, 2100, 2100, 2100]):
        monkeypatch.setattr(chain, "now", lambda year=year: f"{year}-01-01T00:00:00.000000Z")
        ids.append(system.ask({"id": number, "customer": "a"}).id)
    assert [each.id for each in workspace.records.changes(since="2102-01-01T02:00+02:00").decisions] == ids[1:]
    assert workspace.records.changes(since="2104-01-01").decisions == []
    for wrong in ("3-00000000", "999-00000000", "yesterday"):
        with pytest.raises(InputError, match="cursor"):
            workspace.records.changes(since=wrong)
