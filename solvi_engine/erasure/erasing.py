"""Carries an erasure out. A record loses its body and its salt, and keeps its hashes."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec import structs

from solvi_engine.audit.erasure import Erasure
from solvi_engine.audit.keys import SigningKey, erasure_message
from solvi_engine.core.wording import ERASED
from solvi_engine.erasure.finding import Sweep, content_of, is_damaged
from solvi_engine.erasure.mentions import Mention
from solvi_engine.erasure.private import accounts_holding, clear_private_tables, prepare_private_tables
from solvi_engine.erasure.redaction import redacted_head, under_hidden_names
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq, head, remove_bodies
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.erasures import ErasureBody, copy_of
from solvi_engine.ledger.forgetting import forget, reseal, write_afresh
from solvi_engine.ledger.kinds import Trait, kinds_with
from solvi_engine.ledger.records import Body, seq_of
from solvi_engine.ledger.versions import NameBody, VersionBody, live_of, version_title
from solvi_engine.ledger.views import Entry
from solvi_engine.progress import Progress, no_progress
from solvi_engine.review.records import OutcomeBody, ReviewBody
from solvi_engine.training.stored_examples import ExamplesBody


def preview(ledger: Ledger, sweep: Sweep, progress: Progress) -> Erasure:
    with ledger.database.read() as connection:
        sweep.search(connection, progress)
        return _described(connection, sweep)


def erase(ledger: Ledger, sweep: Sweep, by: str, why: str, key: SigningKey, progress: Progress) -> Erasure:
    """Writers go on during the search. They wait only while it catches up with them, and is carried out."""
    if sweep.mention.values:
        prepare_private_tables(ledger.database)
    ledger.query(sweep.search, progress)
    progress("Erasing", 0.99)  # the last chance to stop
    with ledger.database.write() as connection:
        sweep.search(connection, no_progress)
        # Another erasure may have been first.
        sweep.gone = {seq: each for seq, each in sweep.gone.items() if fetch_seq(connection, seq).body is not None}
        erasure, copies = _described(connection, sweep), dict(_copies(connection, sweep))
        if sweep.mention.values:
            clear_private_tables(connection, sweep.mention)
        if sweep.gone or copies:
            said = ErasureBody((), sweep.mention.hidden_in(by), sweep.mention.hidden_in(why))
            said.versions, said.values = tuple(erasure.learned), len(sweep.mention.values)
            rests = dict(_rests(connection, sweep))
            erasure.id = remove(ledger, connection, sweep.gone, said, key, sweep.mention, {**rests, **copies})
    return erasure


def remove(
    ledger: Ledger,
    connection: Connection,
    gone: Collection[int],
    said: ErasureBody,
    key: SigningKey,
    mention: Mention,
    successors: dict[int, Body],
) -> str:
    """Empty the records, take them out of the views, and record that. Returns the erasure's id.

    Args:
        gone: The records that are erased.
        said: The erasure's record. What follows from the other arguments is filled in here.
        successors: For a record of `gone`, the rest of its rows. For any other, its redacted copy.
    """
    records = [fetch_seq(connection, seq) for seq in sorted({*gone, *successors})]
    said.damaged = tuple(record.seq for record in records if is_damaged(connection, record))
    read = ((record, content_of(record)) for record in records if record.seq in gone)
    erased = [Entry(each.seq, each.id, each.time, body) for each, body in read if isinstance(body, Body)]
    about = {seq_of(getattr(entry.body, "decision", None) or "") for entry in erased}
    said.changed = tuple(sorted(about.difference([0], gone)))
    earlier_copies = [copy_of(connection, record.seq) for record in records if record.redacted]
    said.records = tuple(sorted([*(record.seq for record in records), *earlier_copies]))
    quoted = _views_quote(connection, erased, mention)
    renamings = (each for each in records if each.kind == NameBody.kind)
    renamed = any(each.read(NameBody).system != getattr(successors[each.seq], "system", None) for each in renamings)

    remove_bodies(connection, said.records)
    said.replaced, rebuild = forget(ledger, connection, erased)
    rests = {seq: body for seq, body in successors.items() if seq in gone}
    copies = {seq: body for seq, body in successors.items() if seq not in gone}
    said.remainders = dict(zip(rests, map(seq_of, ledger.append(connection, [*rests.values()])), strict=True))
    said.copies = dict(
        zip(copies, map(seq_of, ledger.append(connection, [*copies.values()], copies=True)), strict=True)
    )
    said.key, said.earlier = key.public, key.earlier
    said.signature = key.sign(erasure_message(head(connection)[1], said.records))
    (id,) = ledger.append(connection, [said])

    # The views took a damaged record in as it was before, which nobody can tell now.
    if rebuild or said.damaged or renamed or any(map(_is_quoted, copies.values())):
        ledger.rebuild_views(connection)
    else:
        reseal(connection, said.records)
        write_afresh(connection, [table for view in ledger.views for table in view.quoting] if quoted else [])
    return id


def _is_quoted(copy: Body) -> bool:
    """Whether views hold what this copy has lost. The queue holds a first candidate, and is ordered by the labels."""
    if isinstance(copy, DecisionBody):
        return any(ERASED in str(verdict.candidates) for verdict in copy.answers.values())
    if isinstance(copy, VersionBody):
        return any(ERASED in str(question.answer.options) for question in copy.questions)
    return copy.kind in kinds_with(Trait.QUOTED)


def _copies(connection: Connection, sweep: Sweep) -> Iterator[tuple[int, Body]]:
    """Storing a changed record again would give it a hash that verifies, so a damaged one is left as it is."""
    for seq in sorted(sweep.to_redact - sweep.gone.keys()):
        body = content_of(record := fetch_seq(connection, seq))
        if isinstance(body, Body) and not is_damaged(connection, record) and (copy := sweep.copy_of(body)):
            yield seq, copy
    for parts in sorted(sweep.heads):
        if fetch(connection, parts[0]).body is not None:
            yield from redacted_head(connection, parts, sweep.mention).items()


def _rests(connection: Connection, sweep: Sweep) -> Iterator[tuple[int, Body]]:
    for seq in sorted(sweep.divided.keys() & sweep.gone.keys()):
        body = (record := fetch_seq(connection, seq)).read(ExamplesBody)
        if not is_damaged(connection, record) and (rows := sweep.rest_of(body)):
            yield seq, under_hidden_names(structs.replace(body, rows=rows), sweep.former_names)


def _views_quote(connection: Connection, erased: Sequence[Entry[Any]], mention: Mention) -> bool:
    """Whether views hold text that must go: a value as an answer or as its giver, or a free answer such as a quote."""
    decisions = [entry.body for entry in erased if isinstance(entry.body, DecisionBody)]
    labels = [entry.body for entry in erased if isinstance(entry.body, ReviewBody | OutcomeBody)]
    held: list[object] = [(each.answer, each.reviewer if isinstance(each, ReviewBody) else each.by) for each in labels]
    held += [(each.answer, each.candidates[:1]) for body in decisions for each in body.answers.values()]
    labelled = (content_of(fetch(connection, id)) for id in {label.decision for label in labels})
    versions = {body.version for body in [*decisions, *labelled] if isinstance(body, DecisionBody)}
    bodies = [body for id in versions if isinstance(body := content_of(fetch(connection, id)), VersionBody)]
    is_free = any(question.answer.kind in ("span", "field", "text") for body in bodies for question in body.questions)
    return is_free or mention.is_in(held)


def _described(connection: Connection, sweep: Sweep) -> Erasure:
    redactions = [fetch_seq(connection, seq) for seq in sorted(sweep.to_redact - sweep.gone.keys())]
    redactions += [fetch(connection, id) for parts in sorted(sweep.heads) for id in parts]
    kept = {
        name: f"“{name}” as the name of a system, a question, a field or an LLM, first in record {id}"
        + " (rename the system, and erase again)" * (live_of(connection, name) is not None)
        for name, id in sorted(sweep.names.items())
    }
    kept |= {name: f"the account “{name}”" for name in accounts_holding(connection, sweep.mention)}
    kept |= {each.id: f"the damaged record {each.id}" for each in redactions if is_damaged(connection, each)}
    return Erasure(
        records=dict(sweep.gone[seq] for seq in sorted(sweep.gone)),
        rows=sum(rows for seq, rows in sweep.divided.items() if seq in sweep.gone),
        redacted={each.id: each.kind for each in redactions if each.id not in kept},
        followed={value: lead.how for value, lead in sweep.followed.items()},
        leads={value: lead.how for value, lead in sweep.leads.items() if value not in sweep.followed},
        learned={id: version_title(connection, seq_of(id)) or id for id in sorted(sweep.learned, key=seq_of)},
        kept=kept,
    )
