"""The knowledge index forgets erased records exactly as a rebuild would, and holds no user's text."""

import random
from contextlib import suppress

import pandas as pd
import pytest

import solvi_engine as sv
from solvi_engine.knowledge.proposals import PROPOSALS
from solvi_engine.knowledge.view import KNOWLEDGE
from solvi_engine.ledger.chain import fetch_seq, remove_bodies
from solvi_engine.ledger.erasures import ErasureBody
from solvi_engine.ledger.followups import followups_of
from solvi_engine.ledger.records import BODY_TYPES, seq_of
from solvi_engine.ledger.search import Query, search
from solvi_engine.ledger.verify import verify
from solvi_engine.ledger.views import CannotForget, Entry

STAFF = {"why": "secret reason", "by": "Lead"}
SUBJECTS, VALUES, TELLERS = ["secret a", "secret b", "secret / c"], ["secret vip", 5, 5.0], ["secret X", "secret Y"]


def erase(workspace, seqs):
    """Returns whether the views could forget."""
    ledger, replaced, forgot = workspace.ledger, {}, True
    with ledger.database.write() as connection:
        due, gone = [fetch_seq(connection, seq) for seq in seqs], {}
        for record in due:
            if record.body:
                gone[record.seq] = Entry(record.seq, record.id, record.time, record.read(BODY_TYPES[record.kind]))
                due += followups_of(connection, record.seq)
        remove_bodies(connection, gone)
        for table in ("followups", "queue", "opinions", "outbox"):
            connection.executemany(f"DELETE FROM {table} WHERE seq = ?", list(zip(gone)))
        try:
            for kind, forget in (KNOWLEDGE.forget | PROPOSALS.forget).items():
                replaced |= forget(connection, [gone[n] for n in sorted(gone) if type(gone[n].body) is kind]) or {}
        except CannotForget as corner:
            replaced, forgot = corner.replaced, False
            ledger.rebuild_views(connection)
        ledger.append(connection, [ErasureBody(tuple(sorted(gone)), "Lead", "asked", replaced=replaced)])
    return forgot


def live_a_little(workspace, draw, derive):
    knowledge = workspace.knowledge
    for _ in range(draw.randrange(4, 16)):
        items, teller = knowledge.search(), {"source": "person", "by": draw.choice(TELLERS)}
        action = draw.choice(["tell"] * 4 + ["import", "retract", "retract", "undo", "correct", "settle", "propose"])
        with suppress(sv.SolviError, IndexError):
            if action == "tell":
                fact = (draw.choice(SUBJECTS), draw.choice(["tier", "tier", "limit"]), draw.choice(VALUES))
                premises = [draw.choice(items).id for _ in range(draw.choice([0, 0, 1, 2]) * derive)]
                knowledge.tell(fact, derived_from=premises, supersede=draw.random() < 0.2, **teller)
            elif action == "import":
                table = pd.DataFrame({"id": SUBJECTS, "tier": draw.choices(["secret vip", "secret gold"], k=3)})
                options = {"gone": draw.choice(["keep", "end"]), "old": draw.choice(["outdated", "wrong"])}
                knowledge.import_table(table[: draw.randrange(1, 4)], "id", name="secret file", **options, **teller)
            elif action == "retract":
                knowledge.retract(draw.choice(draw.choice([items, knowledge.imports()])).id, **STAFF)
            elif action == "undo":
                knowledge.undo(draw.choice(knowledge.retractions()).id, **STAFF)
            elif action == "correct":
                knowledge.correct(draw.choice(items).id, "secret right", **STAFF)
            elif action == "settle":
                claim = workspace.reviews.claim("Ann")[0]
                review = workspace.reviews.answer(claim, draw.choice([*claim.input.values()][2:]))
                if draw.random() < 0.3:
                    workspace.reviews.undo(review, reviewer="Ann")
            else:
                workspace.proposals.add(draw.choice(items).id, declines=draw.random() < 0.3, **STAFF)


@pytest.mark.parametrize("derive", [False, True])
def test_forgetting_equals_a_rebuild_and_revives_nothing(derive):
    for seed in range(12):
        draw, knowledge = random.Random(seed), sv.Knowledge()
        workspace = knowledge.storage
        for _ in range(3):
            live_a_little(workspace, draw, derive)
            items, whole = knowledge.search(limit=1_000), draw.random() < 0.5
            some = knowledge.search(draw.choice(SUBJECTS), 1_000) if whole else draw.sample(items, min(len(items), 1))
            words = [r for kind in ("reason", "proposal") for r in search(workspace.ledger, Query("", kind)) if r.body]
            forgot = erase(workspace, [seq_of(each.id) for each in (*some, *words[: draw.randrange(3)])])
            assert forgot or derive or not whole, seed
            assert verify(workspace.ledger).problems == [], seed
            superseded = {item.id for item in items if item.state == "superseded"}
            revived = [i for i in knowledge.search(limit=1_000) if i.id in superseded and i.state != "superseded"]
            assert derive or not revived, seed


def test_the_index_holds_no_text_and_an_erased_value_brings_no_old_one_back(workspace):
    live_a_little(workspace, random.Random(3), derive=True)
    knowledge, catalog = workspace.knowledge, sv.Catalog()
    catalog.rule("vip")(lambda knowledge, customer: knowledge.value(customer, "level") == "vip")
    system = sv.System(catalog, [sv.Question("vip", "?", sv.Answer.yes_no())], storage=workspace)
    old, new = (knowledge.tell(("secret d", "level", v), source="person", by="crm") for v in ("vip", "basic"))
    decision = system.ask({"customer": "secret d"})
    for table in KNOWLEDGE.tables | PROPOSALS.tables:
        assert "secret" not in str(workspace.ledger.database.rows(f"SELECT * FROM {table}"))
    assert erase(workspace, [seq_of(new)])
    assert (knowledge.value("secret d", "level"), knowledge.item(old).state) == (None, "superseded")
    assert verify(workspace.ledger).problems == []
    assert erase(workspace, [seq_of(decision.id)])
    assert workspace.ledger.database.rows("SELECT * FROM reads") == []
