"""The numbers of a text as they are written: digits, separators, scale and unit."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

from msgspec import Struct

from solvi_engine.charts.spec import POWERS, Scale
from solvi_engine.charts.text.vocabulary import SMALL, VERBS, split

_MONTH_NAMES = split("""
    January February March April May June July August September October November December""")
MONTH = "(?:" + "|".join([*_MONTH_NAMES, "Sept", *(name[:3] for name in _MONTH_NAMES)]) + r")\b"
INEXACT = "it is not an exact number"
YEAR = r"(?:1[89]|20)\d\d"
_SCALES = {str(name): power for name, power in POWERS.items() if name} | {"hundred": 2, "lac": 5}
_SCALES |= {"k": 3, "m": 6, "mn": 6, "mln": 6, "mio": 6, "cr": 7, "b": 9, "bn": 9, "bln": 9, "tn": 12, "trn": 12}
_NAMED: dict[int, Scale] = {power: name for name, power in POWERS.items()}
_SAME = {
    word: entry.split("/")[0]
    for entry in split("""
    $/usd/us$/dollar/dollars €/eur/euro/euros £/gbp ¥/jpy/yen ₹/inr/rs/rs./rupee/rupees %/percent/pct
    km/kilometres/kilometers m/metres/meters kg/kilograms/kilos g/grams mm/millimetres/millimeters tonnes/tonne
    cm/centimetres/centimeters hours/hour minutes/minute/min/mins days/day years/year litres/liters feet/ft
    °c/c/celsius °f/fahrenheit points/point/pts people/staff/employees/workers/residents/inhabitants""")
    for word in entry.split("/")
} | {"per cent": "%", "degrees celsius": "°c", "degrees fahrenheit": "°f", "percentage point": "percentage points"}
_CODES = "USD|EUR|GBP|JPY|INR|CHF|CAD|AUD|CNY|SEK|NOK|DKK|PLN|BRL|ZAR|NZD|SGD|HKD|MXN|AED|KRW|RMB"
MONEY = rf"[A-Z]{{0,2}}\$|[€£¥₹₩₦]|\b(?:{_CODES}|Rs\.?)(?![A-Za-z])"
_UNIT = (
    r"%|per\s?cent|pct|percentage points?|basis points?|bps|pp|dollars?|euros?|pounds|yen|yuan|rupees?|francs|kron[oe]r"
    r"|cents|pence|(?<=\d)p"
    r"|°\s?[CF]?|degrees(?: Celsius| Fahrenheit)?|(?:square|cubic|sq) (?:k?m|ft|feet|miles|\w*met(?:re|er)s)"
    r"|km/h|m/s|mph|[kcm]?m[²³2]?|[kmµ]?g|ml|[kMGT]Wh?|[MGT]B|[MG]bps|ms|ppm|dB|kcal|ft|lbs?|ha|mins?|pts|C"
    r"|(?:kilo|centi|milli|micro)?(?:met(?:re|er)|gram|lit(?:re|er))s|(?:metric )?ton(?:ne)?s?"
    r"|kilos|miles|feet|inches|acres"
    r"|hectares|gallons|barrels|calories|seconds|(?:minute|hour|day|week|month|year)s?|(?:mega|giga|kilo)watts"
)
_ONES = split("""
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""")
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_SPELLED = {word: n for n, word in enumerate(_ONES)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
# "One" and "zero" are more often pronouns and names than figures.
SPELLED = rf"(?i:(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(_ONES[1:10])}))?|{'|'.join(_ONES[2:])})\b"
_BIG = "hundred|thousand|million|billion|trillion|lakh|lac|crore"
_NUMBER = re.compile(
    r"(?<![\w/$€£¥₹])(?<!\w[-.])(?<!\d[,:])(?P<sign>(?<![\d%])[-−–+](?=\S)|(?:[Mm]inus|[Nn]egative|plus) )?"
    rf"(?:(?P<money>{MONEY})\s?)?(?P<inner>[-−–])?"
    r"(?:(?P<digits>\d{1,3}(?:[ \u00a0\u202f\u2009'’]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*|\.\d+)"
    rf"|(?P<spelled>(?i:(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(_ONES[1:10])}))?|{'|'.join(_ONES)}))\b)"
    rf"(?P<scale>(?:\s?(?i:(?:{_BIG})s?|bn|mn|tn|trn|mln|bln|mio|cr)\b)+|[kKmMbB]\b|(?<=\d) [MB]\b)?"
    rf"(?:\s?(?P<unit>(?:{_UNIT})(?![\w-])|(?:{MONEY})(?!\s?\d))|(?!\w|[.,:/]\d|-[^\W\d]))",
)
_FRACTION = re.compile(
    r"\b(?:(?:a|one|two|three|four)[- ](?:third|quarter|fifth|tenth)s?(?! (?:quarter|year|straight|consecutive))"
    r"|(?<!first )(?<!second )half(?!-)|(?:a|half a) (?:dozen|hundred|thousand|million|billion)"
    rf"|(?:{'|'.join(_ONES[1:10])}|\d) (?:in|out of) (?:every )?(?:{'|'.join(_ONES[2:11])}|10))\b|[½¼¾⅓⅔]",
    re.I,
)
# Digits after these words are part of a name.
_NAMING = re.compile(
    r"\b(?:aged?s?(?: (?:over|under|between|from))?"
    r"|(?:people|adults|those|children|men|women|patients|the) (?:over|under)"
    r"|week|day|grade|level|phase|stage|round|route|line|zone|room|gate|ward|tier|type|class|group|option|version|no\."
    r"|chapter|district|platform|terminal|season|top|first|last|past|next|S&P|FTSE|Nikkei|CAC|Stoxx|Nifty) $",
    re.I,
)
_DATED = re.compile(rf"(?:\b(?i:in|for|during|since|by|until|fiscal|year|of|from|FY)|[QH]\d|{MONTH}(?: \d+,)?)\s+$")
_NEXT = re.compile(r"\s*([^\W\d]+|:|[$€£]?\d)")
_ENGLISH = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d{1,2}(?:,\d\d)+,\d{3}(?:\.\d+)?|\d*\.\d+|\d+")
_EUROPEAN = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?|\d+,\d+|\d+")


class Number(Struct):
    start: int
    end: int
    value: Decimal  # as written, without its sign
    power: int = 0  # of ten, by which its scale multiplies it
    unit: str = ""  # a currency, % or a unit of measurement, as written
    sign: int = 0  # 1 or -1 if it is written with one
    doubt: str = ""  # why its size is not established

    @property
    def scale(self) -> Scale:
        """The nearest scale that a chart can have."""
        return _NAMED[max(power for power in _NAMED if power <= self.power)]


@lru_cache(256)
def unit_of(text: str) -> str:
    """One spelling for each unit."""
    unit = " ".join(text.split()).casefold().replace("° ", "°")
    return _SAME.get(unit, unit)


@lru_cache(256)
def is_money(unit: str) -> bool:
    return unit in ("pounds", "yuan", "francs") or re.fullmatch(MONEY, unit.upper()) is not None


def heading_of(text: str) -> tuple[str, int] | None:
    """The unit and scale that a phrase such as "(USD millions)" or "in £m" gives to the bare numbers after it."""
    found = re.search(
        rf"(?:\(|\b[Ii]n\s)(?:[^()\d]{{0,40}}?[ ,])??(?=\S)(?P<a>{MONEY}|(?:{_UNIT})(?=\s?[):]|$))?\s?"
        rf"(?P<scale>(?:{_BIG})s?\b|(?<=[$€£ ])(?:m|bn|k)\b|['’]?000s?\b)?"
        rf"(?: of)?\s?(?P<b>{MONEY}|dollars|euros|tonnes)?"
        r"(?<![( ,])\s?(?:[):,]|$)",
        text[-200:],
    )
    if not found or not any(found.groups()):
        return None
    return found["a"] or found["b"] or "", _SCALES.get((found["scale"] or "").rstrip("s"), 3 * bool(found["scale"]))


def find_numbers(source: str) -> list[Number]:
    """Every amount of the text, in order. Years, dates and digits in names are not amounts."""
    found = list(_amounts(source))
    written = [match for match in found if match["digits"]]
    english = any(not _EUROPEAN.fullmatch(m["digits"]) and _ENGLISH.fullmatch(m["digits"]) for m in written)
    european = any(_is_european(match, source) for match in written)
    if not english and not european:  # beside 960, 1.140 is no fraction
        hundreds = {_written_unit(m) for m in written if len(m["digits"]) == 3 and m["digits"].isdigit()}
        european = any(
            re.fullmatch(r"[1-9]\d?\.\d{3}", m["digits"]) and not m["scale"] and _written_unit(m) in hundreds
            for m in written
        )
    numbers = [_number(match, source, english, european) for match in found]
    for part in (
        _FRACTION.finditer(source)
        if re.search(
            "half|Half|third|quarter|fifth|tenth|dozen|[aA] [htmb]|[eorxnt\\d] (?:in|out of) [tfse1]|[¼-¾⅓⅔]", source
        )
        else ()
    ):
        numbers = [number for number in numbers if not part.start() <= number.start < part.end()]
        numbers.append(Number(*part.span(), Decimal(), doubt=INEXACT))
    return sorted(numbers, key=lambda number: number.start)


def _written_unit(found: re.Match[str]) -> str:
    return unit_of(found["money"] or found["unit"] or "")


def _amounts(source: str) -> Iterator[re.Match[str]]:
    at = 0
    while found := _NUMBER.search(source, at):
        at = found.end()
        text, before = found["digits"] or found["spelled"], source[max(0, found.start() - 30) : found.start()]
        spans_time = before.lower().endswith(("aged ", "first ", "last ", "past ", "next "))  # "the past 12 months"
        if (text == found[0] or spans_time) and _NAMING.search(before):
            ages = r"\d\d?(?:\s?[-–]\s?| to | and )\d\d\b|" * ("age" in before[-14:].lower())
            if span := re.match(ages + r"\d\d?(?= \d{3})", source[found.start() : at + 9]):
                at = found.start() + span.end()
                continue
            if text.isalnum() and _names(text, before, source[at : at + 30]):
                continue
        if found[0] != text or not text.replace("-", "").isalnum() or not _is_name(text, before, source[at : at + 30]):
            yield found


def _names(text: str, before: str, after: str) -> bool:
    """Whether a number after a word such as "week" goes with it. In "last week 40 cars were sold" it does not."""
    return not re.search(r"(?i)\b(?:last|this|a|per|each|that|next) (?:week|day|season) $", before) and (
        len(text) < 3 or not text.isdigit() or (not before.islower() and not re.match(r"\s*[,.;]", after))
    )


def _is_name(text: str, before: str, after: str) -> bool:
    """Whether a bare whole number is a year, a day, a list's marker or part of a name."""
    word = found[1] if (found := _NEXT.match(after)) else ""
    if not text.isdigit():
        small = re.search(
            r"(?i)(?:\b(?:the|its|their|our|all|these|those|which|no|other|of|in|over|for)|['’]s) $", before
        )
        return (
            (bool(small) and not re.search(r"\b(?:takes?|took|taken|brings?|brought) in $", before))
            or (text == "zero" and before.endswith(("below ", "above ")))
            or (text.lower() == "one" and word in ("of", "another", "that", "with"))
        )
    if re.fullmatch(YEAR, text):
        if _DATED.search(before) or word == ":":
            return True
        counts = word.endswith("s") and word not in SMALL and not re.search(r"(?i)(?:^|\b(?:the|its) )$", before)
        last = before.split()[-1:]
        return not (
            counts or re.search(r"[:=|] *$", before) or (last and (last[0] in VERBS or SMALL.get(last[0]) == "x"))
        )
    if len(text) < 3 and re.match(rf"(?:\s?[-–]\s?\d\d?| (?:to|and) \d\d?)? {MONTH}(?! \d{{1,3}}\b)", after):
        return True
    if len(text) < 3 and re.search(rf"\b(?i:on|of|by|from|until|since|to|ended|ending) {MONTH} $", before):
        return True
    if re.match(r"[-–]\d+(?::|[- ]year| age|s\b)|\+| ?[ap]\.?m\b|(?: to \d+)?[- ]year[- ]olds", after):
        return True
    if len(text) < 3 and re.search(r"\b(?:among|of|for|in) \w+s (?:over|under) $", before):  # an age
        return True
    if re.search(r"(?:^|\n)\s*$", before) and re.match(r"[.)] ", after):
        return True
    named = re.search(r"\b([a-z]?[A-Z]\w*) $", before)
    verb = SMALL.get(word) == "x" or VERBS.get(word, ("", False))[1] or word == ":" or word[-1:].isdigit()
    verb = verb or ((word in VERBS or word in ("at", "with")) and bool(re.match(r" \w+ [$€£]?\d", after)))
    return bool(named and verb and named[1].lower() not in SMALL and "\n" not in after[: after.find(word)])


def _is_european(found: re.Match[str], source: str) -> bool:
    """Whether this number shows that the text writes thousands with points and decimals with commas."""
    digits = re.sub(r"[^\d.,]", "", found["digits"])
    if not _EUROPEAN.fullmatch(digits) or not _ENGLISH.fullmatch(digits):
        return bool(_EUROPEAN.fullmatch(digits))
    if "." not in digits or found["scale"]:
        return False
    if unit := _written_unit(found):  # no price is written to a tenth of a cent with zeros
        return (unit in ("€", "tonnes", "hectares") and digits.endswith("00")) or (
            unit == "€" and digits.index(".") > 1
        )
    counted = re.match(r" (?:people|[a-z]{3,}s)\b", source[found.end() : found.end() + 20])
    return bool(counted) and (
        digits.endswith("00") or bool(re.search("people|unit|[eo]rs|[ae]nts|ees", counted[0] if counted else ""))
    )


def _number(found: re.Match[str], source: str, english: bool, european: bool) -> Number:
    unit, scale, doubt = found["money"] or found["unit"] or "", (found["scale"] or "").lower().split(), ""
    before, after = source[max(0, found.start() - 12) : found.start()], source[found.end() : found.end() + 24]
    if found["scale"] == "m" and not unit:  # metres or millions
        word = _NEXT.match(after)
        counts = word and (word[1] in _SAME or (word[1].endswith("s") and word[1] not in SMALL))
        if not counts and not re.search(
            r"\dm (?:people|[a-z]{3,}s\b)|illion", source[max(0, found.start() - 300) : found.end()]
        ):
            unit, scale = "m", []
    elif found["money"] and found["unit"] == "m":
        scale = ["m"]
    if found["spelled"]:
        value = Decimal(
            sum(_SPELLED[word] for word in re.split("[- ]", found["spelled"].casefold()) if word in _SPELLED)
        )
        if re.match(rf"(?i) (?:and )?(?:a half|{'|'.join(_SPELLED)})\b", after) and (scale or "half" in after):
            doubt = "it runs into another number"
    else:
        plain = bool(scale) or unit in ("$", "£", "%", "seconds")
        value, doubt = _value(re.sub(r"[^\d.,]", "", found["digits"]), english or (plain and not european), european)
    mark = (found["sign"] or found["inner"] or "").strip().lower()
    sign = 0 if mark in ("", "plus") else 1 if mark == "+" else -1
    if mark in ("-", "–") and re.search(r"(?:^|\n) *$", before) and re.match(r" (?!in |at |for )[^\W\d]", after):
        doubt = "its dash may be a minus or a bullet"
    if (
        (found["spelled"] or before.rstrip().endswith(("-", "–")))
        and re.search(rf"(?:\d[%kmb]?\s?[-–]\s?|(?:{_BIG})(?: and)? )$", before)
        and not re.search(rf"(?:{YEAR}|[A-Z]\d) [-–] $", before)
    ) or re.match(r"[-–]\D{0,3}\d| [-–] \D{0,3}\d|\+|\s?[½¼¾⅓⅔]| \d/\d| ?[x×] ?10", after):
        doubt = "it runs into another number"
    elif after.startswith(")") and re.search(r"[$€£¥₹:|\t] ?\($", before):
        doubt = "its brackets may mean that it is negative"
    elif before.endswith("±") or before.endswith("+/"):
        doubt = "it is a margin"
    return Number(
        *found.span(), value, sum(_SCALES.get(word, _SCALES.get(word[:-1], 0)) for word in scale), unit, sign, doubt
    )


def _value(digits: str, english: bool, european: bool) -> tuple[Decimal, str]:
    """The value of some digits, and why it is in doubt. "1.250" depends on how the text writes its other numbers."""
    as_english, as_european = _ENGLISH.fullmatch(digits), _EUROPEAN.fullmatch(digits)
    if len(digits) > 24 or not (as_english or as_european):
        return Decimal(), "its digits cannot be read"
    doubt = ""
    if as_english and as_european and not digits.isdigit():
        if english == european if "." in digits else european and not english:
            doubt = "its separator may mark thousands or decimals"
        as_english = None if european and not english else as_english
    return Decimal(digits.replace(",", "") if as_english else digits.replace(".", "").replace(",", ".")), doubt
