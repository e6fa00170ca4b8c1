"""A receipt as one page that a person reads, with the receipt itself inside it for a program to check."""

import msgspec
from markupsafe import Markup

from solvi_engine.public import DecisionBody, Receipt
from solvi_workbench.cards import case_card
from solvi_workbench.markup import asset, render
from solvi_workbench.summaries import summary


def receipt_page(text: str) -> str:
    """Everything on the page comes from the receipt."""
    receipt = Receipt.read(text)
    record = receipt.record.record()
    trace = record.read(DecisionBody).trace() if record.kind == DecisionBody.kind else None
    return render(
        "audit.receipt",
        receipt=receipt,
        record=record,
        said=summary(record),
        trace=trace,
        case_card=trace and case_card(trace),
        body=msgspec.json.format(receipt.record.body or "null"),
        json=Markup(str(receipt)),
        style=Markup(asset("style.css")),
    )
