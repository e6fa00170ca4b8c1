"""A synthetic shop whose records name one invented customer in every place that takes text."""

import io
import random
import zipfile

import solvi_engine as sv
from solvi_engine.ledger.versions import all_versions, read_parts
from solvi_engine.systems.spec import spec_of

NAME, ID = "Zoë Quedlinburg", "KX-4417"
TRACES = (b"quedlinburg", b"kx-4417")
WHO = {"by": "Lead", "why": f"A letter from {NAME}"}
LOOKUPS = [sv.Lookup("customer", "tier")]


def order(number):
    draw = random.Random(number)
    theirs = number % 11 == 0
    case = {
        "order": f"o{number}",
        "customer": ID if theirs else f"KX-{draw.randrange(30)}",
        "contact": NAME if theirs and number % 2 else draw.choice(["Ann Example", "Bo Example", "Cy Example"]),
        "amount": draw.randrange(100),
    }
    return case, "grant" if case["amount"] + draw.gauss(0, 6) < 50 else "refuse"


def build(workspace, name="refunds", count=500, **options):
    examples = [*map(order, range(count))]
    return sv.build("refund", examples, max_error=0.1, name=name, storage=workspace, key="order", **options)


def decide_and_label(workspace, first, count=200, source=None):
    """Enough for relearning to need nothing more."""
    cases, labels = zip(*map(order, range(first, first + count)), strict=True)
    decisions = workspace.system("refunds").ask_many(cases, source=source)
    workspace.outcomes.attach_many(zip((each.id for each in decisions), labels, strict=True), by="Cy")
    return decisions


def in_models(workspace):
    """The stored heads, unpacked."""
    with workspace.ledger.database.read() as connection:
        retired = {each.id for name in workspace.systems() for each in workspace.versions.of(name) if each.retired}
        specs = [spec_of(body) for id, body in all_versions(connection) if body.built and id not in retired]
        archives = [zipfile.ZipFile(io.BytesIO(read_parts(connection, spec.parts.head))) for spec in specs]
    return b"".join(archive.read(name) for archive in archives for name in archive.namelist()).lower()


def traces_in(content):
    return [trace for trace in TRACES if trace in content.lower()]
