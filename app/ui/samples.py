"""Synthetic files for a visitor who has none: past decisions to build from, and new cases to decide."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import pandas as pd
import streamlit as st

import solvi_engine as sv
from solvi_engine.public import table_bytes
from solvi_workbench.data import contracts, invoices, products, refunds, tickets
from solvi_workbench.ui.uploads import Upload

INVITATION = "No file at hand? Try a synthetic one"


@dataclass(frozen=True)
class Sample:
    past: Callable[[], bytes]
    new: Callable[[], pd.DataFrame]


def _new_refunds() -> pd.DataFrame:
    cases = refunds.examples(200, first=50_000).drop(columns="decision")
    return cases.assign(customer_id=[f"C-{number * 23:04}" for number in range(len(cases))])


SAMPLES = {
    "Support tickets": Sample(tickets.sample_file, lambda: tickets.examples(200, first=50_000).drop(columns="topic")),
    "Refund requests": Sample(refunds.sample_file, _new_refunds),
    "Contracts": Sample(contracts.sample_file, lambda: contracts.contracts(100, seed=1)[["text"]]),
    "Invoices": Sample(invoices.sample_file, lambda: invoices.invoices(100, seed=1)[["text"]]),
    "Product pairs": Sample(products.sample_file, lambda: products.pairs(40, seed=1).drop(columns="same")),
}
# A system gets a sample's cases only if it asks that sample's question of that sample's columns.
_BY_QUESTION = {"topic": "Support tickets", "decision": "Refund requests", "same": "Product pairs"}
_BY_QUESTION |= dict.fromkeys(contracts.CLAUSES, "Contracts") | dict.fromkeys(invoices.FIELDS, "Invoices")


def past_decisions() -> Upload | None:
    chosen = st.pills(INVITATION, list(SAMPLES), key="sample")
    return Upload(chosen, f"{chosen} sample.csv", SAMPLES[chosen].past(), {}) if chosen else None


def new_cases(system: sv.System) -> Upload | None:
    name = _BY_QUESTION.get(system.questions[0].name)
    if not name:
        return None
    columns, data = _new_file(name)
    if {column.name for column in system.columns} not in (columns, columns - {"customer_id"}):
        return None
    chosen = st.pills(INVITATION, [f"New {name.lower()}"], key=f"sample {system.name}")
    return Upload(name, f"{chosen} (synthetic).csv", data, {}) if chosen else None


@cache
def _new_file(name: str) -> tuple[set[str], bytes]:
    frame = SAMPLES[name].new()
    return set(frame.columns), table_bytes(frame, ".csv")
