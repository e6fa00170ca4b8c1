"""The chart specialist as version 1 was."""

from solvi_engine.charts.drawing import draw
from solvi_engine.charts.first.checking import check_chart
from solvi_engine.charts.spec import ChartSpec
from solvi_engine.specialist import Checked, Specialist


class FirstCharts(Specialist):
    name, version, spec_type = "charts", "1", ChartSpec

    def check(self, spec: ChartSpec, source: str) -> Checked:
        return check_chart(spec, source)

    def render(self, checked: Checked) -> str | None:
        return draw(checked.verified, checked.meta["dropped"], cut=True)
