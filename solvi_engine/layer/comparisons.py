"""Several back ends and systems on the same labelled examples. The scores are kept in the ledger; no answer is."""

from collections.abc import Mapping

from solvi_engine.audit.store import Store
from solvi_engine.errors import BackendError, InputError
from solvi_engine.layer.datasets import Dataset
from solvi_engine.layer.scoring import Scorecard, score
from solvi_engine.ledger.records import Body, Record
from solvi_engine.ledger.search import Query, search
from solvi_engine.progress import Progress, no_progress, part_of
from solvi_engine.slow.backend import Backend
from solvi_engine.systems.system import System

LISTED = 20


class ScoresBody(Body):
    kind = "scores"
    dataset: str
    cards: dict[str, Scorecard]  # by name, for those that could be asked
    failures: dict[str, str] = {}  # and why the others could not
    by: str | None = None


def compare_models(
    workspace: Store,
    models: Mapping[str, Backend | System],
    dataset: Dataset,
    by: str | None = None,
    progress: Progress = no_progress,
) -> str:
    """Score each model, and return the id of the record."""
    body = ScoresBody(dataset.name, {}, by=by)
    for place, (name, model) in enumerate(models.items()):
        try:
            body.cards[name] = score(model, dataset, part_of(progress, place / len(models), (place + 1) / len(models)))
        except (BackendError, InputError) as error:
            body.failures[name] = str(error)
    return workspace.ledger.add(body)


def comparisons(workspace: Store) -> list[tuple[Record, ScoresBody]]:
    """The latest ones, newest first."""
    found = search(workspace.ledger, Query(kind=ScoresBody.kind), limit=LISTED)
    return [(record, record.read(ScoresBody)) for record in found if record.body is not None]
