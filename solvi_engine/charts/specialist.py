"""The chart specialist."""

from solvi_engine.charts.checking import check_chart
from solvi_engine.charts.drawing import draw
from solvi_engine.charts.spec import ChartSpec
from solvi_engine.specialist import Checked, Specialist


class ChartSpecialist(Specialist):
    """Draws an SVG chart from an English text, with only the numbers that the text supports.

    In a run, `checked.meta["spans"]` holds the offsets in the source of the numbers that were drawn.

    Args:
        proposer: `RuleProposer()`, `LLMProposer(llm)`, or any function `(source, question)` that returns a `ChartSpec`,
            a dict or JSON text. Without one, pass `proposal=` to `run`.
        storage: A workspace in which to record every run.
    """

    name = "charts"
    version = "1"
    spec_type = ChartSpec

    def check(self, spec: ChartSpec, source: str) -> Checked:
        """Drop each point whose number, label, unit or scale the source does not support.

        Args:
            spec: The proposed chart.
            source: The text that must support it.
        """
        return check_chart(spec, source)

    def render(self, checked: Checked) -> str | None:
        """Draw the verified chart as SVG, with a note of how many points were dropped.

        Args:
            checked: What `check` returned.
        """
        return None if checked.verified is None else draw(checked.verified, checked.meta.get("dropped", 0))
