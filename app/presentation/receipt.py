"""A receipt as one page that a person reads, with the receipt itself inside it for a program to check."""

import msgspec
from markupsafe import Markup

from solvi_engine.public import DecisionBody, Receipt
from solvi_workbench.presentation.cards import case_card
from solvi_workbench.presentation.markup import render
from solvi_workbench.presentation.summaries import summary


def receipt_page(text: str) -> str:
    """The HTML for a receipt. It shows nothing that is not in the receipt itself."""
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
    )
