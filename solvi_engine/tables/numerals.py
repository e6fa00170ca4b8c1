"""Numbers as people type them. `1,000` has two readings, so the parser returns each with the mark that it assumes."""

import math
import re
import unicodedata

from solvi_engine.tables.columns import DecimalMark
from solvi_engine.tables.patterns import on_use

Number = int | float

_SIGNS = "$€£¥₹₽₩₺₪₫₴₦₱฿"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|INR|RUB|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|SGD|HKD|AED|TRY|KRW|UAH"
_CURRENCY = rf"(?:(?:US|CA|AU|NZ|HK|[ACRS])?\$|[{_SIGNS}]|(?i:{_CODES})|kr\.?|zł|Kč|Fr\.|Rs\.?|Rp|RM|руб\.?)"
PLAIN_NUMBER = on_use(r"-?[0-9]{1,18}(\.(?:[0-9]{1,2}|[0-9]{4,30}))?")  # the usual case, with one reading
# Digits with a sign, brackets, a currency or a percent sign around them.
_WITH_AFFIXES = on_use(
    rf"(?P<before>(?:[-+(] ?|{_CURRENCY} ?){{0,3}})"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?:[.,]-|\.)?(?:[eE](?P<exponent>[-+]?[0-9]{1,3}))?"
    rf"(?P<after>(?: ?(?:[-)%]|{_CURRENCY})){{0,3}})"
)
_CURRENCY_MARK = on_use(rf"[$€£¥]|(?i:{_CODES})")
_MONEY = {"$": "USD CAD AUD NZD SGD HKD MXN BRL", "€": "EUR", "£": "GBP", "¥": "JPY CNY"}
_LOOKALIKES = str.maketrans("−–—‒‑’٫٬٠١٢٣٤٥٦٧٨٩", "-----'.'0123456789", "\u200b\u200e\u200f\ufeff")
_MAX_LENGTH = 100  # No typed number is longer, so long texts skip the patterns.


def _grammar(mark: str, separators: str) -> re.Pattern[str]:
    thousands = rf"[1-9][0-9]{{0,2}}(?P<s>[{separators}])[0-9]{{3}}(?:(?P=s)[0-9]{{3}})*"
    lakhs = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}|" if mark == "." else ""
    return on_use(rf"(?P<whole>{thousands}|{lakhs}[0-9]*)(?:[{mark}](?P<fraction>[0-9]+))?")


_GRAMMARS: dict[DecimalMark, re.Pattern[str]] = {".": _grammar(".", ",' "), ",": _grammar(",", ".' ")}


def whole_if_exact(number: float) -> Number:
    """42.0 as 42, so that a number has one form whichever format it came from."""
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number


def currencies_of(text: str) -> set[str]:
    """The codes of the currencies that an amount may be in; empty if it names none."""
    found = _CURRENCY_MARK.search(text)
    return set(_MONEY.get(found[0], found[0].upper()).split()) if found else set()


def number_readings(text: str) -> dict[DecimalMark, Number]:
    """What the text means under each decimal mark that fits it. Empty if it is not a number."""
    if plain := PLAIN_NUMBER.fullmatch(text):
        if plain[1]:
            return {".": whole_if_exact(float(text))}
        whole = int(text)
        return {".": whole, ",": whole}
    if len(text) > _MAX_LENGTH:
        return {}
    if not text.isascii():
        if any(unicodedata.category(character) == "No" for character in text):  # NFKC would turn 10² into 102
            return {}
        text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES)
    parts = _WITH_AFFIXES.fullmatch(text.strip())
    if parts is None:
        return {}
    before, after = parts["before"], parts["after"]
    affixes = before + after
    if before.count("(") != after.count(")") or sum(map(affixes.count, "-+(")) > 1 or after.count("%") > 1:
        return {}
    sign = -1 if "-" in affixes or "(" in affixes else 1
    exponent = int(parts["exponent"] or 0) - 2 * ("%" in after)

    readings: dict[DecimalMark, Number] = {}
    for mark, grammar in _GRAMMARS.items():
        if match := grammar.fullmatch(parts["digits"]):
            if match["s"] and parts["exponent"]:  # nobody groups thousands before an exponent
                continue
            digits = re.sub("[^0-9]", "", match["whole"])
            if not match["fraction"] and not exponent:
                readings[mark] = sign * int(digits)
            elif math.isfinite(number := float(f"{digits}.{match['fraction'] or 0}e{exponent}")):
                readings[mark] = whole_if_exact(sign * number)
    if len(readings) == 2 and "," in parts["digits"] and before.strip("-+( ") in ("$", "US$", "£"):
        del readings[","]  # $1,000 is never one dollar
    return readings
