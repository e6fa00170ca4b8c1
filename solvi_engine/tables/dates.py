"""Dates as people type them. `01/02/2024` has two readings, so the parser returns each with the order it assumes."""

from collections import Counter
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from solvi_engine.tables.patterns import on_use

# English, German, French, Spanish, Italian, Portuguese, Dutch, the Scandinavian languages, Polish, Czech, Turkish,
# Russian, Indonesian and Malay; each in the form that follows a day.
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari stycznia ledna ocak января",
    "february februar février febrero febbraio fevereiro februari lutego února şubat февраля",
    "march märz mrz mars marzo março maart mrt marts marca března mart марта maret mac",
    "april avril abril aprile kwietnia dubna nisan апреля",
    "may mai mayo maggio maio mei maj maja května mayıs mayis мая",
    "june juni juin junio giugno junho czerwca června haziran июня",
    "july juli juillet julio luglio julho lipca července temmuz июля julai",
    "august août agosto augustus augusti sierpnia srpna ağustos августа agustus ogos",
    "september septembre septiembre settembre setembro września září eylül сентября",
    "october oktober octobre octubre ottobre outubro października října ekim октября",
    "november novembre noviembre novembro listopada listopadu kasım kasim ноября",
    "december dezember décembre diciembre dicembre dezembro desember grudnia prosince aralık aralik декабря disember",
)
_SHORTENED = {
    (name[:length], number)
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, 5, None)
}
_MEANINGS = Counter(name for name, _ in _SHORTENED)
_MONTHS = {name: number for name, number in _SHORTENED if _MEANINGS[name] == 1}  # "jui" is juin or juillet
_MONTH = r"(?P<month>[^\W\d_]{3,12})\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|er|\.)?"
_YEAR = r"(?P<year>\d{4}|\d{2})"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
# Hours from UTC. CST is the American one, as in e-mail; IST stands for three zones, and is not read.
_ZONES = {
    name: float(hours)
    for hours, *names in map(
        str.split,
        "0 z utc gmt ut wet, 1 cet mez bst west wat, 2 cest mesz eet sast cat, 3 eest msk eat, 5 pkt, 7 ict wib, "  # noqa: SIM905
        "8 hkt sgt awst pht, 9 jst kst, 9.5 acst, 10 aest, 10.5 acdt, 11 aedt, 12 nzst, 13 nzdt, -2.5 ndt, -3.5 nst, "
        "-3 adt brt art, -4 edt ast, -5 est cdt, -6 cst mdt, -7 mst pdt, -8 pst akdt, -9 akst, -10 hst".split(","),
    )
    for name in names
}
_CLOCK = (
    r"(?P<hour>\d{1,2})(?=:| ?[ap])(?::(?P<minute>\d\d)(?::(?P<second>\d\d)"
    r"(?:[.,](?P<fraction>\d{1,9}))?)?)? ?(?:(?P<half>[ap])\.? ?m\.?)?"
    rf" ?(?:\(?(?P<zone>{'|'.join(_ZONES)})\)?)? ?"
    r"(?:(?P<sign>[-+])(?P<zone_hours>\d\d?)(?::?(?P<zone_minutes>[0-5]\d))?(?: [a-z]{3,4}| \([^()]+\))?)?"
)
_TIME = rf"(?:(?:t|,? (?:at )?){_CLOCK})?"
_FORMS = [
    on_use(_WEEKDAY + form + _TIME)
    for form in (
        r"(?P<year>\d{4})(?P<s>[-/.])(?P<month>\d{1,2}|[a-z]{3})(?P=s)(?P<day>\d{1,2})",
        rf"(?P<first>\d{{1,2}})(?P<s>[-/]|\. ?)(?P<next>\d{{1,2}})(?P=s){_YEAR}",
        rf"{_DAY}[-/ ]?(?:of |de )?{_MONTH},?[-/ ]?(?:de )?{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<year>\d{4})年(?P<month>\d{1,2})月(?P<day>\d{1,2})日",
    )
] + [on_use(rf"{_WEEKDAY}{_MONTH} {_DAY} {_CLOCK} (?P<year>\d{{4}})")]  # as `date` and Twitter write it
_PLACE = on_use(r"(?<=[\dmM])(?: | ?[\[(])(?P<name>[A-Z][a-z]+(?:/[A-Z][A-Za-z_-]+){1,2})[\])]?$")  # Europe/Berlin
_ISO = on_use(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?")
_SERIAL = on_use(r"[2-6]\d{4}(?:\.\d+)?")  # a spreadsheet's count of days, for the years 1954 to 2091
_VERSION = on_use(r"(?:\d\.\d\d?|\d\d\.\d)\.\d\d")  # A version such as 1.2.10 is not a date.
_MAX_LENGTH = 80  # No date is longer, so long texts skip the patterns.
_MIDNIGHT = time()


def day_if_midnight(moment: datetime) -> date:
    """Formats without a date type store a day as its midnight."""
    return moment.date() if moment.tzinfo is None and moment.time() == _MIDNIGHT else moment


def date_readings(text: str) -> dict[bool, date]:
    """What the text means with the day first (True) and the month first (False). Empty if it is not a date."""
    if len(text) > _MAX_LENGTH:
        return {}
    if "/" in text and (place := _PLACE.search(text)):
        return _readings_in(place["name"], text[: place.start()])
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            return dict.fromkeys((True, False), day_if_midnight(datetime.fromisoformat(text)))
    text = " ".join(text.lower().split())
    match = next((match for form in _FORMS if (match := form.fullmatch(text))), None)
    if match is None or _VERSION.fullmatch(text):
        return {}
    parts = match.groupdict()
    if "first" in parts:
        orders = {True: (parts["first"], parts["next"]), False: (parts["next"], parts["first"])}
    else:
        orders = dict.fromkeys((True, False), (parts["day"], parts["month"]))
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 2000 if year < 50 else 1900
    readings = {}
    for day_first, (day, month) in orders.items():
        with suppress(ValueError):
            calendar_day = date(year, _MONTHS.get(month) or int(month), int(day))
            readings[day_first] = day_if_midnight(datetime.combine(calendar_day, _time_of(parts)))
    return readings


def _readings_in(place: str, text: str) -> dict[bool, date]:
    """Each with the offset from UTC that the place had at that time, unless the text gives one."""
    try:
        zone = ZoneInfo(place)
    except (ZoneInfoNotFoundError, OSError):
        return {}
    readings: dict[bool, date] = {}
    for order, day in date_readings(text).items():
        moment = day if isinstance(day, datetime) else datetime.combine(day, _MIDNIGHT)
        readings[order] = moment.replace(tzinfo=moment.tzinfo or timezone(zone.utcoffset(moment) or timedelta()))
    return readings


def serial_date(text: str) -> date | None:
    """The day that a spreadsheet shows as 45306 once the cell has lost its date format."""
    if not _SERIAL.fullmatch(text):
        return None
    return day_if_midnight(datetime(1899, 12, 30) + timedelta(seconds=round(float(text) * 86_400)))


def _time_of(parts: dict[str, str]) -> time:
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        if hour > 12:
            raise ValueError(hour)
        hour = hour % 12 + 12 * (parts["half"] == "p")
    zone = None
    if parts["zone"] and not parts["sign"]:
        zone = timezone(timedelta(hours=_ZONES[parts["zone"]]))
    elif parts["sign"]:
        offset = timedelta(hours=int(parts["zone_hours"] or 0), minutes=int(parts["zone_minutes"] or 0))
        zone = timezone(-offset if parts["sign"] == "-" else offset)
    microsecond = int((parts["fraction"] or "").ljust(6, "0")[:6])
    return time(hour, int(parts["minute"] or 0), int(parts["second"] or 0), microsecond, zone)
