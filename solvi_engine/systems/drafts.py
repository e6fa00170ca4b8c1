"""A built system's work on some cases before it takes its turn at the stream: steps, scores and System 2's replies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvi_engine.core.decision import DecisionTrace, Reply
from solvi_engine.tasks.scorer import Scored


@dataclass(slots=True)
class ScoredDraft:
    traces: list[DecisionTrace]
    scored: Scored
    replies: dict[int, Reply]  # by the place among the scored verdicts

    def mend(self, places: Sequence[int], again: "ScoredDraft", questions: int) -> None:
        """Take over the work on the cases at these places, which was done `again`."""
        rows = {place: (self, at) for at, place in enumerate(self.scored.places)}
        for place, trace in zip(places, again.traces, strict=True):
            self.traces[place] = trace
            rows.pop(place, None)
        rows |= {places[place]: (again, at) for at, place in enumerate(again.scored.places)}
        order = sorted(rows)
        cases = [rows[place] for place in order]
        asked = [(draft, at * questions + question) for draft, at in cases for question in range(questions)]
        self.scored, self.replies = (
            Scored(
                order,
                [draft.scored.verdicts[at] for draft, at in asked],
                [draft.scored.bins[at] for draft, at in cases],
                np.array([draft.scored.signal[at] for draft, at in cases]),
            ),
            {new: draft.replies[at] for new, (draft, at) in enumerate(asked) if at in draft.replies},
        )
