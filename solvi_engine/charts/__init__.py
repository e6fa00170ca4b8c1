"""Charts in which every number is in the source, with its sign, label, unit and scale."""

from solvi_engine.charts.llm_proposer import LLMProposer
from solvi_engine.charts.rule_proposer import RuleProposer
from solvi_engine.charts.spec import ChartSpec, Point, Series
from solvi_engine.charts.specialist import ChartSpecialist

__all__ = ["ChartSpec", "ChartSpecialist", "LLMProposer", "Point", "RuleProposer", "Series"]
