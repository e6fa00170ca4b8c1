"""A small workspace of synthetic data. Run as a script, this writes the stored one that later versions must open."""

import random
import sqlite3
import sys
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import solvi_engine as sv

STORED = Path(__file__).parent / "stored"
catalog = sv.Catalog()


@catalog.fn
def net(amount):
    return amount - 10


@catalog.check(hard=True)
def within_limit(net):
    return net < 900


@catalog.rule("route")
def route(net):
    return "pay" if net < 500 else "refuse"


def claims(storage=None):
    question = sv.Question("route", "Who handles this claim?", sv.Answer.choice(["pay", "refuse"]))
    return sv.System(catalog, [question], name="claims", storage=storage)


def claim(number):
    """One in ten goes to a person."""
    day = date(2026, 1, 1) + timedelta(number % 300)
    return {"customer": f"c{number}", "email": f"person{number}@example.org", "amount": number * 97 % 1000, "day": day}


def loan(number):
    draw = random.Random(number)
    case = {"email": f"borrower{number}@example.org", "income": draw.randrange(100), "region": draw.choice("NSEW")}
    return case, "lend" if case["income"] + draw.gauss(0, 6) > 50 else "decline"


def loans(storage, count=700):
    return sv.build("loan", [*map(loan, range(count))], max_error=0.1, name="loans", storage=storage, exclude="email")


def fill(workspace, decisions=40):
    """Rules, a table system, reviews, an undo, an outcome, facts, a new key and two erasures."""
    rules, built = claims(workspace), loans(workspace)
    ids = [decision.id for decision in rules.ask_many(map(claim, range(decisions)), source="claims.csv")]
    rules.ask(claim(decisions))
    built.ask_many([loan(number)[0] for number in range(1000, 1020)])
    built.ask(loan(1020)[0])
    first, second = workspace.reviews.claim("Ann", limit=2)
    workspace.reviews.answer(first, "pay", note="Called the customer.")
    workspace.reviews.undo(workspace.reviews.answer(second, "refuse"), reviewer="Ann")
    workspace.outcomes.attach(ids[1], "refuse", by="Bo")
    facts = [(f"c{number}", "tier", "gold") for number in range(30, 36)]
    sv.Knowledge(storage=workspace).tell_many(facts, source="person", by="Bo")
    workspace.checkpoint()
    workspace.rotate_key(by="Bo")
    workspace.erase(ids[3], by="Bo", why="Request 1")
    workspace.erase_value("borrower5@example.org", by="Bo", why="Request 2")
    return ids


if __name__ == "__main__":
    target = Path(sys.argv[1]) if sys.argv[1:] else STORED
    target.mkdir(exist_ok=True)
    with TemporaryDirectory() as folder, sv.Workspace(folder) as opened:
        decided = fill(opened)
        (target / "workspace.db").unlink(missing_ok=True)
        opened.backup(target / "workspace.db")
        with closing(sqlite3.connect(target / "workspace.db")) as database:
            database.executescript("PRAGMA page_size=1024; VACUUM")  # each table takes a page at least
        (target / "kept.json").write_text(opened.checkpoint())
        (target / "receipt.json").write_text(opened.receipt(decided[0]))
