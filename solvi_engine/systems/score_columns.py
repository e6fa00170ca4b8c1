"""Which columns of a version's cases hold the results of someone else's model. The queue asks, so it loads no numpy."""

import msgspec

from solvi_engine.ledger.versions import VersionBody
from solvi_engine.tasks.scores import Scores


class _StoredScores(msgspec.Struct):
    scores: Scores | None = None


class _StoredSettings(msgspec.Struct):
    settings: _StoredScores | None = None


def score_columns(version: VersionBody) -> tuple[str, ...]:
    spec = msgspec.json.decode(version.model, type=_StoredSettings | None)
    return spec.settings.scores.columns if spec and spec.settings and spec.settings.scores else ()
