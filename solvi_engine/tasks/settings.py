"""The choices that a build was made with. They are stored, so that a later version can repeat them."""

import os
from typing import Literal

from msgspec import Struct

from solvi_engine.core.questions import Option
from solvi_engine.core.wording import shown
from solvi_engine.errors import BuildError
from solvi_engine.promise.threshold import Promise
from solvi_engine.tables.columns import Kind
from solvi_engine.tasks.scores import Scores

AnswerKind = Literal["classes", "tags", "number", "fields", "clauses"]  # what labels are learned as
SPOT_CHECKS = 0.03  # a small part of the reviewers' work, which still shows a broken promise within thousands of cases
MOST_SLOW_ROWS = 2_000  # taken at a time to calibrate a slow path, since each may cost a call
ENCODERS = ("auto", "english", "multilingual")


class Pairs(Struct, frozen=True):
    """Each row holds two records."""

    fields: tuple[tuple[str, str, str], ...]  # a name, its left column and its right column
    one_counterpart: bool = False
    new_records: bool = False  # later pairs will be of other records than the examples'


class Settings(Struct, frozen=True):
    promise: Promise
    seed: int = 0
    group: str | None = None
    time: str | None = None
    exclude: tuple[str, ...] = ()
    spot_checks: float = SPOT_CHECKS  # the least share of answers given alone that a person checks too
    gate: bool = True
    slow: bool = False  # some examples are set apart to calibrate a slow path
    head: bool | str = True  # False: the slow path alone answers. A text names a registered head.
    pairs: Pairs | None = None
    key: str | None = None  # the column with the caller's own id of a case; no model reads it
    kinds: dict[str, Kind] = {}  # as the builder corrected them
    keep_learning: bool = False  # a version that was learned from the reviews goes live by itself
    scores: Scores | None = None  # someone else's model gives the answers; this and the next two are for that
    model_versions: tuple[str, ...] = ()  # those that are calibrated, oldest first
    renames: dict[str, Option] = {}  # today's label for an answer that it still gives under a former name
    encoder: str = "auto"  # the sentence encoder, as it was asked for
    answer: AnswerKind | None = None  # None for documents as recognised, and in the first release

    @property
    def segments(self) -> tuple[str, ...]:
        """Those of the promise. It also holds for each version of someone else's model."""
        version = self.scores.version if self.scores and len(self.model_versions) > 1 else None
        return tuple(dict.fromkeys(filter(None, (*self.promise.segments, version))))

    def __post_init__(self) -> None:
        if type(self.seed) is not int or not 0 <= self.seed < 2**32:
            raise BuildError(f"seed is a whole number from 0 to {2**32 - 1}; got {shown(self.seed)}.")
        if type(self.keep_learning) is not bool:
            raise BuildError(f"keep_learning is True or False; got {shown(self.keep_learning)}.")
        if not isinstance(self.spot_checks, int | float) or not 0 <= self.spot_checks <= 1:
            raise BuildError(
                f"spot_checks is a share from 0 to 1, such as {SPOT_CHECKS}; got {shown(self.spot_checks)}."
            )


def encoder_named(given: object) -> str:
    """The `encoder` of Settings. A folder is kept by its full path, since other processes fit the later versions."""
    if not isinstance(given, str | os.PathLike | None):
        raise BuildError(f'encoder is a name such as "multilingual", or a folder; got {shown(given)}.')
    name = os.fspath(given or "").strip() or "auto"
    if name.lower() in ENCODERS:
        return name.lower()
    return os.path.realpath(name) if os.path.isdir(name) else name  # noqa: PTH112 (Path raises for a long name)
