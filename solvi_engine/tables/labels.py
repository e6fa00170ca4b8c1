"""The answers in a label column, with spellings merged that differ only in case or spacing."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from solvi_engine.tables.normalization import composed
from solvi_engine.tables.values import category_key, is_blank, plain, read_category, read_number, shown

Label = str | int | float | bool


def clean_labels(values: Sequence[object]) -> tuple[list[Label | None], list[str]]:
    """One label for each value (None for a blank), and notes on the spellings that were merged.

    Labels that are all booleans or all numbers keep their type; any others become text.
    """
    cells = [None if is_blank(value) else plain(value) for value in values]
    types = set(map(type, cells)) - {type(None)}
    if types == {bool}:
        return [None if cell is None else bool(cell) for cell in cells], []
    if types <= {int, float} and not {float("inf"), float("-inf")}.intersection(cells):
        return [None if cell is None else read_number(cell) for cell in cells], []

    texts = [cell if cell is None or type(cell) is str else read_category(cell) for cell in cells]
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text, count in Counter(texts).items():
        if text is not None:
            spellings[category_key(read_category(text))][text] = count

    labels: dict[str | None, Label | None] = {None: None}
    notes = []
    for group in spellings.values():
        trimmed: Counter[str] = Counter()
        for text, count in group.items():
            trimmed[composed(text.strip())] += count
        label = trimmed.most_common(1)[0][0]
        labels.update(dict.fromkeys(group, label))
        if len(group) > 1:
            others = ", ".join(shown(text) for text in group if text != label)
            notes.append(f"Merged labels that differ only in case or spaces: {others} into {shown(label)}.")
    return [labels[text] for text in texts], notes
