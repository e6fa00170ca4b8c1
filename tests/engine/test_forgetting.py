"""The knowledge index forgets erased records exactly as a rebuild would, and holds no user's text."""

import random
from contextlib import suppress
from unittest.mock import patch

import pandas as pd
import pytest

import solvi_engine as sv
from solvi_engine.knowledge.proposals import PROPOSALS
from solvi_engine.knowledge.view import KNOWLEDGE
from solvi_engine.ledger.search import Query, search

STAFF = {"why": "secret reason", "by": "Lead"}
SUBJECTS, VALUES, TELLERS = ["secret a", "secret b", "secret / c"], ["secret vip", 5, 5.0], ["secret X", "secret Y"]


def erase(workspace, ids):
    """Returns whether the views could forget, and needed no rebuild."""
    with patch.object(workspace.ledger, "rebuild_views", wraps=workspace.ledger.rebuild_views) as rebuild:
        if ids:
            workspace.erase(ids, by="Lead", why="asked")
    return not rebuild.called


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
    for seed in range(8):
        draw, knowledge = random.Random(seed), sv.Knowledge()
        workspace = knowledge.storage
        for _ in range(3):
            live_a_little(workspace, draw, derive)
            items, whole = knowledge.search(limit=1_000), draw.random() < 0.5
            some = knowledge.search(draw.choice(SUBJECTS), 1_000) if whole else draw.sample(items, min(len(items), 1))
            words = [r for kind in ("reason", "proposal") for r in search(workspace.ledger, Query("", kind)) if r.body]
            forgot = erase(workspace, [each.id for each in (*some, *words[: draw.randrange(3)])])
            assert forgot or derive or not whole, seed
            assert workspace.verify().problems == [], seed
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
    assert erase(workspace, [new])
    assert (knowledge.value("secret d", "level"), knowledge.item(old).state) == (None, "superseded")
    assert workspace.verify().problems == []
    assert erase(workspace, [decision.id])
    assert workspace.ledger.database.rows("SELECT * FROM reads") == []
