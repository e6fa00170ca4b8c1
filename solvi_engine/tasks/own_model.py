"""The task whose answers come from someone else's model. It finds out when to trust them, and changes none."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import msgspec

from solvi_engine.core.wording import ERASED
from solvi_engine.errors import BuildError, InputError
from solvi_engine.heads import Head
from solvi_engine.progress import Progress
from solvi_engine.tasks.classes import ClassTask
from solvi_engine.tasks.example_use import ExampleUse
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.own_fitting import LEAST_OF_A_VERSION, OwnFit
from solvi_engine.tasks.own_scorer import OwnScorer, Weighing
from solvi_engine.tasks.profile import Profile
from solvi_engine.tasks.score_reader import ScoreReader
from solvi_engine.tasks.task import CalibrationSample, FitSummary, TrainingData

MOST_VERSIONS = 4  # of the model, in one calibration; they share `delta`


class OwnModelTask(ClassTask):
    @cached_property
    def reader(self) -> ScoreReader:
        assert self.settings.scores
        return ScoreReader(self.settings.scores, self.questions[0].answer, self.settings.renames)

    def prepared(self, examples: Examples, sample: CalibrationSample | None) -> Self:
        """It covers the latest versions among the rows that calibrate it. One that is learned takes on no new one."""
        settings = self.settings
        for name in self.reader.scores.columns:
            if name in (*settings.exclude, settings.key, settings.group, settings.time):
                raise BuildError(f"“{name}” is among your model's scores, so it cannot be left out or serve otherwise.")
        if not (column := self.reader.scores.version) or (sample and sample.is_held_out):
            return self
        names = []
        for at in sorted(sample.rows if sample else range(len(examples.rows)), reverse=True):
            with suppress(InputError):
                names.append(str(self.reader.version(examples.case(examples.rows[at]))))
        versions = [name for name, count in Counter(names).items() if count >= LEAST_OF_A_VERSION]
        if not versions:
            raise BuildError(f"No version of your model in “{column}” has {LEAST_OF_A_VERSION} examples.")
        return self.with_settings(model_versions=tuple(reversed(versions[:MOST_VERSIONS])))

    def fit(self, data: TrainingData, progress: Progress) -> tuple[Any, ExampleUse, FitSummary]:
        profiles, head, weighings, use, summary = OwnFit(self, self.reader, data).run(progress)
        return self.load(profiles, head, msgspec.json.encode(weighings), use), use, summary

    def load(self, profiles: Sequence[Profile], head: Head, reader: bytes, use: ExampleUse) -> Any:
        weighings, versions = msgspec.json.decode(reader, type=list[Weighing]), self.settings.model_versions
        name = self.questions[0].name
        return OwnScorer(name, self.classes, self.rare(use), self.reader, versions, weighings, profiles, head)

    def rare(self, use: ExampleUse) -> frozenset[int]:
        return frozenset(at for at, label in enumerate(self.classes) if ERASED in str(label))

    def earns_a_head(self, examples: Examples) -> bool:
        return True
