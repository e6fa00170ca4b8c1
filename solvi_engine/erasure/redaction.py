"""Takes a value out of records that must stay, because others depend on them."""

import dataclasses
import io
import json
import zipfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import structs

from solvi_engine.core.conditions import Clause, Condition
from solvi_engine.core.wording import ERASED
from solvi_engine.erasure.mentions import RECORD_ID, Mention, fields_of, names_of
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import Body, seq_of
from solvi_engine.ledger.versions import NameBody, PartBody, VersionBody, names_ever, read_parts
from solvi_engine.policy.records import RuleBody
from solvi_engine.review.records import AssignmentBody
from solvi_engine.slow.budget import SpendingBody

T = TypeVar("T")
Hide = Callable[[str], str]
_OF_GUARDS = ("call", "attempt", "result", "rulebook")
_OUTLINE = "outline.json"  # the entry of a stored head that holds all its texts; see heads/archive.py


def redacted(body: Body, mention: Mention) -> Body | None:
    """The body without the value, or None if it does not hold it."""
    copy: Body
    if isinstance(body, VersionBody):
        copy = _version(body, mention)
    elif isinstance(body, DecisionBody):  # One that holds the value anywhere else is erased.
        copy = _hidden_in(body, ["answers", "mode"], mention.hidden_in)
    elif isinstance(body, RuleBody):  # It must stay the same as its row of the condition table.
        rule = _condition(body.condition, mention)
        copy = structs.replace(_hidden_in(body, ["model", "by"], mention.hidden_in), condition=rule)
    elif isinstance(body, NameBody):
        copy = _hidden_in(body, ["by"], mention.hidden_in)
    elif isinstance(body, AssignmentBody) and mention.is_in(body.to):  # Its cases are then anyone's.
        copy = _hidden(structs.replace(body, to=""), mention.hidden_in)
    elif isinstance(body, SpendingBody):  # Under another name, the budget would start afresh.
        return None
    else:
        copy = _hidden(body, mention.hidden_in, keys=True)
    return None if copy == body else copy


def former_names_holding(connection: Connection, mention: Mention) -> dict[str, str]:
    """The names that systems had before a renaming and that hold the value, each with a redacted one of its own."""
    current, former = names_ever(connection)
    taken, hidden = current | former, {}
    for name in sorted(filter(mention.is_in, former - current)):
        if (new := mention.hidden_in(name)) not in taken:  # Otherwise two systems' records would run together.
            hidden[name] = new
            taken.add(new)
    return hidden


def under_hidden_names(body: Body, names: Mapping[str, str]) -> Body:
    """The body with those former names in place of a system's. A guard's records only look like a system's."""
    fields = ("system", "new") if isinstance(body, NameBody) else () if body.kind in _OF_GUARDS else ("system",)
    changes = {field: names[name] for field in fields if (name := getattr(body, field, "")) in names}
    return structs.replace(body, **changes) if changes else body


def names_left_in(body: Body) -> list[str]:
    """The names that `redacted` and an erasure's search pass over."""
    if isinstance(body, NameBody):
        return [body.system, body.new]
    return [body.model] if isinstance(body, SpendingBody) else [*names_of(body)]


def names_in(version: VersionBody) -> set[str]:
    """The names that cases and code go by. They are never redacted."""
    columns = (msgspec.json.decode(version.model) or {}).get("columns", ())
    return {
        version.system,
        *(column["name"] for column in columns),
        *(question.name for question in version.questions),
        *(name for step in version.steps for name in (step.name, *step.needs)),
        *(clause.column for condition in version.conditions for clause in condition.when),
        *(name for lookup in version.lookups for name in (lookup.column, lookup.relation)),
        *([version.key] if version.key else []),
    }


def head_of(version: VersionBody) -> tuple[str, ...]:
    """The records of its head, if that may hold texts. Of its examples it keeps only categories as they were typed."""
    spec = msgspec.json.decode(version.model)
    has_categories = spec and any(profile["column"]["kind"] == "category" for profile in spec["profiles"])
    return tuple(spec["parts"]["head"]) if has_categories else ()


def redacted_head(connection: Connection, parts: Sequence[str], mention: Mention) -> dict[int, PartBody]:
    """The head's parts without the categories that hold the value, or none. It scores all other cases as before."""
    stored = io.BytesIO(read_parts(connection, parts))
    if not zipfile.is_zipfile(stored):  # a head of the user's own
        return {}
    with zipfile.ZipFile(stored) as archive:
        if _OUTLINE not in archive.namelist():
            return {}
        outline = json.loads(archive.read(_OUTLINE))
        forests = filter(None, [outline.get("forest"), *outline.get("stages", ())])
        features = [each for forest in forests for each in forest.get("features", ()) if each["categories"]]
        if not any(mention.is_in(list(feature["categories"])) for feature in features):
            return {}
        for feature in features:
            feature["categories"] = {name: at for name, at in feature["categories"].items() if not mention.is_in(name)}
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
            for entry in archive.infolist():
                target.writestr(entry, json.dumps(outline) if entry.filename == _OUTLINE else archive.read(entry))
    data = copy.getvalue()
    size = len(data) // len(parts) + 1
    return {seq_of(id): PartBody(data[at * size : (at + 1) * size]) for at, id in enumerate(parts)}


def _version(body: VersionBody, mention: Mention) -> VersionBody:
    from solvi_engine.systems.spec import spec_of  # It needs numpy.

    spec = spec_of(body)
    spared = names_in(body) | ({spec.settings.head} if spec else set())
    labels = [label for question in body.questions for label in question.answer.options if isinstance(label, str)]
    new: dict[str, str] = {}
    for label in filter(mention.is_in, labels):  # Answers must stay distinct.
        hidden = mention.hidden_in(label)
        numbered = (hidden, *(f"{hidden} {number}" for number in range(2, len(labels) + 2)))
        new.setdefault(label, next(each for each in numbered if each not in (*labels, *new.values())))

    def hide(text: str) -> str:
        return text if text in spared else new.get(text) or mention.hidden_in(text)

    conditions = tuple(_condition(condition, mention) for condition in body.conditions)
    copy = structs.replace(_hidden_in(body, ["questions", "steps"], hide), conditions=conditions)
    if spec:
        settings = _hidden_in(spec.settings, ["scores", "renames"], hide, keys=True)  # Their keys are labels.
        if (hidden_spec := _hidden(structs.replace(spec, settings=settings), hide)) != spec:
            copy.model = msgspec.Raw(msgspec.json.encode(hidden_spec))
    return copy


def _condition(condition: Condition, mention: Mention) -> Condition:
    is_erased = isinstance(condition.then, str) and mention.is_in(condition.then)
    return structs.replace(
        condition,
        when=tuple(_clause(clause, mention) for clause in condition.when),
        then=None if is_erased else condition.then,  # An erased answer is for a person to give.
        sentence=condition.sentence and mention.hidden_in(condition.sentence),
    )


def _clause(clause: Clause, mention: Mention) -> Clause:
    """A limit such as “more than 4711” is nobody's value, so it stays."""
    if clause.value is None or clause.op in ("lt", "lte", "gt", "gte"):
        return clause
    values = clause.value if isinstance(clause.value, tuple) else (clause.value,)
    hidden = tuple(ERASED if mention.is_in(value) else value for value in values)
    return structs.replace(clause, value=hidden if isinstance(clause.value, tuple) else hidden[0])


def _hidden(value: Any, hide: Hide, keys: bool = False) -> Any:
    """The value with `hide` applied to each text in it that may be a user's."""
    if isinstance(value, str):
        return value if RECORD_ID.fullmatch(value) else hide(value)
    if fields := fields_of(value.__class__):
        return _hidden_in(value, [name for name, _ in fields], hide, keys)
    if isinstance(value, dict):
        return {_hidden(key, hide) if keys else key: _hidden(item, hide, keys) for key, item in value.items()}
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(_hidden(item, hide, keys) for item in value)
    return value


def _hidden_in(value: T, names: Sequence[str], hide: Hide, keys: bool = False) -> T:
    """A Struct, a dataclass or a NamedTuple with only these fields treated so."""
    given: Any = value
    new = {name: _hidden(getattr(given, name), hide, keys) for name in names}
    replace: Any = structs.replace if isinstance(given, msgspec.Struct) else dataclasses.replace
    copy: T = getattr(type(given), "_replace", replace)(given, **new)
    return copy
