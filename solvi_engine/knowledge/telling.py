"""Taking facts in: each needs a source that can be trusted, and somebody who said it."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, get_args

from solvi_engine.core.wording import checked_text, counted, listed, shown, suggestion
from solvi_engine.errors import InputError
from solvi_engine.knowledge.records import FactBody, ImportBody, Source
from solvi_engine.knowledge.standing import Key, checked_key, said, same, value_text
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.values import pack
from solvi_engine.tables.values import plain

Triple = tuple[Any, Any, Any]
_PLAIN = frozenset({str, int, bool})


def checked_teller(source: object, by: object) -> tuple[Source, str]:
    sources: tuple[Source, ...] = get_args(Source)
    if source not in sources:
        raise InputError(
            f"The source {shown(source)} is refused. Knowledge comes from a person, an outcome, a spec, or a verified "
            f"System 2 answer ({listed(sources)}). A system's own unverified answer would let its mistakes feed "
            "themselves."
        )
    return sources[sources.index(source)], checked_text(by, "The name of who said it (by)")


def check_choice(option: str, given: object, choices: Any) -> None:
    """`choices` is a Literal."""
    if given not in get_args(choices):
        raise InputError(f"{option} is one of {listed(get_args(choices))}; got {shown(given)}.")


def checked_fact(fact: object) -> tuple[str, str, Any]:
    """The key, and the packed value."""
    if not isinstance(fact, tuple | list) or len(fact) != 3:
        raise InputError(f"A fact is (subject, relation, value); got {shown(fact)}.")
    subject, relation, value = fact
    if type(value) not in _PLAIN and (value := pack(plain(value))) is None:
        raise InputError(f"The {relation} of {subject} has no value. To take a value back, retract it.")
    return *checked_key(subject, relation), value


def premises_of(connection: Connection, body: FactBody, ids: Iterable[str]) -> FactBody:
    """Fill in what the item rests on. A verified item rests on its decision, and on what that decision read."""
    premises, verified = [], None
    for id in dict.fromkeys(ids):
        record = fetch(connection, id)
        if record.kind == DecisionBody.kind:
            decision = record.read(DecisionBody)
            given = [value_text(verdict.answer) for verdict in decision.answers.values() if verdict.by == "s2"]
            if body.source != "verified" or not given:
                raise InputError(
                    f"Decision {id} cannot ground a fact. Only an answer that System 2 gave under its promise can, "
                    'with source="verified"; any other is the system\'s own unverified answer.'
                )
            if not any(same(answer, value_text(body.value)) for answer in given):
                raise InputError(f"System 2 answered {listed(given)} in {id}, not {shown(body.value)}.")
            verified = record.id
            premises += [fetch_seq(connection, seq).id for read in decision.reads for seq in read.items]
        else:
            premises.append(fetch(connection, id, FactBody.kind).id)
    if body.source == "verified" and verified is None:
        raise InputError(
            "A verified fact must point to a stored System 2 answer: pass its decision's id in derived_from."
        )
    for id in premises:
        if connection.execute("SELECT live FROM facts WHERE seq = ?", (seq_of(id),)).fetchone() != (1,):
            raise InputError(f"Item {id} was taken back, so nothing can be derived from it.")
    body.derived_from, body.decision = tuple(dict.fromkeys(premises)), verified
    return body


def append_import(
    ledger: Ledger,
    connection: Connection,
    facts: Sequence[Triple],
    source: Source,
    by: str,
    header: ImportBody,
    places: Mapping[Key, int] | None = None,
    held: Container[int] = (),
) -> tuple[str, list[str]]:
    """`places` has the record from which each correction among the facts counts, and `held` the positions of
    the facts that never count."""
    if source == "verified":
        raise InputError("Each verified fact points to its own decision, so tell them one at a time.")
    (id,) = ledger.append(connection, [header])
    seq, ids = seq_of(id), []
    for start in range(0, len(facts), 50_000):
        bodies = [FactBody(s, r, value, source, by, imported=seq) for s, r, value in facts[start : start + 50_000]]
        if places or held:
            for position, body in enumerate(bodies, start):
                body.place, body.held = (places or {}).get((body.subject, body.relation)), position in held
        ids += ledger.append(connection, bodies)
    return id, ids


def facts_of_table(
    given: Any, key: str, columns: Sequence[str] | None, chosen: Mapping[str, Any], known: Sequence[str]
) -> tuple[dict[Key, Any], dict[str, str], list[str]]:
    """One fact for each filled cell: the row's key is its subject, the column's name its relation.

    Also returns each column's relation, and notes on how the table was read. A column that differs from a `known`
    relation only in case, spaces or underscores is that relation.
    """
    from solvi_engine.tables.header import name_key
    from solvi_engine.tables.reading import Table, rows_of, type_frame

    table = given if isinstance(given, Table) else type_frame(given, {**chosen, key: "id"})
    kinds = {column.name: column.kind for column in table.columns}
    columns = [name for name in kinds if name != key] if columns is None else columns
    for name in (key, *columns):
        if name not in kinds:
            raise InputError(f"There is no column “{name}”. {suggestion(name, kinds)}")
    if not columns:
        raise InputError(f"There is no column beside “{key}” to take facts from.")
    subjects = table.values(key)
    if subjects and subjects.count(None) == len(subjects):
        raise InputError(f"The column “{key}” is blank in every row, so it names no subject.")
    spare = {name_key(name): name for name in known if name not in kinds}
    relations = {name: name.strip() if name in known else spare.pop(name_key(name), name.strip()) for name in columns}
    facts: dict[Key, Any] = {}
    for name in columns:
        is_flag = str(table.frame[name].dtype).startswith("bool")
        values = [row[name] for row in rows_of(table.frame[[name]])] if is_flag else table.values(name)
        for number, (subject, value) in enumerate(zip(subjects, values, strict=True), 1):
            if subject is not None and value is not None:
                of, relation, packed = checked_fact((subject, relations[name], value))
                if (earlier := facts.setdefault((of, relation), packed)) != packed:
                    raise InputError(
                        f"Row {number:,} gives {shown(of)} the {name} {shown(value)}, and an earlier row gives it "
                        f"{shown(said(value_text(earlier)))}. Keep one row for each {key}."
                    )
    blank = subjects.count(None)
    notes = [*table.notes, *[f"Left out {counted(blank, 'row')} with no {key}."] * bool(blank)]
    notes += [f"Read the column {shown(name)} as {shown(to)}." for name, to in relations.items() if to != name.strip()]
    return facts, relations, notes
