"""Messages and documents as people read them: all of their text, and the way to the original file."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any, NamedTuple
from urllib.parse import urlencode

from markupsafe import Markup

import solvi_engine as sv
from solvi_engine.public import FILE, lines_read, original_in, plain_text
from solvi_workbench.presentation.markup import cell, render


class ShownText(NamedTuple):
    pieces: list[tuple[str, bool]]  # each with whether it is a quote, a mail header or a signature
    source: str | None = None  # the HTML that it came as


def as_message(text: str) -> ShownText:
    if "\n" not in (plain := plain_text(text)):
        return ShownText([(plain, False)], text if plain != text else None)
    read, lines = set(lines_read(plain.split("\n"))), plain.split("\n")
    runs = groupby(enumerate(lines), lambda line: line[0] not in read)
    pieces = [("".join(f"{line}\n" for _, line in run), aside) for aside, run in runs]
    pieces[-1] = pieces[-1][0].removesuffix("\n"), pieces[-1][1]
    return ShownText(pieces, text if plain != text else None)


def original_card(workspace: sv.Workspace, case: Mapping[str, Any]) -> Markup:
    if not (digest := original_in(case)):
        return Markup()
    name = cell(case.get(FILE)) or "original"
    address = f"/api/v1/originals/{digest}?{urlencode({'name': name})}"
    return render("parts.original", name, address if workspace.records.has_original(digest) else None)
