"""Rows at the edges of a table that are no cases: those that belong to the header, and the footer.

In doubt a row is a case: to drop one is worse than to keep a remark.
"""

import re
from statistics import median_low

from solvi_engine.tables.columns import word_count
from solvi_engine.tables.header import name_key
from solvi_engine.tables.likeness import LIKE, UNLIKE, WORD, Row, RowSample, filled, is_value

MOST_UNDER_HEADER, MOST_IN_FOOTER = 3, 20
_SURVEY_MARK = re.compile(r'\{"ImportId":.*|(?:Open-Ended )?Response')  # of Qualtrics and SurveyMonkey
_RULE = re.compile(r":?[-=+]{3,}:?")
_UNIT = re.compile(
    r"[\[(][^\[\]()]{1,20}[\])]|(?:in )?(?:[%‰$€£¥1]|°[CFK]?|deg ?[CF]?"
    r"|[kcmµμn]?(?:[gmslLVAWJN]|Hz|Pa|Wh|mol|bar)[23²³]?"
    r"|[hKt]|min|sec|hrs?|(?:year|month|week|day|hour|minute|second)s?|yrs?|lbs?|oz|ft|in|mph|rpm|ppm|bpm|mmHg|hPa|dB"
    r"|pcs|kcal|[KMG]B|USD|EUR|GBP|CHF|int(?:eger)?|float|double|numeric|number|continuous)(?:/\w{1,4})?"
)
_PLACEHOLDER = re.compile(r"unknown|pending|tb[acd]|not \w+|no \w+|error|x+|test|.*\d.*", re.IGNORECASE)
_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt\w*|average|mean|count|итого|合计|合計|总计)(?: \(.*\))?:?",
    re.IGNORECASE,
)
_ALSO_A_WORD = re.compile("average|mean|count", re.IGNORECASE)  # that a case may hold
_REMARK = re.compile(
    r"[#*©]|-{3}|\(?\d[\d,.]* (?:rows?|records?|results?)\b|(?:sources?|notes?|quelle|stand|filters?) ?:"
    r"|(?:copyright|confidential|end of (?:report|file|data)|page \d+"
    r"|grand totals?|total (?:rows|records|count)|applied filters)\b"
    r"|(?:report )?(?:generated|exported|printed|created|prepared|downloaded|made|run|erstellt)"
    r"(?: (?:on|by|at|from|am|von)\b|:| \d)",
    re.IGNORECASE,
)


def under_header(header: Row, rows: list[Row]) -> int:
    """How many of the first rows describe the columns: units, types, or a survey's questions."""
    count = 0
    for place, row in enumerate(rows[:-1][:MOST_UNDER_HEADER]):
        below = rows[place + 1 :]
        sample = RowSample(below[MOST_UNDER_HEADER - 1 :] if len(below) > 2 * MOST_UNDER_HEADER else below)
        if row == header or any(is_value(row[i]) for i in filled(row)):
            break
        marks = [i for i in filled(row) if _SURVEY_MARK.fullmatch(str(row[i])) and not sample.column(i).has(row[i])]
        if len(marks) >= min(2, len(header)) or (place == count and _describes(header, row, sample)):
            count = place + 1
    return count


def _describes(header: Row, row: Row, sample: RowSample) -> bool:
    points = sample.points(row)
    texts = {i: str(row[i]).strip() for i in points}
    if all(map(_RULE.fullmatch, texts.values())):
        return True
    words = [texts[i] for i in points if points[i] == WORD]
    if len(words) > 1 and all(map(_UNIT.fullmatch, words)):
        return True
    if not words or max(points.values()) >= LIKE - 1:
        return False
    telling = {word for word in words if not _PLACEHOLDER.fullmatch(word)}
    if len(telling) > 1 or (telling and len(words) == len(points) and len(header) > 1):
        return True
    echoes = sum(_squeezed(cell) == _squeezed(name) for cell, name in zip(row, header, strict=False) if cell)
    return bool(echoes) or (max(points.values()) <= 0 and all(map(_UNIT.fullmatch, words)))


def _squeezed(name: object) -> str:
    return name_key(name).replace(" ", "")


def footer_length(tail: list[tuple[int, Row]], width: int) -> int:
    """How many of a table's last non-empty rows, given with their numbers, are totals and remarks."""
    rows = _without_constants([row for _, row in tail])
    usual = median_low([len(filled(row)) for row in rows[: len(rows) // 2 + 1]])
    start = len(rows)
    while start > max(len(rows) - MOST_IN_FOOTER, 1) and usual > 1 and _is_sparse(rows[start - 1], usual):
        start -= 1
    sample = RowSample(rows[:start])
    has_gaps = tail[start - 1][0] - tail[0][0] >= start + start // 2  # then an empty row sets nothing apart
    are_full = usual > 2 and not any(len(filled(row)) <= usual // 2 for row in rows[:start])
    for at in range(start, len(rows)):
        is_apart = tail[at][0] > tail[at - 1][0] + 1 and not has_gaps
        signs = [_sign_of(row, sample, usual, width, is_apart) for row in rows[at:]]
        if False not in signs and (signs[0] or (is_apart and (any(signs) or are_full))):
            return len(rows) - at
    return 0


def _without_constants(rows: list[Row]) -> list[Row]:
    """A value that was filled down to the very last row, such as a source's name, does not make a footer a case."""
    first = rows[0]
    same = {i for i in filled(first) if all(row[i : i + 1] == [first[i]] for row in rows)}
    if len(rows) < 6 or not all(filled(row) - same for row in rows):
        return rows
    return [["" if i in same else cell for i, cell in enumerate(row)] for row in rows]


def _first(row: Row) -> str:
    return str(row[min(filled(row))]).strip()


def _is_total(row: Row) -> bool:
    """A word such as `Total`, and then only values."""
    _, *others = sorted(filled(row))
    return bool(_TOTAL.fullmatch(_first(row)) and others and all(is_value(row[i]) for i in others))


def _summed(row: Row) -> list[int]:
    """The places that would hold sums: all but that of a word or two before them, which may be in any language."""
    places = sorted(filled(row))
    is_caption = len(places) > 1 and not is_value(_first(row)) and word_count(_first(row)) <= 2
    return places[is_caption:]


def _is_sparse(row: Row, usual: int) -> bool:
    first = _first(row)
    is_sum = len(filled(row)) < usual and all(is_value(row[place]) for place in _summed(row))
    return (
        is_sum or len(filled(row)) <= usual // 2 or first.endswith(":") or bool(_REMARK.match(first)) or _is_total(row)
    )


def _sign_of(row: Row, sample: RowSample, usual: int, width: int, is_apart: bool) -> bool | None:
    """True if the row shows itself to be a footer, False if it shows itself to be a case, and else None."""
    points = sample.points(row)
    first, *others = points.values()
    summed = _summed(row) if first < LIKE - 1 else points
    if len(points) < usual and all(sample.column(place).could_sum_to(row[place]) for place in summed):
        return True
    if first >= LIKE - 1:
        return False
    if _is_total(row):
        is_sum = first == UNLIKE and not _ALSO_A_WORD.match(_first(row))
        return len(points) < usual or first == WORD or is_sum or is_apart
    is_remark = bool(_REMARK.match(_first(row))) or _first(row).endswith(":")
    if any(point >= LIKE - 1 for point in others) and not (is_remark and first <= 0):
        return False
    # With two columns, a lone text that starts like a remark may be a case that has no label yet.
    is_odd = first == WORD or len(row) != width
    if is_remark:
        return is_odd or is_apart or len(points) <= usual - 2 or not sample.column(min(points)).has_sentences or None
    is_lone = len(row) == 1 and usual > 2 and first <= 0
    return (first == WORD and not others) or is_lone or (is_apart and is_odd) or None
