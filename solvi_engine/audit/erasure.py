"""What an erasure takes, and what it has to leave. The package `erasure` carries it out."""

from collections import Counter
from dataclasses import dataclass, field

from solvi_engine.core.wording import counted, listed

_MOST = 30  # items in one sentence


@dataclass
class Erasure:
    """The result of an erasure, or its preview."""

    records: dict[str, str] = field(default_factory=dict)  # id -> kind
    rows: int = 0  # taken from records that hold many people's rows; the other rows are stored again
    redacted: dict[str, str] = field(default_factory=dict)  # id -> kind of each record that loses only the value
    followed: dict[str, str] = field(default_factory=dict)  # each id that was erased with the value -> how it was found
    leads: dict[str, str] = field(default_factory=dict)  # likewise, those that may be someone else's, and stay
    learned: dict[str, str] = field(default_factory=dict)  # id -> name of each version whose model learned from it
    retired: dict[str, str] = field(default_factory=dict)  # id -> name of each version whose model is erased
    kept: dict[str, str] = field(default_factory=dict)  # what holds the value but must stay, in words
    id: str | None = None  # of the erasure's own record; None in a preview, and when there was nothing to erase
    pending: str | None = None  # why erased bytes may still be in the database's files; None once they are gone

    @property
    def changes_anything(self) -> bool:
        return bool(self.records or self.redacted or self.retired)

    def lines(self) -> list[str]:
        lines = [f"{'Erased' if self.id else 'This would erase'} {_tally(self.records)}."] if self.records else []
        if self.followed and lines:
            lines.append(f"That includes everything about {_with_reasons(self.followed)}.")
        if self.redacted:
            lines.append(
                f"{'Took' if self.id else 'It would take'} the value out of {_tally(self.redacted)} that must stay. "
                "A condition that named it no longer matches it."
            )
        if self.retired:
            lines.append(
                f"{'Erased' if self.id else 'It would erase'} the models of {listed(self.retired.values(), _MOST)}, "
                "after fitting any that is live again. Their decisions stay, and replay as “model erased”."
            )
        if self.id:
            lines[0] += f" The erasure is record {self.id}."
        elif not lines:
            lines.append("There is nothing to erase.")
        if self.pending:
            lines.append(f"Not finished. {self.pending}")
        if self.leads:
            lines.append(f"Not included, as it may be about someone else: {_with_reasons(self.leads)}.")
        if self.rows:
            lines.append(f"Of records that hold many rows, only {counted(self.rows, 'row goes', 'rows go')}.")
        if learned := [title for id, title in self.learned.items() if id not in self.retired]:
            lines.append(
                f"Built from those examples: {listed(learned, _MOST)}. A model keeps what it has learned, such as a "
                "text's words and meaning, until the models are erased too."
            )
        if self.kept:
            lines.append(f"What stays: {'; '.join([*self.kept.values()][:_MOST])}.")
        return lines


def _tally(records: dict[str, str]) -> str:
    kinds = listed((f"{kind}: {count:,}" for kind, count in Counter(records.values()).items()), _MOST)
    return f"{counted(len(records), 'record')} ({kinds})"


def _with_reasons(leads: dict[str, str]) -> str:
    """Those that were found the same way share their reason."""
    groups = {how: [f"“{value}”" for value in leads if leads[value] == how] for how in dict.fromkeys(leads.values())}
    return listed((f"{listed(values, _MOST)} ({how})" for how, values in groups.items()), _MOST)
