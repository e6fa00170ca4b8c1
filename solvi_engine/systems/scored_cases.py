"""A built system's work on some cases before it takes its turn at the stream: steps, scores and System 2's replies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvi_engine.core.decision import DecisionTrace, Reply
from solvi_engine.tasks.scorer import Scored


@dataclass(slots=True)
class ScoredCases:
    traces: list[DecisionTrace]
    scored: Scored
    replies: dict[int, Reply]  # by the place among the scored verdicts

    def mend(self, places: Sequence[int], again: "ScoredCases", questions: int) -> None:
        """Take over the work on the cases at these places, which was done `again`."""
        rows = {place: (self, at) for at, place in enumerate(self.scored.places)}
        for place, trace in zip(places, again.traces, strict=True):
            self.traces[place] = trace
            rows.pop(place, None)
        rows |= {places[place]: (again, at) for at, place in enumerate(again.scored.places)}
        order = sorted(rows)
        cases = [rows[place] for place in order]
        asked = [(source, at * questions + question) for source, at in cases for question in range(questions)]
        self.scored, self.replies = (
            Scored(
                order,
                [source.scored.verdicts[at] for source, at in asked],
                [source.scored.bins[at] for source, at in cases],
                np.array([source.scored.signal[at] for source, at in cases]),
            ),
            {new: source.replies[at] for new, (source, at) in enumerate(asked) if at in source.replies},
        )
