"""The chart specialist."""

from collections.abc import Mapping
from typing import Any

from solvi_engine.charts.checking import check_chart
from solvi_engine.charts.drawing import draw
from solvi_engine.charts.spec import ChartSpec
from solvi_engine.specialist import Checked, Specialist
from solvi_engine.specialist.runs import Replay, Run


class ChartSpecialist(Specialist):
    """Draws an SVG chart from an English text, with only the numbers that the text supports.

    In a run, `checked.meta["spans"]` holds the offsets in the source of the numbers that were drawn, and
    `checked.meta["left_out"]` the `text`, `start`, `end` and `reason` of each that was not.

    Args:
        proposer: `RuleProposer()`, `LLMProposer(llm)`, or any function `(source, question)` that returns a `ChartSpec`,
            a dict or JSON text. Without one, pass `proposal=` to `run`.
        storage: A workspace in which to record every run.
    """

    name = "charts"
    version = "2"
    spec_type = ChartSpec

    def check(self, spec: ChartSpec, source: str) -> Checked:
        """Drop each point whose number, sign, label, unit or scale the source does not support.

        Args:
            spec: The proposed chart.
            source: The text that must support it.
        """
        return check_chart(spec, source)

    def render(self, checked: Checked) -> str | None:
        """Draw the verified chart as SVG, with a note of what was dropped and left out.

        Args:
            checked: What `check` returned.
        """
        if checked.verified is None:
            return None
        omitted = [each["text"] for each in checked.meta.get("left_out", ())]
        return draw(checked.verified, checked.meta.get("dropped", 0), omitted, checked.meta.get("nature", ""))

    def replay(self, record: Run | Mapping[str, Any], source: str | None = None) -> Replay:
        """Check and draw a recorded proposal again, by the version of the check that made it.

        Args:
            record: A `Run`, or the result of its `to_dict`.
            source: The source text, if the record does not hold it.
        """
        if isinstance(record, Mapping) and record.get("version") == "1" and self.name == ChartSpecialist.name:
            from solvi_engine.charts.first.specialist import FirstCharts

            return FirstCharts().replay(record, source)
        return super().replay(record, source)
