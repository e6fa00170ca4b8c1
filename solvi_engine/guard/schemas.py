"""Checks a tool's arguments against its JSON Schema, whose patterns may be written for JavaScript, as `\\p{L}` is."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

import jsonschema  # type: ignore[import-untyped]
import regress
from referencing import Registry

from solvi_engine.core.wording import listed
from solvi_engine.errors import DefinitionError, InputError


class SchemaTypes:
    def __init__(self, name: str, schema: dict[str, Any]) -> None:
        kind = jsonschema.validators.validator_for(schema)
        formats = jsonschema.FormatChecker(())
        formats.checks("regex", regress.RegressError)(lambda text: not isinstance(text, str) or _search(text))
        try:
            kind.check_schema(schema, format_checker=formats)
        except jsonschema.SchemaError as error:
            raise DefinitionError(f"The schema of “{name}” is not valid: {error.message}") from None
        self.schema = schema
        # An argument that the schema does not name would pass every check unseen.
        closed = ({"additionalProperties": False} if "properties" in schema else {}) | schema
        closed.pop("$schema", None)  # or a reference to the whole would bring the library's own validator back
        self._validator = _with_our_patterns(kind)(closed, registry=Registry())  # an empty registry fetches no $ref

    def read(self, arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        json.dumps(arguments, allow_nan=False)
        if errors := [f"{e.json_path[2:]}: {e.message}".lstrip(": ") for e in self._validator.iter_errors(arguments)]:
            raise InputError(listed(error[:200] for error in errors))
        named = self.schema.get("properties", {}).items()
        defaults = {name: each["default"] for name, each in named if isinstance(each, dict) and "default" in each}
        return arguments, defaults | arguments


@lru_cache(1_024)
def _search(pattern: str) -> Callable[[str], object]:
    """As Python reads the pattern or, where it cannot, as ECMAScript does: with the Unicode flag if that is valid."""
    try:
        return re.compile(pattern).search
    except re.error:
        try:
            return regress.Regex(pattern, "u").find
        except regress.RegressError:
            return regress.Regex(pattern).find


@cache
def _with_our_patterns(kind: Any) -> Any:
    """The validator, with the three keywords that read patterns replaced."""

    def pattern(validator: Any, wanted: str, value: Any, schema: Any) -> Iterator[Any]:
        if isinstance(value, str) and not _search(wanted)(value):
            yield jsonschema.ValidationError(f"{value!r} does not match {wanted!r}")

    def by_pattern(validator: Any, parts: dict[str, Any], value: Any, schema: Any) -> Iterator[Any]:
        for wanted, part in parts.items() if isinstance(value, dict) else ():
            for key in filter(_search(wanted), value):
                yield from validator.descend(value[key], part, path=key, schema_path=wanted)

    def additional(validator: Any, allowed: Any, value: Any, schema: Any) -> Iterator[Any]:
        if isinstance(value, dict):
            searches = list(map(_search, schema.get("patternProperties", ())))
            rest = {key: item for key, item in value.items() if not any(search(key) for search in searches)}
            named = {"properties": schema.get("properties", {})}
            yield from kind.VALIDATORS["additionalProperties"](validator, allowed, rest, named)

    keywords = {"pattern": pattern, "patternProperties": by_pattern, "additionalProperties": additional}
    return jsonschema.validators.extend(kind, keywords)
