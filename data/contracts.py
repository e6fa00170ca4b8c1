"""Synthetic contracts, with the quote for each kind of clause that they have."""

import random

import pandas as pd

from solvi_engine.public import table_bytes

CLAUSES = {
    "Governing law": (
        "This Agreement is governed by the laws of {place}.",
        "The laws of {place} shall apply to any dispute under this Agreement.",
        "This Agreement shall be construed under the law of {place}, without regard to conflict of laws.",
    ),
    "Termination": (
        "Either party may terminate this Agreement without cause on {n} days’ written notice.",
        "{party} may end this Agreement at any time, for convenience, by giving {n} days’ notice.",
    ),
    "Liability cap": (
        "The total liability of {party} shall not exceed ${n},000.",
        "In no event shall {party} be liable for more than the fees paid in the last {n} weeks.",
    ),
    "Non-compete": (
        "For {n} months after the term, {party} shall not sell competing products in {place}.",
        "{party} agrees not to engage in any business that competes with the Services in {place}.",
    ),
}
_NEAR_MISSES = (
    "{party} shall comply with the export laws of {place}.",
    "Either party may terminate an order for a breach that is not cured in {n} days.",
    "{party} shall keep liability insurance of at least ${n},000.",
    "Nothing here stops {party} from selling other products in {place}.",
)
_FILLERS = (
    "Invoices are due within {n} days of receipt and shall name the order that they belong to.",
    "{party} shall keep accurate records of all deliveries for {n} months.",
    "Notices shall be in writing and sent to the registered office in {place}.",
    "The parties shall meet every {n} weeks to review the progress of the work.",
    "{party} shall treat the information of the other party as confidential.",
    "Goods shall be packed with care and delivered to the warehouse in {place}.",
    "A waiver of one right is not a waiver of any other.",
    "Headings are for convenience only and have no effect on the meaning.",
    "{party} shall appoint a manager who answers questions within {n} hours.",
)


def contracts(count: int = 300, seed: int = 0) -> pd.DataFrame:
    """One row a contract: its `text`, and a column for each kind of clause, blank where it is not stated."""
    draw = random.Random(seed)

    def said(templates: tuple[str, ...]) -> str:
        party = draw.choice(("the Supplier", "the Customer", "the Licensee", "the Distributor"))
        place = draw.choice(("Delaware", "Ontario", "England", "New York", "Singapore", "Bavaria"))
        words = draw.choice(templates).format(party=party, place=place, n=draw.randrange(10, 91))
        return words[0].upper() + words[1:]

    rows = []
    for number in range(count):
        quotes = {kind: said(forms) if draw.random() < 0.6 else None for kind, forms in CLAUSES.items()}
        leads = [*filter(None, quotes.values()), *(said(_NEAR_MISSES) for _ in range(3))]
        leads += [said(CLAUSES["Non-compete"])] * (draw.random() < 0.06)  # one that its labeller overlooked
        draw.shuffle(leads)
        sections = [f"{n}. {lead} {' '.join(said(_FILLERS) for _ in range(3))}" for n, lead in enumerate(leads, 1)]
        rows.append({"text": "\n\n".join([f"SYNTHETIC SUPPLY AGREEMENT {seed}-{number}", *sections]), **quotes})
    return pd.DataFrame(rows)


def sample_file() -> bytes:
    return table_bytes(contracts(), ".csv")
