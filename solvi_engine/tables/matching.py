"""Finding the columns that are asked for in a file that names them a little otherwise."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from solvi_engine.errors import TableError
from solvi_engine.tables.grid import Grid
from solvi_engine.tables.header import BY_POSITION, name_key, numbered, repeat_note
from solvi_engine.tables.values import is_blank, shown

_NUMBERED = re.compile(r"(.+) \(\d+\)")


def named_like(grid: Grid, expected: Collection[str], inputs: Sequence[str]) -> Grid:
    """`inputs` are those of the `expected` columns that a built system reads."""
    missing = {name_key(name): name for name in expected if name not in grid.cells}
    others = [name for name in grid.cells.columns if name not in expected]
    renamed = {name: missing.pop(name_key(name)) for name in others if name_key(name) in missing}
    if missing and grid.layout.header_row == 0 and set(expected) == set(inputs):
        renamed = _in_order(list(grid.cells.columns), inputs)

    # An export repeats a column as often as its longest list needs, which differs from file to file.
    keys, blank = {name_key(name): name for name in grid.cells.columns}, []
    for name in missing.values():
        if name_key(numbered(name, 2)) in keys and (first := keys.get(name_key(numbered(name, 1)))):
            if name not in inputs:
                raise TableError(
                    f"Duplicate header: several columns are named {shown(name)}, so it is not clear which is meant. "
                    f"Rename one, ask for {shown(first)}, or choose the answer “tags” if together they hold a set."
                )
            renamed[first] = name
        elif name in inputs and (repeat := _NUMBERED.fullmatch(name)) and numbered(repeat[1], 1) in inputs:
            if name == numbered(repeat[1], 1) and repeat[1] in others:
                renamed[repeat[1]] = name
            elif repeat[1] in others or numbered(repeat[1], 1) in grid.cells:
                blank.append(name)

    notes = [f"Read the column {shown(typed)} as {shown(name)}." for typed, name in renamed.items() if typed != name]
    notes += [f"The file has no column {shown(name)}, which is read as blank." for name in blank]
    cells = grid.cells.rename(columns=renamed).assign(**dict.fromkeys(blank, ""))
    return replace(grid, cells=cells, notes=grid.notes + notes)


def repeated_columns(names: Iterable[str]) -> dict[str, list[str]]:
    """For each name that the header repeats, its columns."""
    found, names = dict[str, list[str]](), list(names)
    for name in names:
        if repeat := _NUMBERED.fullmatch(name):
            found.setdefault(repeat[1], []).append(name)
    return {name: own for name, own in found.items() if len(own) > 1 and name not in names}


def with_tags(grid: Grid, name: str) -> Grid:
    """Where an export has spread a list over several columns called `name`, they become one column of lists."""
    if not (own := repeated_columns(grid.cells.columns).get(name)):
        return grid
    rows = ([str(cell).strip() for cell in row if not is_blank(cell)] for row in grid.cells[own].to_numpy(object))
    lists = [json.dumps(row, ensure_ascii=False) if row else "" for row in rows]
    cells = grid.cells.assign(**{own[0]: lists}).drop(columns=own[1:]).rename(columns={own[0]: name})
    notes = [note for note in grid.notes if note != repeat_note(name, len(own))]
    return replace(grid, cells=cells, notes=[*notes, f"The {len(own)} columns {shown(name)} are one set of tags."])


def _in_order(names: list[str], inputs: Sequence[str]) -> dict[str, str]:
    """A file with no header holds a system's inputs, if there is just one, or if its examples had no header either."""
    fits = len(names) == len(inputs) and (len(names) == 1 or all(map(BY_POSITION.fullmatch, inputs)))
    return dict(zip(names, inputs, strict=True)) if fits else {}
