"""A stretch of time as people name it, and as the ledger's clock has it."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import InputError

When = str | date | datetime | None


@dataclass(frozen=True)
class Period:
    """From `start` up to, and without, `end`. Both are written as records' times are, so they compare as text."""

    start: str
    end: str
    timezone: str

    @classmethod
    def of(cls, first: When, last: When, timezone: str, began: str) -> Self:
        """A day counts whole at either end. By default it runs from the day of the time `began` to the end of today."""
        zone = _zone(timezone)
        end = _moment(datetime.now(zone).date() if last is None else last, zone, 1)
        start = _moment(datetime.fromisoformat(began).astimezone(zone).date() if first is None else first, zone, 0)
        if start >= end:
            since = "the system's first day" if first is None else first
            raise InputError(f"The period must end after it starts; got {since} to {last or 'today'}.")
        return cls(start, end, timezone)

    def __contains__(self, moment: str) -> bool:
        return self.start <= moment < self.end

    def local(self, moment: str) -> datetime:
        return datetime.fromisoformat(moment).astimezone(ZoneInfo(self.timezone))

    def written(self, moment: str) -> str:
        return self.local(moment).isoformat(" ")[:16]

    @property
    def ends(self) -> tuple[str, str]:
        """As people write them: the first and the last day, or else two times."""
        start, end = self.local(self.start), self.local(self.end)
        before_start, before_end = (self.local(_stamp(each, timedelta(microseconds=-1))) for each in (start, end))
        if before_start.date() < start.date() and before_end.date() < end.date():
            return start.date().isoformat(), before_end.date().isoformat()
        return self.written(self.start), self.written(self.end)

    def __str__(self) -> str:
        return f"{' to '.join(dict.fromkeys(self.ends))} ({self.timezone})"


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):
        hint = suggestion(name, ["UTC", "Europe/Berlin", "America/New_York", *sorted(available_timezones())])
        raise InputError(f"There is no time zone {shown(name)}. {hint}") from None


def _moment(given: str | date, zone: ZoneInfo, days_later: int) -> str:
    """`days_later` applies to a day without a time."""
    try:
        if isinstance(given, str):
            given = (date if len(given.strip()) <= 10 else datetime).fromisoformat(given.strip())
        if not 1 < given.year < 9999:
            raise ValueError
        moment = given if isinstance(given, datetime) else datetime.combine(given + timedelta(days_later), time())
        return _stamp(moment if moment.tzinfo else moment.replace(tzinfo=zone))
    except (ValueError, AttributeError):
        raise InputError(
            f"A period's ends are days such as 2026-03-31, or times such as 2026-03-31T18:00; got {shown(given)}."
        ) from None


def _stamp(moment: datetime, later: timedelta = timedelta()) -> str:
    return (moment.astimezone(UTC) + later).isoformat(timespec="microseconds")[:-6] + "Z"
