"""A document, an archive of documents or a folder of them, as a grid with one row for each file."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath

import pandas as pd

from solvi_engine.errors import TableError
from solvi_engine.tables.documents.archives import (
    DEEPEST,
    Allowance,
    NamedFile,
    in_archive,
    in_folder,
    names_in,
    suffix_of,
)
from solvi_engine.tables.documents.extracting import (
    DOCUMENTS,
    MOST_BYTES,
    PLAIN_TEXTS,
    is_pdf,
    is_word,
    text_of,
)
from solvi_engine.tables.documents.listing import Listing, listing_of
from solvi_engine.tables.documents.original import FILE, FOLDER, ORIGINAL, TEXT, UNREADABLE, Original, Unreadable
from solvi_engine.tables.grid import Grid, counted
from solvi_engine.tables.packed import TABLE_NAME, decompressed, is_tar
from solvi_engine.tables.values import shown

FEW = 3  # So many documents beside a table that does not name them are its notes, and no cases.
_ABOUT = re.compile(r"(readme|licen[cs]e)(\.\w+)?", re.IGNORECASE)
_ARCHIVE_ENDING = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz|zst))?)$", re.IGNORECASE)
_MAIL = re.compile(rb"(?=.*?^From: )(?=.*?^(?:MIME-Version|Message-ID|Received): )[\w-]+: ", re.M | re.I | re.S)


@dataclass(frozen=True)
class Collector:
    read_table: Callable[[bytes, str], Grid]  # of a table's bytes and its name
    known: Collection[str]  # the columns that the caller expects
    labels: NamedFile | None  # a table of file names that comes apart from the files

    def of_folder(self, folder: Path) -> Grid:
        allowance = Allowance()
        files = list(_unpacked(in_folder(folder, allowance), allowance, 0))
        if (grid := self._grid(files, allowance, True)) is None:
            raise TableError(f"The folder {folder} holds no PDF, Word, .eml or text file. To read a table, name it.")
        return grid

    def of_file(self, content: bytes, name: str) -> Grid | None:
        """None for a table. A text file is one, unless the caller expects documents."""
        expected, allowance, suffix = ORIGINAL in self.known or bool(self.labels), Allowance(), suffix_of(name)
        if is_archive(content):
            if not _holds_documents(names_in(content), expected):
                return None
            return self._grid(list(_unpacked(in_archive(content, allowance), allowance, 1)), allowance, expected)
        if not suffix and _MAIL.match(content[:50_000]):
            name, suffix = f"{name or 'message'}.eml", ".eml"
        if is_pdf(content) or is_word(content) or suffix in DOCUMENTS or (expected and suffix in PLAIN_TEXTS):
            return self._rows([(name or "document", content)], None, [], allowance)
        return None

    def _grid(self, files: list[NamedFile], allowance: Allowance, expected: bool) -> Grid | None:
        tables = [file for file in files if _is_table(file[0])]
        documents = [file for file in files if _is_case(file[0])]
        notes: list[str] = []
        listing, title = self._listing(tables, [name for name, _ in documents], notes)
        if not documents or (tables and not listing and len(documents) <= FEW and not expected):
            return None
        skipped = [name for name, _ in files if not _is_case(name) and name != title]
        if skipped:
            notes.insert(0, f"Skipped {counted(len(skipped), 'table or readme')}, such as {shown(skipped[0])}.")
        return self._rows(documents, listing, notes[:4], allowance)

    def _listing(self, tables: list[NamedFile], names: list[str], notes: list[str]) -> tuple[Listing | None, str]:
        """The table that was given, or else the one among the files that names them."""
        if self.labels:
            title, content = self.labels
            if not (given := listing_of(self.read_table(content, title), shown(title), names)) and names:
                raise TableError(f"No column of {shown(title)} names these files, such as {shown(names[0])}.")
            return given, title
        found = {}
        for title, content in tables:
            try:
                table = self.read_table(content, title)
            except TableError as error:
                notes.append(f"{shown(title)} gives no labels, as it cannot be read. {error}")
                continue
            listing = listing_of(table, shown(title), names)
            if listing and not listing.by_chance and (listing.named > 1 or len(tables) == 1):
                found[title] = listing
        if len(found) > 1:
            one, other, *_ = map(shown, found)
            raise TableError(f"Both {one} and {other} name the files. Keep one, or give it apart as the labels.")
        return next(((listing, title) for title, listing in found.items()), (None, ""))

    def _rows(self, files: list[NamedFile], listing: Listing | None, notes: list[str], allowance: Allowance) -> Grid:
        names = [name for name, _ in files]
        if self.labels and not listing:
            listing, _ = self._listing([], names, notes)
        texts, troubles = zip(*(_read(*file, allowance) for file in files), strict=True)
        columns = {FILE: names, TEXT: texts}
        # Beside a table of labels, a folder that is named for the label would give it away.
        if any(folders := _folders(names)) and (not listing or (FOLDER in self.known and FOLDER not in listing.cells)):
            columns[FOLDER] = folders
        originals = [Original.of(content, keep=len(content) <= MOST_BYTES) for _, content in files]
        cells = pd.DataFrame(columns | {ORIGINAL: originals, UNREADABLE: troubles}, dtype=object)
        notes = [f"Read {counted(len(files), 'file')}, each as one case.", *notes]
        if unread := [(name, why) for name, why in zip(names, troubles, strict=True) if why]:
            notes.append(f"{counted(len(unread), 'file')} gave no text, such as {shown(unread[0][0])}. {unread[0][1]}")
        if not listing:
            return Grid(cells, range(1, len(files) + 1), notes)
        theirs = listing.cells.rename(columns={name: f"{name} 2" for name in cells.columns})
        cells = pd.concat([cells[list(columns)], theirs, cells[[ORIGINAL, UNREADABLE]]], axis="columns")
        return Grid(cells, range(1, len(files) + 1), notes + listing.notes, layout=listing.layout)


def is_archive(content: bytes) -> bool:
    """A tar or a ZIP of files, and no workbook or Word file, which are ZIPs too."""
    names = names_in(content) if content.startswith(b"PK") or is_tar(content) else []
    return (
        bool(names)
        and "[Content_Types].xml" not in names
        and "mimetype" not in names
        and "xl/workbook.xml" not in names
    )


def surely_documents(content: bytes, sheet: str | None = None) -> bool:
    """Whether it is a PDF, a Word file or an archive of documents, unless `sheet` picks a table in it."""
    try:
        content, _ = decompressed(content, "")
        if not is_archive(content):
            return is_pdf(content) or is_word(content)
    except TableError:  # Reading it says why.
        return False
    names = names_in(content)
    alone = sum(map(_is_case, names)) > FEW or not any(map(_is_table, names))
    return alone and sheet not in names and _holds_documents(names, False)


def _holds_documents(names: list[str], expected: bool) -> bool:
    """One text file alone is a table, with a text on each line."""
    suffixes = [suffix_of(name) for name in names if _is_case(name)]
    texts = sum(suffix in PLAIN_TEXTS or not suffix[1:].isalpha() for suffix in suffixes)
    return texts > (not expected) or bool(DOCUMENTS.intersection(suffixes)) or any(map(_ARCHIVE_ENDING.search, names))


def _is_table(name: str) -> bool:
    return bool(TABLE_NAME.fullmatch(name.lower()))


def _is_case(name: str) -> bool:
    return not _is_table(name) and not _ABOUT.fullmatch(PurePosixPath(name).name)


def _unpacked(files: Iterable[NamedFile], allowance: Allowance, depth: int) -> Iterator[NamedFile]:
    """An archive among the files counts as a folder."""
    for name, content in files:
        folder = _ARCHIVE_ENDING.sub("", name)
        archive = b"" if folder == name else decompressed(content, name)[0]
        allowance.take(max(len(archive) - len(content), 0), 0)
        if not is_archive(archive):
            yield name, content
        elif depth >= DEEPEST:
            raise TableError(f"{shown(name)} is an archive within {DEEPEST} others, which is the limit. Unpack it.")
        else:
            inner = ((f"{folder}/{own}", data) for own, data in in_archive(archive, allowance))
            yield from _unpacked(inner, allowance, depth + 1)


def _read(name: str, content: bytes, allowance: Allowance) -> tuple[str | None, str | None]:
    """A file's text, or why it has none."""
    try:
        return text_of(content, name, allowance), None
    except Unreadable as trouble:
        return None, str(trouble)


def _folders(names: list[str]) -> list[str | None]:
    """For each file, its topmost folder below the one that holds them all."""
    parents = [PurePosixPath(name).parts[:-1] for name in names]
    shared = len([*takewhile(lambda level: len(set(level)) == 1, zip(*parents, strict=False))])
    return [parts[shared] if len(parts) > shared else None for parts in parents]
