"""A column as its distinct values, so that each is examined and read once however many rows hold it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from solvi_engine.tables.columns import Column, DecimalMark, Value
from solvi_engine.tables.dates import date_readings
from solvi_engine.tables.normalization import composed
from solvi_engine.tables.numerals import number_readings
from solvi_engine.tables.values import marks_missing, plain, read_text

Hint = TypeVar("Hint")  # a decimal mark, or whether the day comes first
_NONE = np.array([None])
_SCALARS = (str, int, float, Decimal, date, type(None))


@dataclass(frozen=True)
class Cells:
    distinct: list[Any]  # plain Python values in order of appearance, then None
    codes: NDArray[np.int32]  # for each row, its place in `distinct`

    @classmethod
    def of(cls, series: "pd.Series[Any]") -> "Cells":
        if series.dtype != object or pd.api.types.infer_dtype(series) == "string":
            codes, uniques = pd.factorize(series)
            distinct = python_values(pd.Series(uniques))
        else:  # keyed by type too, or True and 1 would be one value
            places: dict[tuple[type, object], int] = {}
            values = (v if isinstance(v, _SCALARS) else read_text(v) for v in map(plain, series.tolist()))
            codes = np.array([places.setdefault((type(value), value), len(places)) for value in values])
            distinct = [value for _, value in places]
        return cls([*distinct, None], np.where(codes < 0, len(distinct), codes).astype(np.int32))

    @cached_property
    def counts(self) -> list[int]:
        counts: list[int] = np.bincount(self.codes, minlength=len(self.distinct)).tolist()
        return counts

    @cached_property
    def present(self) -> list[int]:
        """The places of the values that are neither blank nor a marker such as `n/a`."""
        markers = set(self.markers)
        return [
            place
            for place, value in enumerate(self.distinct)
            if value is not None and (type(value) is not str or (value.strip() and place not in markers))
        ]

    @cached_property
    def markers(self) -> list[int]:
        return [place for place, value in enumerate(self.distinct) if type(value) is str and marks_missing(value)]

    def rows_with(self, places: Sequence[int]) -> int:
        return sum(map(self.counts.__getitem__, places))

    def first_row(self, place: int) -> int:
        return int(np.argmax(self.codes == place))

    def spread(self, values: Sequence[object]) -> list[Any]:
        """One value for each row, from one for each distinct value."""
        spread: list[Any] = np.fromiter(values, object, len(values))[self.codes].tolist()
        return spread

    def decimal_marks(self) -> dict[DecimalMark, list[int]]:
        """For each mark, the places of the values that can only be read with it."""
        texts = {place: value for place, value in enumerate(self.distinct) if type(value) is str}
        if any("," in text or text.count(".") > 1 or not text.isascii() for text in texts.values()):
            return _sole_readings(texts, number_readings)
        # No value can need a comma, so the first that needs a point settles it.
        pointed = (place for place, text in texts.items() if "." in text and number_readings(text).keys() == {"."})
        return {".": first} if (first := list(islice(pointed, 1))) else {}

    def day_orders(self) -> dict[bool, list[int]]:
        """Likewise for the day first (True) and the month first (False)."""
        cells = enumerate(self.distinct)
        return _sole_readings({i: v for i, v in cells if type(v) is str and not v[:4].isdecimal()}, date_readings)


def _sole_readings(texts: dict[int, str], readings_of: Callable[[str], Collection[Hint]]) -> dict[Hint, list[int]]:
    places: dict[Hint, list[int]] = {}
    for place, text in texts.items():
        if len(readings := readings_of(text)) == 1:
            places.setdefault(next(iter(readings)), []).append(place)
    return places


def python_values(series: "pd.Series[Any]") -> list[Any]:
    """Plain Python values, with None for NaN, NaT and NA."""
    dtype: Any = series.dtype
    if isinstance(dtype, pd.StringDtype):
        codes, uniques = pd.factorize(series)  # one Python string for each distinct text
        values: list[Any] = np.append(uniques.to_numpy(object), _NONE)[codes].tolist()
    elif dtype.kind == "f" and getattr(dtype, "itemsize", 8) < 8:
        values = list(map(plain, series.to_numpy(f"f{dtype.itemsize}", na_value=np.nan)))
    elif dtype.kind in "iubf":
        values = (np.where(series.isna(), _NONE, series.astype(object)) if series.hasnans else series).tolist()
    elif dtype.kind == "M" and isinstance(dtype, np.dtype):
        values = series.to_numpy().astype("datetime64[us]").tolist()
    else:
        values = list(map(plain, series.astype(object).tolist()))
    return values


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
        if column.kind == "category" and not column.notation:
            # As first typed, so that a label such as `true` or `1.0` comes back the same.
            pairs = zip(reversed(values), reversed(cells.distinct), strict=True)
            spellings = {value: composed(read_text(cell).strip()) for value, cell in pairs}
            typed = [None if value is None else spellings[value] for value in values]
    series = pd.Series(pd.Series(typed, dtype=dtype).array.take(cells.codes), dtype=dtype, copy=False)
    if dtype in ("Int64", "boolean") and not has_blanks:
        return series.astype("int64" if dtype == "Int64" else "bool")
    return series
