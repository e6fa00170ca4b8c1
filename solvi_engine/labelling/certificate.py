"""What a finished job states of its file. The statement is recorded, so that a receipt proves every word of it."""

from dataclasses import asdict, dataclass

from msgspec import structs

from solvi_engine.audit.certificates import stated_by
from solvi_engine.core.wording import counted
from solvi_engine.labelling.records import CertificateBody, LabellingBody
from solvi_engine.labelling.state import JobState
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection


@dataclass(frozen=True)
class Certificate:
    id: str  # of its record, for `workspace.receipt`
    time: str
    job: str
    source: str | None
    promise: str  # "max_error" or "max_risk"
    level: float
    delta: float
    rows: int  # those that were erased are left out
    erased: int
    by_people: int
    by_machine: int
    most_wrong: int  # of the machine's labels, with probability 1 - delta
    attempts: int
    sample: int  # the size of the last attempt's
    sample_wrong: int
    labels_sha256: str
    words: str


def promise_in_words(job: LabellingBody) -> str:
    what = (
        "the machine's labels are wrong"
        if job.promise == "max_error"
        else "all rows get a wrong label from the machine"
    )
    return f"With {100 - job.delta * 100:.10g}% confidence, at most {job.level * 100:.10g}% of {what}."


def _corrected(state: JobState, rows: set[int]) -> int:
    return sum(state.checks.get(row, (0, True))[1] for row in rows)


def _sample_in_words(state: JobState) -> str:
    """Only the part of the sample before the cut says anything about the labels that the machine keeps."""
    if not (state.draft and state.sample):
        return ""
    kept = state.sample.intersection(state.draft.order[: state.assessment.cut])
    words = f" In a blind random sample of {len(state.sample):,}, people corrected {_corrected(state, kept):,}"
    if rest := state.sample - kept:
        return (
            f"{words} of the {len(kept):,} that were sure enough to keep. They corrected {_corrected(state, rest):,} "
            f"of the {len(rest):,} less sure, and labelled every such row of the file themselves."
        )
    return f"{words}."


def with_statement(body: CertificateBody, state: JobState) -> CertificateBody:
    job, draft, sample = state.job, state.draft, state.sample if body.machine else set()
    wrong = _corrected(state, sample)
    words = f"People labelled all {counted(body.people, 'row')}, so no label is the machine's."
    if body.machine:
        words = (
            f"{promise_in_words(job)} People labelled {counted(body.people, 'row')}, and the machine {body.machine:,}. "
            f"At most {body.most_wrong:,} of those differ from what people would say."
        )
        words += _sample_in_words(state)
        words += f" Erased since the file was loaded: {counted(body.erased, 'row')}." * bool(body.erased)
    counts = (state.size, body.erased, body.people, body.machine, body.most_wrong, draft.attempt if draft else 0)
    terms = (job.system, job.source, job.promise, job.level, job.delta)
    stated = asdict(Certificate("", "", *terms, *counts, len(sample), wrong, body.labels, words))
    del stated["id"], stated["time"]  # the record's own
    return structs.replace(body, statement=stated)


def certificate_of(connection: Connection, state: JobState) -> Certificate:
    """Of a job that is done."""
    assert state.certificate_seq
    return Certificate(**stated_by(fetch_seq(connection, state.certificate_seq)))
