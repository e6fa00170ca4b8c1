"""Synthetic files for a visitor who has none: cases to build from, and new cases to decide."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache

import pandas as pd
import streamlit as st

import solvi_engine as sv
from solvi_engine.public import table_bytes
from solvi_workbench.data import contracts, invoices, predictions, products, refunds, tickets
from solvi_workbench.ui.uploads import Upload

INVITATION = "No file at hand? Try a synthetic one"


@dataclass(frozen=True)
class Sample:
    way: str  # on the Build page
    past: Callable[[], bytes]
    new: Callable[[], pd.DataFrame]
    questions: Collection[str]  # A system gets the new cases only if it asks one of these of their columns.


def _new_refunds() -> pd.DataFrame:
    cases = refunds.examples(200, first=50_000).drop(columns="decision")
    return cases.assign(customer_id=[f"C-{number * 23:04}" for number in range(len(cases))])


def _new_tickets() -> pd.DataFrame:
    return tickets.examples(200, first=50_000).drop(columns="topic")


@cache
def _raw_tickets() -> bytes:
    return table_bytes(tickets.examples().drop(columns="topic"), ".csv")


SAMPLES = {
    "Support tickets": Sample("past", tickets.sample_file, _new_tickets, ["topic"]),
    "Refund requests": Sample("past", refunds.sample_file, _new_refunds, ["decision"]),
    "Contracts": Sample(
        "past", contracts.sample_file, lambda: contracts.contracts(100, seed=1)[["text"]], contracts.CLAUSES
    ),
    "Invoices": Sample("past", invoices.sample_file, lambda: invoices.invoices(100, seed=1)[["text"]], invoices.FIELDS),
    "Product pairs": Sample(
        "past", products.sample_file, lambda: products.pairs(40, seed=1).drop(columns="same"), ["same"]
    ),
    "Ticket predictions": Sample(
        "model", predictions.sample_file, lambda: predictions.results(200, 50_000).drop(columns="truth"), ["truth"]
    ),
    "Raw tickets": Sample("unlabelled", _raw_tickets, _new_tickets, ["label"]),
}


def to_build_from(way: str) -> Upload | None:
    chosen = st.pills(INVITATION, [name for name, each in SAMPLES.items() if each.way == way], key=f"sample for {way}")
    return Upload(chosen, f"{chosen} sample.csv", SAMPLES[chosen].past(), {}) if chosen else None


def new_cases(system: sv.System) -> Upload | None:
    name = next((name for name, each in SAMPLES.items() if system.questions[0].name in each.questions), None)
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
