"""Finding the row that names the columns, and the names in it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain, pairwise

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.columns import word_count
from solvi_engine.tables.likeness import MAYBE, WORD, Row, RowSample, filled, is_value
from solvi_engine.tables.normalization import composed
from solvi_engine.tables.values import category_key, read_text, shown

HEAD_ROWS = 100  # These first rows show a file's layout, at a cost that does not grow with the file.
BY_POSITION = re.compile(r"column \d+")
_MAX_TITLE_ROWS = 30  # This leaves most of the examined rows below the header, to judge it by.
_JUDGED_COLUMNS = 50  # These tell a header from a case, however wide the table is.
_INVISIBLE = re.compile("[\ufeff\u200b\ud800-\udfff]")


def column_names(header: Iterable[object], notes: list[str]) -> list[str]:
    """Tidy names, none of them blank or repeated. Two columns `Labels` become `Labels (1)` and `Labels (2)`."""
    names = [_tidy(cell) or f"column {number}" for number, cell in enumerate(header, 1)]
    limits.check_name(max(names, key=len, default=""))
    counts, seen = Counter(names), Counter[str]()
    for place, name in enumerate(names):
        if counts[name] > 1:
            seen[name] += 1
            names[place] = numbered(name, seen[name])
    notes += [repeat_note(name, count) for name, count in seen.items()]
    return distinct_names(names)


def repeat_note(name: str, count: int) -> str:
    first, last = (shown(numbered(name, number)) for number in (1, count))
    return f"{count} columns are named {shown(name)}. All are kept, as {first} to {last}."


def numbered(name: str, number: int) -> str:
    return f"{name} ({number})"


def name_key(name: object) -> str:
    return category_key(read_text(name).replace("_", " "))


def distinct_names(header: Iterable[object]) -> list[str]:
    """The names as text. It raises if one is repeated."""
    names = [str(name) for name in header]
    for name, count in Counter(names).items():
        if count > 1:
            places = " and ".join(str(number) for number, other in enumerate(names, 1) if other == name)
            raise TableError(f"Duplicate header: columns {places} are each named {shown(name)}. Rename or remove one.")
    return names


def has_names(row: Row, known: Collection[str]) -> bool:
    return bool(known) and set(map(name_key, row)) >= set(map(name_key, known))


def find_start(head: list[tuple[int, Row]], known: Collection[str]) -> int:
    """The place of the table's first row, below any titles, among the first non-empty rows and their numbers."""
    rows = [row for _, row in head]
    used = [filled(row) for row in rows]
    widest = max(map(len, used))
    lower = used[len(rows) // 2 :]
    usual = {i for i, count in Counter(chain.from_iterable(lower)).items() if count > len(lower) / 2}
    gaps = {at for at, ((above, _), (number, _)) in enumerate(pairwise(head), 1) if number > above + 1}

    def spans_table(at: int) -> bool:
        return usual <= used[at] and len(used[at]) >= min(2, widest)

    def tops_values(at: int) -> bool:
        return WORD in RowSample(rows[at + 1 :]).points(rows[at][:_JUDGED_COLUMNS]).values()

    def reads_as_names(at: int) -> bool:
        values = [cell for cell in rows[at][:_JUDGED_COLUMNS] if str(cell).strip() and is_value(cell)]
        return (not values or _count_up(values)) and not is_case(rows[at], rows[at + 1 :])

    def is_remark(at: int) -> bool:
        """Such as `Exported:` with a date, a comment, or a title that an empty row parts from the header."""
        first, last = (str(rows[at][pick(used[at])]).strip() for pick in (min, max))
        if not spans_table(at):
            return first.endswith(":") or first.startswith(("#", "%", "//"))
        if first.endswith(":") and len(used[at]) == 2 and not last.endswith(":"):
            return True
        stands_apart = at + 1 in gaps and at + 2 not in gaps and at + 2 < len(rows)
        return stands_apart and spans_table(at + 1) and reads_as_names(at + 1) and tops_values(at + 1)

    only_titles, after_case = True, False
    for at, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        if at == len(rows) - 1 and not only_titles:
            break
        if has_names(row, known) and len(used[at]) >= min(2, widest):
            return at
        if spans_table(at) and not is_remark(at):
            if not reads_as_names(at):
                after_case = after_case or is_case(row, rows[at + 1 :])
            elif only_titles or sum((at in gaps, tops_values(at), not after_case)) > 1:
                return at
            else:
                break
        only_titles &= is_remark(at) or (not spans_table(at) and len(used[at]) <= widest // 2)

    # There is no header, or an odd one, so skip only remarks and lone cells. Above two columns, a lone cell may be a
    # header that lacks a name.
    def is_title(at: int) -> bool:
        stands_apart = len(usual) == 2 and (at + 1 in gaps or len(rows[at]) == 1)
        return is_remark(at) or (len(used[at]) == 1 and (len(usual) > 2 or stands_apart))

    return next((at for at in range(len(rows) - 1) if not is_title(at)), 0)


def is_case(row: Row, below: list[Row], *, is_list: bool = False) -> bool:
    """Whether a table's first row is like the rows below it, so that it is no header. In doubt it is a header.

    In a list, which is a text file with one entry a line, the doubt goes the other way.
    """
    cells = row[:_JUDGED_COLUMNS]
    may_repeat = len(row) > 1 and not any(
        is_value(cells[place]) for place in filled(cells)
    )  # as a header does, on each page
    sample = RowSample([other for other in below if other != row] if may_repeat else below)
    points = sample.points(cells)
    values = [place for place in points if sample.column(place).has_values]
    if _count_up([cells[place] for place in values]) and not all(sample.column(i).has(cells[i]) for i in values):
        points |= dict.fromkeys(values, -MAYBE)
    return sum(points.values()) > 0 or (is_list and word_count(str(row[0])) > 2)


def _count_up(cells: Row) -> bool:
    """Whether these could name columns: 0, 1, 2 or 2022, 2023, or three or more whole numbers at equal steps."""
    texts = list(map(_tidy, cells))
    if len(texts) < 2 or not all(text.isdecimal() and len(text) < 10 for text in texts):
        return False
    first, *_ = numbers = list(map(int, texts))
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    if len(texts) > 2:
        return len(steps) == 1 and steps != {0}
    return steps == {1} and (first < 2 or 1900 < first < 2100)


def _tidy(cell: object) -> str:
    return composed(" ".join(_INVISIBLE.sub("", read_text(cell)).split()))
