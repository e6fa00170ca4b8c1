"""Works a certificate out again from its draft and the reviews that it names."""

from collections.abc import Sequence

from solvi_engine.labelling.items import Naming
from solvi_engine.labelling.records import CertificateBody, DraftBody, LabellingBody
from solvi_engine.labelling.state import assess, sample_of
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq
from solvi_engine.ledger.records import Record
from solvi_engine.review.records import AskBody, ReviewBody


def differences(ledger: Ledger, record: Record, code: Sequence[object]) -> str | None:
    """A review that was erased, or whose label was, counts as the certificate found it."""
    body = record.read(CertificateBody)
    if body.draft is None:
        return None
    with ledger.database.read() as connection:
        job, stored = fetch_seq(connection, body.job).read(LabellingBody), fetch_seq(connection, body.draft)
        draft, naming = stored.read(DraftBody), Naming(dict(body.renames))
        if draft.sample != sample_of(job.seed, draft.attempt, draft.order, len(draft.sample)):
            return "its sample is not the one that the job's seed draws."
        frozen = dict(zip(draft.order, draft.labels, strict=True))
        for row, seq, wrong in () if stored.redacted or record.redacted else body.checked:
            if (given := fetch_seq(connection, seq)).body is not None:
                review = given.read(ReviewBody)
                ask = fetch(connection, review.decision).read(AskBody)
                differs = naming(review.answer) != naming(draft.answers[frozen[row]])
                if (ask.job, ask.row, differs) != (body.job, row, wrong):
                    return f"the review {given.id} does not say of row {row + 1} what the certificate counts."
    found = assess(job, draft, {row: (seq, wrong) for row, seq, wrong in body.checked})
    if not found.holds or (len(found.machine), found.most_wrong) != (body.machine, body.most_wrong):
        return (
            f"it allowed {body.most_wrong:,} wrong of {body.machine:,} labels then, and its sample shows "
            f"{found.most_wrong:,} of {len(found.machine):,} now."
        )
    return None
