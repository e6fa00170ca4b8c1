"""A tool: its typed arguments, where they must come from, and its policies."""

import inspect
import json
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from enum import Enum
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import pydantic

from solvi_engine.core.wording import listed, shown, suggestion
from solvi_engine.errors import DefinitionError, InputError
from solvi_engine.guard.matching import spelling
from solvi_engine.guard.verdicts import Keys, Objection, Source
from solvi_engine.ledger.values import pack

if TYPE_CHECKING:
    from solvi_engine.guard.schemas import SchemaTypes

CONTEXT = ("arguments", "messages", "facts")  # what a policy may ask for beside the tool's arguments
_ALL_DIGITS = Context(MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])
_MODEL = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False)


class ToolOptions(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The options of `Guard.tool`, which describes them."""

    ground: dict[str, Literal["whole", "token", "exact"]] = {}
    ground_from: tuple[Literal["user", "system", "tool"], ...] = ("user",)
    trust: dict[str, tuple[str, ...]] = {}
    ungrounded: Objection | dict[str, Objection] = "deny"
    confirm: bool | tuple[str, ...] = False
    cautious: bool = False
    once: bool = False


class Tool:
    """Typed by the function's annotations, or by a JSON Schema if one is given."""

    def __init__(
        self, name: str, function: Callable[..., Any] | None, schema: dict[str, Any] | None, rules: Mapping[str, Any]
    ) -> None:
        self.name, self.function = name, function
        self.policies: list[Policy] = []
        try:
            self.rules = msgspec.convert(rules, ToolOptions)
        except msgspec.ValidationError as error:
            raise DefinitionError(f"The tool “{name}” has an option that cannot work: {error}") from None
        self.types = _Annotations(name, function) if schema is None and function else _schema_types(name, schema or {})
        self.names = tuple(self.types.schema.get("properties", ()))
        own = self.rules
        for path in (*own.ground, *(own.confirm if isinstance(own.confirm, tuple) else ())):
            for depth, part in enumerate(path.split(".")):
                if part not in (known := self._field_names if depth else self.names):
                    raise DefinitionError(f"“{name}” has no argument “{path}”. {suggestion(part, sorted(known))}")
        refined = {*own.trust, *(own.ungrounded if isinstance(own.ungrounded, dict) else ())}
        if loose := refined - own.ground.keys():
            raise DefinitionError(f"“{name}” has an option for {listed(sorted(loose))}, which is not in `ground`.")
        if own.ground and not (own.ground_from or own.trust):
            raise DefinitionError(f"“{name}” has an empty `ground_from`, so no value could ever be accepted.")

    def leaves(self, path: str, value: Any) -> Iterator[tuple[str, Any]]:
        """The single values in an argument, under dotted names. A key is a value too, unless the schema names it."""
        if isinstance(value, dict) and value:
            for key, item in value.items():
                if key in self._field_names:
                    yield from self.leaves(f"{path}.{key}", item)
                else:
                    yield from self.leaves(path, [key, item])
        elif isinstance(value, list | tuple | set | frozenset) and value:
            for item in sorted(value, key=repr) if isinstance(value, set | frozenset) else value:
                yield from self.leaves(path, item)
        elif value is not None:
            yield path, value.value if isinstance(value, Enum) else value

    def keys(self, guard: str, values: Mapping[str, Any], sources: Sequence[Source]) -> Keys:
        """For `once`, two spellings of a grounded value are one, and a made-up memo does not make a new request."""
        loose = {name for name, how in self.rules.ground.items() if how != "exact"}
        exact = {name: _canonical(value, str) for name, value in values.items()}
        alike = exact | {name: _canonical(values[name], spelling) for name in loose & values.keys()}
        written = [source for source in sources if source.origin == "user"]
        quotes = sorted((each.message, each.quote) for each in written if covering(each.argument, self.rules.ground))
        checked = {path.partition(".")[0] for path in (*self.rules.ground, *(each.argument for each in written))}
        asked = [quotes, {name: alike[name] for name in checked & alike.keys()}] if quotes else alike
        texts = (json.dumps([guard, self.name, each], sort_keys=True) for each in (exact, alike, asked))
        return Keys(*(sha256(text.encode()).hexdigest() for text in texts))

    @cached_property
    def _field_names(self) -> set[str]:
        names: set[str] = set()
        json.loads(json.dumps(self.types.schema), object_hook=lambda part: _note_fields(part, names))
        return names


class Policy:
    def __init__(self, function: Callable[..., Any], on_fail: Objection, tool: Tool) -> None:
        self.function, self.on_fail = function, on_fail
        self.name = getattr(function, "__name__", type(function).__name__)
        self.needs = tuple(inspect.signature(function).parameters)
        self.says = " ".join((inspect.getdoc(function) or "The policy does not hold.").split("\n\n")[0].split())
        for need in self.needs:
            if need not in tool.names and need not in CONTEXT:
                hint = suggestion(need, [*tool.names, *CONTEXT])
                raise DefinitionError(f"The policy {self.name} reads “{need}”, which “{tool.name}” lacks. {hint}")


class _Annotations:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        fields: dict[str, Any] = {}
        self._names: dict[str, str] = {}  # a field has a name of ours, as pydantic reserves some that a tool may use
        try:
            for number, each in enumerate(inspect.signature(function, eval_str=True).parameters.values()):
                if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
                    raise TypeError(f"“{each}” cannot be passed by name")
                kind = Any if each.annotation is each.empty else each.annotation
                default = ... if each.default is each.empty else each.default
                fields[f"f{number}"] = (Annotated[kind, pydantic.Field(alias=each.name)], default)
                self._names[f"f{number}"] = each.name
            self._model = pydantic.create_model(name, __config__=_MODEL, **fields)
            self.schema = self._model.model_json_schema()
        except (TypeError, NameError, ValueError, pydantic.PydanticUserError) as error:
            raise DefinitionError(f"The arguments of “{name}” cannot be typed: {error}") from None
        self.schema["description"] = inspect.getdoc(function) or ""

    def read(self, arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """What the function gets, and the same as plain data."""
        try:
            model = self._model.model_validate(arguments, extra="forbid")
        except pydantic.ValidationError as error:
            raise InputError(listed(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())) from None
        typed = {self._names[field]: value for field, value in vars(model).items()}
        for name, given in arguments.items():
            if type(given) is bool and type(typed[name]) is not bool:
                raise InputError(f"{name}: {shown(given)} is not a number")
        return typed, {self._names[field]: value for field, value in model.model_dump(warnings=False).items()}


def _schema_types(name: str, schema: dict[str, Any]) -> "SchemaTypes":
    from solvi_engine.guard.schemas import SchemaTypes  # Its libraries take a while to load.

    return SchemaTypes(name, schema)


def covering(path: str, names: Container[str]) -> str | None:
    """The one of `names` that is this dotted name, or holds it most closely."""
    while path and path not in names:
        path = path.rpartition(".")[0]
    return path or None


def _note_fields(part: dict[str, Any], names: set[str]) -> dict[str, Any]:
    if isinstance(part.get("properties"), dict):
        names.update(part["properties"])
    return part


def _canonical(value: Any, spell: Callable[[str], str]) -> Any:
    """JSON in which 250, 250.0 and Decimal("250.00") are the same."""
    if isinstance(value, str):
        return spell(value)
    if isinstance(value, dict):
        return {str(key): _canonical(item, spell) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item, spell) for item in value]
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        return {"$number": str(Decimal(str(value)).normalize(_ALL_DIGITS))}
    return [pack(value, describe=True), None if isinstance(value, set | frozenset) else str(value)]
