"""Replays specialists' runs. The chart specialist is built in, so users need not pass its code."""

from collections.abc import Sequence

from solvi_engine.charts.specialist import ChartSpecialist
from solvi_engine.ledger.chain import Ledger
from solvi_engine.ledger.records import Record
from solvi_engine.specialist import replay


def differences(ledger: Ledger, record: Record, code: Sequence[object]) -> str | None:
    return replay.differences(record, (*code, ChartSpecialist()))
