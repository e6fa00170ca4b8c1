"""The checked answers over time, for people to look at."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from solvi_engine.monitor.evidence import Judged
from solvi_engine.promise.sequential import error_interval


@dataclass(frozen=True)
class CheckedAnswers:
    """The checked answers, counted for each time at which decisions were made, oldest first."""

    times: list[str]
    firsts: list[int]  # the record number of the first decision at each time
    counts: list[int]
    wrongs: list[int]
    allowed: float  # the error among answers given alone that the promise allows

    @classmethod
    def of(cls, checks: Iterable[Judged], allowed: float) -> "CheckedAnswers":
        """From `checks` that come newest first."""
        found = cls([], [], [], [], allowed)
        answered = [each for each in checks if each.wrong is not None]
        for time, group in groupby(reversed(answered), lambda each: each.truth.time):
            together = list(group)
            found.times.append(time)
            found.firsts.append(together[0].truth.seq)
            found.counts.append(len(together))
            found.wrongs.append(sum(bool(each.wrong) for each in together))
        return found

    @property
    def count(self) -> int:
        return sum(self.counts)

    @property
    def wrong(self) -> int:
        return sum(self.wrongs)

    @property
    def interval(self) -> tuple[float, float]:
        return error_interval(self.wrong, self.count)
