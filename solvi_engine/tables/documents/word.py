"""The text in the XML of a Word file.

The libraries for this either pass over form fields and tracked insertions, or refuse valid files of other programs.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from lxml import etree

_PARTS = ("header", "document", "footnotes", "endnotes", "footer")  # in the order of reading
_PART = re.compile(rf"word/({'|'.join(_PARTS)})\d*\.xml")
_SIGNS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNSEEN = {"Fallback", "del", "moveFrom", "pPr"}  # A text box is there twice, and tab stops are no tabs.


def text_parts(names: Iterable[str]) -> list[str]:
    """Those of a Word file's parts that hold its text."""
    places = {name: _PARTS.index(found[1]) for name in names if (found := _PART.fullmatch(name))}
    return sorted(places, key=places.__getitem__)


def text_in(part: bytes) -> str:
    """A paragraph ends with an empty line. A table's row is a line, with tabs between its cells."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    return re.sub(r"\n{3,}", "\n\n", "".join(_pieces(etree.fromstring(part, parser)))).strip()


def _pieces(parent: Any) -> Iterator[str]:
    for element in parent.iterchildren("*"):
        name = element.tag.rpartition("}")[2]
        if name == "t" or name in _SIGNS:
            yield _SIGNS.get(name) or element.text or ""
        elif name == "tc":
            yield " ".join("".join(_pieces(element)).split()) + "\t"
        elif name == "tr":
            yield "".join(_pieces(element)).rstrip("\t") + "\n"
        elif name not in _UNSEEN:
            yield from _pieces(element)
            yield {"p": "\n\n", "tbl": "\n"}.get(name, "")
