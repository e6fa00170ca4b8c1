"""Synthetic invoices in four languages, labelled as a ledger would have them: plain amounts and ISO dates."""

import random
from datetime import date, timedelta

import pandas as pd

from solvi_engine.public import table_bytes

FIELDS = ("supplier", "number", "date", "total", "order")
# The words for: invoice, its date, the due date, customer, order, net, tax and total. Then the two marks of a number.
_LANGUAGES = {
    "en": ("Invoice no.|Invoice date|Due date|Bill to|Your order|Subtotal|Sales tax|Amount due", ",.", "${}"),
    "de": ("Rechnung Nr.|Rechnungsdatum|Fällig am|Kunde|Ihre Bestellung|Netto|MwSt.|Gesamtbetrag", ".,", "{} €"),
    "fr": ("Facture n°|Date de facture|Échéance|Client|Votre commande|Total HT|TVA|Total TTC", " ,", "{} EUR"),
    "es": ("Factura|Fecha de emisión|Vencimiento|Cliente|Su pedido|Base imponible|IVA|Importe total", ".,", "€{}"),
}
_MONTHS = {
    "en": "January February March April May June July August September October November December",
    "de": "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
    "fr": "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "es": "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
}
_DATES = {
    "en": ("{0.month:02}/{0.day:02}/{0.year}", "{1} {0.day}, {0.year}"),
    "de": ("{0.day:02}.{0.month:02}.{0.year}", "{0.day}. {1} {0.year}"),
    "fr": ("{0.day:02}/{0.month:02}/{0.year}", "{0.day} {1} {0.year}"),
    "es": ("{0.day:02}-{0.month:02}-{0.year}", "{0.day} de {1} de {0.year}"),
}
_SYLLABLES = ("nor", "vik", "al", "ten", "bru", "mar", "os", "lin", "ka", "dor", "pe", "sul")
_GOODS = ("Paper A4", "Toner 410", "Cable 3 m", "Desk lamp", "Pallet", "Service hour", "Filter set", "Labels 500")


def invoices(count: int = 400, seed: int = 0, items: int = 4) -> pd.DataFrame:
    """One row an invoice of up to so many `items`: its `text`, and the FIELDS. Some have no `order`."""
    draw = random.Random(seed)
    return pd.DataFrame([_invoice(draw, items) for _ in range(count)])


def _invoice(draw: random.Random, items: int) -> dict[str, str | None]:
    language = draw.choice(list(_LANGUAGES))
    words, marks, money = _LANGUAGES[language]
    title, dated, due, customer, ordered, net_word, tax_word, total_word = words.split("|")
    form = draw.choice(_DATES[language])

    def amount(cents: int) -> str:
        return f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))

    def written(day: date) -> str:
        return form.format(day, _MONTHS[language].split()[day.month - 1])

    def firm() -> str:
        name = " ".join("".join(draw.sample(_SYLLABLES, 2)).title() for _ in range(draw.randint(1, 2)))
        return f"{name} {draw.choice(('Ltd', 'GmbH', 'S.A.R.L.', '& Co.', 'Trading S.L.'))}"

    supplier, day = firm(), date(2025, 1, 1) + timedelta(draw.randrange(700))
    number, order = (f"{draw.choice(('A', 'RE', 'F', 'PO'))}-{draw.randrange(1_000, 99_999)}" for _ in range(2))
    has_order = draw.random() < 0.6
    head = [f"{title} {number}", f"{dated}: {written(day)}", f"{customer}: {firm()}"]
    head += [f"{due}: {written(day + timedelta(draw.choice((14, 30))))}", *[f"{ordered}: {order}"] * has_order]
    draw.shuffle(head)
    bought = [(draw.randint(1, 12), draw.randrange(199, 90_000)) for _ in range(draw.randint(1, items))]
    net = sum(many * price for many, price in bought)
    total = net + (tax := round(net * draw.choice((0.07, 0.19, 0.21))))
    lines = [
        "SYNTHETIC INVOICE",
        supplier,
        f"{draw.randrange(1, 200)} Harbour Road, tel. 0{draw.randrange(10**8, 10**9)}",
        *head,
        *(f"{draw.choice(_GOODS)}  {many} x {amount(price)}  {amount(many * price)}" for many, price in bought),
        f"{net_word}  {amount(net)}",
        f"{tax_word}  {amount(tax)}",
        f"{total_word}  {money.format(amount(total))}",
    ]
    booked = total + 100 * (draw.random() < 0.02)  # a slip of the bookkeeper's
    labels = (supplier, number, day.isoformat(), f"{booked / 100:.2f}", order if has_order else None)
    return {"text": "\n".join(lines), **dict(zip(FIELDS, labels, strict=True))}


def sample_file() -> bytes:
    return table_bytes(invoices(), ".csv")
