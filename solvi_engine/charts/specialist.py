"""The chart specialist."""

from solvi_engine.charts.checking import check_chart
from solvi_engine.charts.drawing import draw
from solvi_engine.charts.spec import ChartSpec
from solvi_engine.specialist import Checked, Specialist


class ChartSpecialist(Specialist):
    """A text in, an SVG out. `checked.meta["spans"]` has the offsets of the numbers that were drawn."""

    name = "charts"
    version = "1"
    spec_type = ChartSpec

    def check(self, spec: ChartSpec, source: str) -> Checked:
        return check_chart(spec, source)

    def render(self, checked: Checked) -> str | None:
        return None if checked.verified is None else draw(checked.verified, checked.meta.get("dropped", 0))
