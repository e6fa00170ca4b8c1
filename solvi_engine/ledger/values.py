"""Users' values as JSON and back, unchanged. What JSON lacks is written as an object with one key, such as "$date"."""

import dataclasses
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from math import isfinite
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from solvi_engine.errors import InputError
from solvi_engine.tables.documents.original import Original

MAX_DEPTH = 32  # ample for real data, and it stops a value that contains itself
_PLAIN = frozenset({str, int, bool, type(None)})


def pack_fields(fields: Mapping[str, Any], *, describe: bool = False) -> dict[str, Any]:
    """Named values, ready for JSON. An object that cannot come back is refused, or with `describe`, described."""
    packed = dict(fields)
    for name, value in packed.items():
        if type(value) not in _PLAIN:
            try:
                packed[name] = pack(value, describe)
            except InputError as error:
                raise InputError(f"“{name}” cannot be recorded: {error}") from None
    return packed


def unpack_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: unpack(value) if type(value) in (dict, list) else value for name, value in fields.items()}


def pack(value: Any, describe: bool = False, depth: int = 0) -> Any:
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is float:
        return value if isfinite(value) else {"$float": repr(value)}
    if scalar := _SCALARS.get(kind):
        return scalar(value)
    if depth >= MAX_DEPTH:
        if describe:
            return {"$object": [kind.__qualname__, None]}
        raise InputError(f"it is nested more than {MAX_DEPTH} levels deep.")

    def inner(item: Any) -> Any:
        return pack(item, describe, depth + 1)

    if kind is list:
        return [inner(item) for item in value]
    if kind is tuple:
        return {"$tuple": [inner(item) for item in value]}
    if kind in (set, frozenset):
        return {f"${kind.__name__}": sorted(map(inner, value), key=repr)}
    if isinstance(value, Mapping):
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: inner(item) for key, item in value.items()}
        return {"$map": [[inner(key), inner(item)] for key, item in value.items()]}
    if kind.__module__.startswith("pandas") and isinstance(value, datetime):
        return inner(value.to_pydatetime(warn=False) if value == value else None)  # type: ignore[attr-defined]
    if kind.__module__ == "numpy" and hasattr(value, "tolist"):
        return inner(value.tolist())
    if not describe:
        raise InputError(f"a {kind.__name__} would not come back as it went in. Pass plain values, lists and dicts.")
    return {"$object": [kind.__qualname__, inner(_contents(value))]}


def unpack(value: Any) -> Any:
    if type(value) is list:
        return [unpack(item) for item in value]
    if type(value) is not dict:
        return value
    if len(value) == 1:
        ((tag, content),) = value.items()
        if tag in _TAGS:
            return _TAGS[tag](content)
    return unpack_fields(value)


def _contents(value: Any) -> Any:
    """What a computed object holds, so that replay can compare it."""
    if isinstance(value, Enum):
        return value.value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    bases: tuple[Any, ...] = (str, int, float, tuple, list)
    for base in bases:
        if isinstance(value, base):
            return base(value)
    return value.model_dump() if hasattr(value, "model_dump") else None


def _with_zone(value: datetime | time) -> str:
    """ISO 8601, then the zone's name in brackets as in RFC 9557."""
    return value.isoformat() + (f"[{key}]" if (key := getattr(value.tzinfo, "key", None)) else "")


def _datetime(text: str) -> datetime:
    stamp, _, zone = text.partition("[")
    value = datetime.fromisoformat(stamp)
    if not zone:
        return value
    local = value.replace(tzinfo=ZoneInfo(zone[:-1]))
    return local if local.utcoffset() == value.utcoffset() else local.replace(fold=1)


def _time(text: str) -> time:
    stamp, _, zone = text.partition("[")
    return time.fromisoformat(stamp).replace(tzinfo=ZoneInfo(zone[:-1])) if zone else time.fromisoformat(stamp)


_SCALARS: dict[type, Callable[[Any], Any]] = {
    Original: str,
    date: lambda value: {"$date": value.isoformat()},
    datetime: lambda value: {"$datetime": _with_zone(value)},
    time: lambda value: {"$time": _with_zone(value)},
    timedelta: lambda value: {"$timedelta": [value.days, value.seconds, value.microseconds]},
    Decimal: lambda value: {"$decimal": str(value)},
    UUID: lambda value: {"$uuid": str(value)},
    bytes: lambda value: {"$bytes": b64encode(value).decode()},
}
_TAGS: dict[str, Callable[[Any], Any]] = {
    "$float": float,
    "$date": date.fromisoformat,
    "$datetime": _datetime,
    "$time": _time,
    "$timedelta": lambda parts: timedelta(*parts),
    "$decimal": Decimal,
    "$uuid": UUID,
    "$bytes": b64decode,
    "$tuple": lambda items: tuple(map(unpack, items)),
    "$set": lambda items: set(map(unpack, items)),
    "$frozenset": lambda items: frozenset(map(unpack, items)),
    "$map": lambda pairs: {unpack(key): unpack(item) for key, item in pairs},
}
