"""What a message itself says: its text without HTML, mail headers, quoted replies and signatures.

Stored models depend on what is kept here, so the libraries' versions are bounded.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise, takewhile

MOST_CHARACTERS = 20_000  # of a text are read by a model: about eight pages
ENDING = 4_000  # of those are from the end of a longer text
ATTACHMENT = "=== Attachment: {} ==="  # the line before an attachment's text
FEW_BYTES = 20  # Fewer of its own, as in "FYI, see below", and a message is about what it quotes.
DEEPEST = 5  # forwards within forwards
_LINE = 300  # The libraries' patterns take cubic time, so they see only so much of a line.
_SEARCHED = 200  # And so many lines from the start of a message, and half as many from its end.
_SIGN_OFF, _SIGNATURE_LINES = 4, 12  # the most words in a signature's first line, and the most lines

_PARTS = ("text_top", "text", "text_bottom")  # of what quotequail finds
_HTML = re.compile(r"<(?:br ?/?|html)>|</(?:html|body|div|p|table|li|blockquote)>", re.I)
_HEADER = re.compile(r"(?:From|To|Cc|Bcc|Reply-To|Date|Subject): ")
_ATTACHMENT = re.compile(ATTACHMENT.format(".*"))
_FORWARD = re.compile(
    r"^Subject: (?:fwd?|wg|tr|rv):|^\W*(?:\w+ ){0,3}(?:forwarded|weitergeleitet|réexpédié|transféré|reenviado"
    r"|doorgestuurd|vidarebefordrat|пересылаемое)(?!.*[.,?])",
    re.I,
)
_INTRODUCTION = re.compile(r"(?=.*(?:\b20\d\d|@)).*[:：]")  # of a quote, in a language that the library lacks


def own_words(text: str) -> str:
    """What a model reads of a text. It is never empty unless the text is."""
    if "\n" in text or "<" in text:
        lines = plain_text(text).split("\n")
        if len(read := lines_read(lines)) < sum(map(_has_words, lines)):
            lines = [lines[at].lstrip("> ").rstrip() for at in read]
        text = "\n".join(lines).strip()
    return text if len(text) <= MOST_CHARACTERS else f"{text[: MOST_CHARACTERS - ENDING - 1]} {text[-ENDING:]}"


def plain_text(text: str) -> str:
    """HTML as the text that it shows, with `>` before quoted lines. Any other text stays as it is."""
    return (_HTML.search(text) and html_as_text(text)) or text


def html_as_text(html: str) -> str:
    import html_text
    import lxml.html

    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)  # Unclosed tags nest deeply in a long thread.
    page = lxml.html.document_fromstring(f"<html><body>{_printable(html)}".encode(), parser)
    tree = html_text.cleaner.clean_html(page)
    for quote in tree.xpath("//blockquote[not(ancestor::blockquote)]"):
        lines = _printable(html_text.etree_to_text(quote)).splitlines()
        quote.clear(keep_tail=True)
        for line in filter(None, lines):
            quote.append(quote.makeelement("br"))
            quote[-1].tail = f"> {line}"
    return str(html_text.etree_to_text(tree))


def lines_read(lines: Sequence[str]) -> list[int]:
    """The places of the lines that are not set aside. A message and each of its attachments are treated alike."""
    filled = [at for at, line in enumerate(lines) if _has_words(line)]
    short = [line.strip()[:_LINE] for line in lines]
    marks = [at for at, line in enumerate(short) if _ATTACHMENT.fullmatch(line)]
    parts = (range(before + 1, end) for before, end in pairwise([-1, *marks, len(short)]))
    return [at for part in parts for at in _of_part(short, [at for at in part if _has_words(short[at])])] or filled


def _of_part(lines: list[str], places: list[int]) -> list[int]:
    """Only its two ends are searched. What lies between fares as the line before it does."""
    middle = places[_SEARCHED : -_SEARCHED // 2]
    searched = places[:_SEARCHED] + places[_SEARCHED + len(middle) :]
    own: list[str] = []
    origins = {}
    for before, at in pairwise([-1, *searched]):
        own += [""] * (at > before + 1)  # One blank line stands for any number.
        origins[len(own)] = at
        own.append(lines[at])
    read = [origins[at] for at in _of_message(own, list(origins))]
    return sorted(read + middle) if middle and places[_SEARCHED - 1] in read else read


def _of_message(lines: list[str], places: list[int]) -> list[int]:
    headers = list(takewhile(lambda at: _HEADER.match(lines[at]), places))
    subject = [at for at in headers if lines[at].startswith("Subject: ")]
    if not any("@" in lines[at] for at in headers) or not (subject or any(":" in lines[at][6:] for at in headers)):
        headers = subject = []  # A letter or an invoice may begin alike.
    forwarded = any(_FORWARD.match(lines[at]) for at in subject)
    return subject + _of_body(lines, places[len(headers) :], forwarded, DEEPEST)


def _of_body(lines: list[str], places: list[int], forwarded: bool, depth: int) -> list[int]:
    import quotequail

    found = quotequail.unwrap("\n".join(lines[places[0] : places[-1] + 1])) if depth and places else None
    if not found or not _is_mail(found):
        return _unsigned(lines, list(_unquoted(lines, places))) or places
    top, inner, bottom = (sum(map(_has_words, found.get(part, "").split("\n"))) for part in _PARTS)
    end = len(places) - bottom
    while found["type"] == "forward" and end - inner > top and ":" not in lines[places[end - inner - 1]]:
        inner += 1  # With no blank line after the headers, the library takes the body for the rest of the last one.
    forwarded = forwarded or any(_FORWARD.match(lines[at]) for at in places[top : end - inner])
    own = _unsigned(lines, list(_unquoted(lines, places[:top])))
    own += _unsigned(lines, [at for at in places[end:] if not lines[at].startswith(">")])
    if not forwarded and sum(len(lines[at].encode(errors="replace")) for at in own) >= FEW_BYTES:
        return own
    quoted = places[end - inner : end]
    for at in range(quoted[0], quoted[-1] + 1) if quoted else ():
        lines[at] = lines[at].removeprefix(">").lstrip()
    return sorted(own + _of_body(lines, quoted, False, depth - 1))


def _is_mail(found: dict[str, str]) -> bool:
    """The library also takes the head of a memo or a ruled line for the start of a mail, and `>` for any quote."""
    if found["type"] == "forward":
        return "from" in found and bool(
            re.search(r"\d:\d\d", found.get("date", "")) or ("@" in found["from"] and "subject" in found)
        )
    return found["type"] == "reply"


def _unquoted(lines: list[str], places: list[int]) -> Iterator[int]:
    """Without the lines that begin with `>` after one that says who wrote them."""
    quoting = False
    for at, following in pairwise([*places, -1]):
        if following >= 0 and lines[following].startswith(">") and _INTRODUCTION.fullmatch(lines[at]):
            quoting = True
        elif not (quoting and lines[at].startswith(">")):
            yield at


def _unsigned(lines: list[str], places: list[int]) -> list[int]:
    """A signature begins with a short line near the end, and no sentence of the message follows it."""
    for start in range(max(len(places) - _SIGNATURE_LINES, 1), len(places)):
        first, *rest = (lines[at] for at in places[start:])
        if _signature().match(f"\n{first}\n") and (first == "--" or _is_sign_off(first, rest)):
            return places[:start]
    return places


def _is_sign_off(first: str, rest: list[str]) -> bool:
    asks = any(line.endswith(("?", "？")) or line.lower().startswith(("ps", "p.s")) for line in (first, *rest))
    return not asks and len(first.split()) <= _SIGN_OFF and not (rest and len(rest[0].split()) > _SIGN_OFF)


@cache
def _signature() -> re.Pattern[str]:
    from mailparser_reply.constants import MAIL_LANGUAGES
    from mailparser_reply.parser import EmailMessage

    pattern = EmailMessage("", list(MAIL_LANGUAGES), keep_hyphen_lists=True).SIGNATURE_REGEX
    return re.compile(rf"\n(?:{pattern.pattern})", pattern.flags)


def _has_words(line: str) -> bool:
    return bool(line.strip()[:_LINE].replace(">", "").strip())


def _printable(text: str) -> str:
    """The HTML parser refuses control characters and halves of characters."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)
