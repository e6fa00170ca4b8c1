"""Replaying specialists' runs, with the built-in chart specialist at hand."""

from collections.abc import Sequence

from solvi_engine.charts.specialist import ChartSpecialist
from solvi_engine.ledger.chain import Ledger
from solvi_engine.ledger.records import Record
from solvi_engine.specialist import replay


def differences(ledger: Ledger, record: Record, code: Sequence[object]) -> str | None:
    return replay.differences(record, (*code, ChartSpecialist()))
