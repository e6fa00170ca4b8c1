"""A receipt as a page. The page follows from the receipt alone, so a verifier draws it again and compares.

That covers markup and styles too, which could hide or add text. So each released layout is kept as it was, and shares
nothing with the workbench's pages.
"""

import html
import json
import re
from functools import cache, partial
from itertools import zip_longest
from typing import TYPE_CHECKING

import msgspec

from solvi_engine.audit import receipt_layout_1
from solvi_engine.audit.checkpoints import Checkpoint
from solvi_engine.audit.lines import RecordLine
from solvi_engine.errors import InputError, SolviError
from solvi_engine.ledger.decisions import DecisionBody

if TYPE_CHECKING:
    from jinja2 import Environment

LAYOUT = 2
_SCRIPT = '<script type="application/json" id="receipt">{}</script>'
IN_PAGE = re.compile(_SCRIPT.format("([^<]*)"))
_LAYOUT = re.compile(r'<html lang="en" data-layout="([1-9][0-9]{0,3})">')  # The first layout has no number.
_STYLE = re.compile("<style>([^<]*)</style>")
_ROUTES = {
    "s1": "Answered alone",
    "s2": "Answered by System 2",
    "check": "Forced by a check",
    "human": "Sent to a person",
}


def page_of(line: RecordLine, checkpoint: Checkpoint, receipt_json: str) -> str:
    return _drawn(LAYOUT, line, checkpoint).replace(_SCRIPT.format(""), _SCRIPT.format(receipt_json))


def first_edit(page: str, line: RecordLine, checkpoint: Checkpoint) -> str | None:
    """Where the page differs from the one that the receipt gives, apart from white space, which mail may change."""
    page = _single_spaced(IN_PAGE.sub(_SCRIPT.format(""), page, 1))
    layout = int(found[1]) if (found := _LAYOUT.search(page)) else 1
    if layout > LAYOUT:
        raise InputError(f"This receipt's page has layout {layout}, from a newer solvi-workbench. Upgrade to check it.")
    if layout == 1 and (style := _STYLE.search(page)) and receipt_layout_1.is_its_style(style[1]):
        page = page.replace(style[0], "<style></style>", 1)
    try:
        due = _single_spaced(_drawn(layout, line, checkpoint))
    except (SolviError, ValueError, TypeError, RecursionError):
        return "no page is given for a record that cannot be read"
    if layout == 1 and 'set":' in (line.body or ""):
        page, due = map(receipt_layout_1.with_sets_sorted, (page, due))
    if page == due:
        return None
    for shown, proved in zip_longest(_texts(page), _texts(due), fillvalue=""):
        if shown != proved:
            start = max(0, next(at for at, (a, b) in enumerate(zip_longest(shown, proved)) if a != b) - 30)
            return f"it shows “{shown[start : start + 80]}” where the proof gives “{proved[start : start + 80]}”"
    return "its markup or styles are not those that it was issued with. Check the file as it came, not a saved copy"


def _drawn(layout: int, line: RecordLine, checkpoint: Checkpoint) -> str:
    record, stored = line.record(), line.body or "null"
    body = msgspec.json.decode(stored)
    trace = record.read(DecisionBody).trace() if record.kind == DecisionBody.kind else None
    proof = {
        "Ledger": checkpoint.ledger,
        "Record's hash": line.hash,
        "Root": checkpoint.root,
        "Public key": checkpoint.key,
        "Signature": checkpoint.signature,
    }
    words = receipt_layout_1.words_for(record.kind, body, trace) if layout == 1 else {}
    words |= {"record": record, "checkpoint": checkpoint, "body": body, "trace": trace, "proof": proof.items()}
    template = _templates().get_template(f"receipt-{layout}.html")
    return template.render(words, stored=msgspec.json.format(stored), ROUTES=_ROUTES)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("solvi_engine.audit", "assets")
    made = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    made.filters |= {"number": "{:,}".format, "moment": lambda time: f"{time[:10]} {time[11:16]} UTC"}
    made.filters |= {"percent": receipt_layout_1.percent, "json": partial(json.dumps, ensure_ascii=False)}
    return made


def _single_spaced(page: str) -> str:
    return re.sub("[ \t\r\n]+", " ", page).replace("> <", "><").strip(" ")


def _texts(page: str) -> list[str]:
    parts = re.split("<[^<>]*>", _STYLE.sub("", page))
    return [html.unescape(part.strip()) for part in parts if part.strip()]
