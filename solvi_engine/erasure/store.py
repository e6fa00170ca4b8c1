"""The part of a workspace that erases."""

import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, cast

from solvi_engine.audit.erasure import Erasure
from solvi_engine.audit.store import Store
from solvi_engine.core.wording import MAX_NOTE, checked_text, shown
from solvi_engine.erasure.mentions import Mention
from solvi_engine.errors import InputError
from solvi_engine.ledger.chain import REDACTION, fetch, fetch_seq
from solvi_engine.ledger.erasures import erasure_that_took, last_erasure
from solvi_engine.ledger.kinds import STRUCTURAL_KINDS
from solvi_engine.ledger.versions import PartBody
from solvi_engine.progress import Progress, no_progress
from solvi_engine.systems.system import Storage

NOT_BY_ID = (*STRUCTURAL_KINDS, PartBody.kind, REDACTION)  # the kinds of record that `erase` refuses


class ErasingStore(Store):
    def erase(
        self,
        decision_id: str | Sequence[str],
        *,
        by: str = "",
        why: str = "",
        models: bool = False,
        preview: bool = False,
        progress: Progress = no_progress,
    ) -> Erasure:
        """Erase a record, together with the records about it and the examples that came from it.

        Args:
            decision_id: The id of a decision, or of another record that may be erased; or a list of ids.
            by: Who does it, for the ledger. A preview needs none.
            why: Their reason, for the ledger. A preview needs none.
            models: Whether to go on with `erase_models`.
            preview: Whether to only report what would happen.
            progress: Called with what is happening and the share that is done.
        """
        records = [self.ledger.get(id) for id in _as_list(decision_id)]
        for record in records:
            if record.kind in NOT_BY_ID:
                raise InputError(
                    f"{record.id} is of the kind {record.kind}. Others depend on it, so it is never erased by its id. "
                    "To take a name out of it, erase that value."
                )
        return self._erase([record.id for record in records], Mention(), False, by, why, models, preview, progress)

    def erase_value(
        self,
        value: str | int | Sequence[str | int],
        *,
        by: str = "",
        why: str = "",
        follow: bool | Collection[str] = True,
        models: bool = False,
        preview: bool = False,
        progress: Progress = no_progress,
    ) -> Erasure:
        """Erase every record and example that holds a value, as whole words and in upper or lower case.

        Records that others depend on, such as a version, stay without the value.

        Args:
            value: What identifies a person: a name, an address, an id. Or a list of up to 1,000 of them.
            by: Who does it, for the ledger. A preview needs none.
            why: Their reason, for the ledger. A preview needs none.
            follow: Whether to also erase what is kept under the person's ids: the subject of a fact that names them,
                and the key of their case. Or exactly which, from a preview's `followed` and `leads`.
            models: Whether to go on with `erase_models`.
            preview: Whether to only report what would happen.
            progress: Called with what is happening and the share that is done.
        """
        leads = follow if isinstance(follow, bool) else set(_as_list(follow) if follow else ())
        return self._erase((), Mention(_as_list(value)), leads, by, why, models, preview, progress)

    def erase_models(
        self, *, by: str = "", why: str = "", preview: bool = False, progress: Progress = no_progress
    ) -> Erasure:
        """Erase the models that learned from erased examples. Their decisions then replay as "model erased".

        A live one is first fitted again on the examples that are left, and that version goes live.

        Args:
            by: Who does it, for the ledger. A preview needs none.
            why: Their reason, for the ledger. A preview needs none.
            preview: Whether to only report what would happen.
            progress: Called with what is happening and the share that is done.
        """
        return self._erase((), Mention(), False, by, why, True, preview, progress)

    def pending_erasure(self) -> str | None:
        """Why erased bytes may still be in the database's files, as of the last attempt; None if they are gone."""
        return self._scrubber.pending()

    def finish_erasures(self, *, wait: float = 0) -> str | None:
        """Clear the bytes that pending erasures have left. Returns what still holds that up, or None if they are gone.

        Args:
            wait: For how many seconds to go on trying.
        """
        if not isinstance(wait, int | float) or not wait >= 0:
            raise InputError(f"wait takes a number of seconds, 0 or more; got {shown(wait)}.")
        return self._scrubber.finish(wait)

    def keep_finishing_erasures(self, stopping: threading.Event) -> None:
        """Try pending erasures again every few seconds. Every server runs this in a thread.

        Args:
            stopping: Set it to make this return.
        """
        self._scrubber.keep_finishing(stopping)

    def erasure_of(self, record_id: str) -> str | None:
        """The id of the erasure that took a record, or None if it is not erased.

        Args:
            record_id: The record's id.
        """
        with self.ledger.database.read() as connection:
            erasure = erasure_that_took(connection, fetch(connection, record_id).seq)
            return fetch_seq(connection, erasure).id if erasure else None

    def latest_erasure(self) -> int:
        """The number of the last erasure's record, or 0. When it changes, drop any cached content of records."""
        return self.ledger.query(last_erasure)

    def _erase(
        self,
        ids: Sequence[str],
        mention: Mention,
        follow: bool | Collection[str],
        by: str,
        why: str,
        with_models: bool,
        preview: bool,
        progress: Progress,
    ) -> Erasure:
        from solvi_engine.erasure import erasing, models  # Most programs never erase.
        from solvi_engine.erasure.finding import Sweep

        sweep = Sweep(ids, mention, follow)
        if preview:
            erasure = erasing.preview(self.ledger, sweep, progress)
            erasure.retired = self.ledger.query(models.marked_titles, erasure.learned) if with_models else {}
            return erasure
        by, why = checked_text(by, "Who erases (by)"), checked_text(why, "Why it is erased (why)", MAX_NOTE)
        key = self._notary.key()
        erasure = erasing.erase(self.ledger, sweep, by, why, key, progress)
        try:
            if with_models:
                by, why = sweep.mention.hidden_in(by), sweep.mention.hidden_in(why)
                models.erase_models(cast(Storage, self), erasure, by, why, key, progress)
        finally:
            self._notary.settle()
            progress("Clearing the file's free pages", 1.0)
            erasure.pending = self._scrubber.finish()  # even if nothing was left: an earlier one may be pending
        return erasure


def _as_list(given: object) -> list[Any]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping) else [given]
    if not items:
        raise InputError("The list is empty, so there is nothing to erase.")
    return items
