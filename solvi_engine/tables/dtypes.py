"""A column that has been read, as a pandas Series."""

from typing import Any

import pandas as pd

from solvi_engine.tables.cells import Cells
from solvi_engine.tables.columns import Column, Value
from solvi_engine.tables.normalization import composed
from solvi_engine.tables.values import read_text


def typed_series(column: Column, cells: Cells, values: list[Value]) -> "pd.Series[Any]":
    """The column in the narrowest dtype that loses nothing. `values` has one for each of `cells.distinct`."""
    filled: list[Any] = [value for value in values if value is not None]
    types = set(map(type, filled))
    has_blanks = any(count for value, count in zip(values, cells.counts, strict=True) if value is None)
    typed: list[Any] = values
    dtype: Any = object
    if column.kind == "number":
        largest = max((abs(value) for value in filled if type(value) is int), default=0)
        if types == {int} and largest < 2**63:
            dtype = "Int64"
        elif str not in types and largest <= 2**53:
            dtype = "float64"
    elif column.kind == "date":
        zones = {getattr(value, "tzinfo", None) for value in filled} or {None}
        if str not in types and len(zones) == 1:
            zone = zones.pop()
            dtype = "datetime64[us]" if zone is None else pd.DatetimeTZDtype("us", zone)
    elif column.kind == "category" and filled and set(filled) <= {"True", "False"}:
        typed, dtype = [None if value is None else value == "True" for value in values], "boolean"
    else:
        dtype = "str"
        if column.kind == "category":  # as first typed, so that a label such as `true` or `1.0` comes back the same
            pairs = zip(reversed(values), reversed(cells.distinct), strict=True)
            spellings = {value: composed(read_text(cell).strip()) for value, cell in pairs}
            typed = [None if value is None else spellings[value] for value in values]
    series = pd.Series(pd.Series(typed, dtype=dtype).array.take(cells.codes), dtype=dtype, copy=False)
    if dtype in ("Int64", "boolean") and not has_blanks:
        return series.astype("int64" if dtype == "Int64" else "bool")
    return series
