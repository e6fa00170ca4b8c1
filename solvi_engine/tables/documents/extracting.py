"""The text of one PDF, Word, e-mail, web or text file."""

import re
from collections.abc import Iterator
from email import message_from_bytes, policy
from email.message import EmailMessage
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.decoding import decoded
from solvi_engine.tables.documents.archives import DEEPEST, Allowance, names_in, read_entry, suffix_of
from solvi_engine.tables.documents.original import Unreadable
from solvi_engine.tables.documents.pdfs import pages_of
from solvi_engine.tables.messages import ATTACHMENT, html_as_text

MOST_BYTES = 50_000_000  # of one file, and of the XML in one Word file
LEAST_ON_PAGE = 20  # characters. A pictured page with fewer is a scan, at most with a stamp or a page number.
PICTURES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".gif", ".bmp", ".webp", ".heic"}
PLAIN_TEXTS = {".txt", ".text", ".md", ".html", ".htm"}
_UNSUPPORTED = {".doc", ".rtf", ".odt", ".msg"}
DOCUMENTS = {".pdf", ".docx", ".eml", *PICTURES, *_UNSUPPORTED}
_SCAN = "The file is a scan or a picture with no text, so a person must read it."
_STUB = 200  # characters. A plain body with fewer may only say "View this message in your browser".
_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def is_pdf(content: bytes) -> bool:
    return content[:1_024].lstrip(b"\xef\xbb\xbf \r\n").startswith(b"%PDF-")


def is_word(content: bytes) -> bool:
    return content.startswith(b"PK") and any(re.fullmatch(r"word/document\d*\.xml", name) for name in names_in(content))


def text_of(content: bytes, name: str, allowance: Allowance, depth: int = 0) -> str:
    """Raises Unreadable for this file alone, and TableError once the `allowance` is spent."""
    if len(content) > MOST_BYTES:
        raise Unreadable(f"The file is larger than {MOST_BYTES // 10**6} MB, which is the limit, so it was not kept.")
    try:
        text = _UNPRINTABLE.sub("", re.sub(r"\r\n?|[\v\f]", "\n", _extracted(content, name, allowance, depth))).strip()
    except (Unreadable, TableError):
        raise
    except Exception as error:  # Each parser fails in its own ways on a damaged file.
        locked = "password" in str(error).lower()
        raise Unreadable(
            f"The file is {'protected by a password' if locked else 'damaged'}, so it was not read."
        ) from error
    if not text:
        raise Unreadable("The file holds no text.")
    if len(text) > limits.CELL_CHARACTERS:
        raise Unreadable(f"The file has more than {limits.CELL_CHARACTERS:,} characters, which is the limit.")
    return text


def _extracted(content: bytes, name: str, allowance: Allowance, depth: int) -> str:
    suffix = suffix_of(name)
    if not content:
        return ""
    if is_pdf(content) or suffix == ".pdf":
        return _of_pdf(content)
    if suffix == ".docx" and content.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unreadable("The file is protected by a password, or is in Word's old format, so it was not read.")
    if suffix == ".docx" or is_word(content):
        return _of_word(content, allowance)
    if suffix == ".eml":
        return _of_mail(message_from_bytes(content, EmailMessage, policy=policy.default), allowance, depth)
    if suffix in PICTURES:
        raise Unreadable(_SCAN)
    if suffix in PLAIN_TEXTS or not suffix[1:].isalpha():
        return html_as_text(_decoded(content)) if suffix.startswith(".htm") else _decoded(content)
    raise Unreadable(f"A {suffix[:20]} file is not read. PDF, Word (.docx), .eml and text files are.")


def _decoded(content: bytes) -> str:
    try:
        return decoded(content)[0]
    except TableError:
        raise Unreadable("The file is not text in any known encoding.") from None


def _of_pdf(content: bytes) -> str:
    pages = pages_of(content)
    scanned = sum(len(page.text) < LEAST_ON_PAGE and page.has_picture for page in pages)
    if not any(page.text for page in pages) or scanned == len(pages):
        raise Unreadable(_SCAN)
    if 2 * scanned >= len(pages):
        raise Unreadable(
            f"Of the file's {len(pages)} pages, {scanned} are scanned with no text, so a person must read it."
        )
    return "\n\n".join(page.text for page in pages)


def _of_word(content: bytes, allowance: Allowance) -> str:
    from solvi_engine.tables.documents import word

    with ZipFile(BytesIO(content)) as archive:
        sizes = {name: archive.getinfo(name).file_size for name in word.text_parts(archive.namelist())}
        if sum(sizes.values()) > MOST_BYTES:
            raise Unreadable(f"The file unpacks to more than {MOST_BYTES // 10**6} MB, which is the limit.")
        allowance.take(sum(sizes.values()), 0)
        texts = {name: word.text_in(read_entry(archive, archive.getinfo(name))) for name in sizes}
        pictured = any(name.startswith("word/media/") for name in archive.namelist())
    if pictured and not any(text for name, text in texts.items() if "/document" in name):
        raise Unreadable(_SCAN)
    return "\n\n".join(dict.fromkeys(filter(None, texts.values())))


def _of_mail(message: EmailMessage, allowance: Allowance, depth: int) -> str:
    """Its headers, its body, and the text of each attachment."""
    body, attached, troubles = _body(message), [], []
    for part in _attachments(message):
        name = " ".join((part.get_filename() or part.get_content_type()).split())[:200]
        try:
            attached.append(f"{ATTACHMENT.format(name)}\n{_of_attachment(part, name, allowance, depth + 1)}")
        except Unreadable as trouble:
            attached.append(ATTACHMENT.format(f"{name}, which was not read"))
            troubles.append(f"The message has no text of its own, and attaches “{name}”. {trouble}")
    if not body and troubles and len(troubles) == len(attached):
        raise Unreadable(troubles[0])
    if not (body or attached or message["Subject"]):
        return ""
    headers = "\n".join(f"{name}: {' '.join(str(message[name]).split())}" for name in _HEADERS if message[name])
    return "\n\n".join(filter(None, [headers, body, *attached]))


def _body(part: Any) -> str:
    """Some programs cut it into several parts, around each picture or attachment."""
    if part.is_attachment():
        return ""
    if part.get_content_type() == "multipart/alternative":
        forms = sorted(part.iter_parts(), key=lambda form: form.get_content_type() != "text/plain")
        first = next(texts := filter(None, map(_body, forms)), "")
        other = next(texts, "") if len(first) < _STUB else ""
        return other if len(other) > 3 * len(first) else first
    if part.get_content_maintype() == "multipart":
        return "\n\n".join(filter(None, map(_body, part.iter_parts())))
    if part.get_content_type() == "text/html":
        return (web := _payload(part)) and html_as_text(web)
    return _payload(part) if part.get_content_type() == "text/plain" else ""


def _payload(part: EmailMessage) -> str:
    if not isinstance(content := part.get_payload(decode=True), bytes) or not content:
        return ""
    try:
        return content.decode(part.get_content_charset() or "ascii").strip()
    except (LookupError, ValueError):  # It names no encoding, or a wrong one.
        return _decoded(content).strip()


def _attachments(message: EmailMessage) -> Iterator[EmailMessage]:
    for part in message.iter_parts() if message.get_content_maintype() == "multipart" else [message]:
        assert isinstance(part, EmailMessage)
        if part.get_content_maintype() == "multipart":
            yield from _attachments(part)
        elif part.is_attachment() or part.get_content_maintype() != "text":
            yield part


def _of_attachment(part: EmailMessage, name: str, allowance: Allowance, depth: int) -> str:
    if depth > DEEPEST:
        raise Unreadable(f"The file is nested more than {DEEPEST} deep, which is the limit.")
    if part.get_content_type() == "message/rfc822":
        allowance.take(0)
        return _of_mail(part.get_content(), allowance, depth)
    content = part.get_payload(decode=True)
    if part.get_content_maintype() == "image" or not isinstance(content, bytes):
        raise Unreadable(_SCAN)
    allowance.take(len(content), 0)
    return text_of(content, name, allowance, depth)
