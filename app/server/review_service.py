"""What a reviewer can do in the queue. The Review page's routes and the public API both go through this."""

from dataclasses import replace
from typing import Any

import solvi_engine as sv
from solvi_engine.public import Claim, Item, Who

# A decision's id, the name of one of its questions, and if it is known, `Item.seen`.
Key = tuple[str, str, int | None]


class ReviewService:
    """The queue as one caller sees it, working under the name `reviewer`."""

    def __init__(self, workspace: sv.Workspace, who: Who, reviewer: str) -> None:
        self._reviews, self._reviewer = workspace.reviews, reviewer
        self._versions = workspace.versions
        self._lead = "admin" in who.scopes  # A lead also settles the cases on which reviewers disagree.

    def claim(self, filter: sv.Filter, limit: int) -> list[Claim]:
        return (
            self._reviews.claim(self._reviewer, limit, filter=self._current(filter), lead=self._lead) if limit else []
        )

    def renew(self, keys: list[Key]) -> list[Claim]:
        """Hold these items for longer. Returns those that the reviewer still holds."""
        return self._reviews.renew(self._items(keys), lead=self._lead) if keys else []

    def release(self, keys: list[Key]) -> None:
        self._reviews.release(self._reviewer, self._items(keys))

    def reset(self) -> None:
        """Let the reviewer claim again what they skipped, or hold in another tab."""
        self._reviews.unskip(self._reviewer)
        self._reviews.release(self._reviewer)

    def backlog(self, filter: sv.Filter) -> object:
        return self._reviews.backlog(self._current(filter), self._reviewer, self._lead)

    def answer(self, key: Key, answer: Any, **options: Any) -> str:
        """Returns the id of the review. `options` are those of `Reviews.answer`."""
        return self._reviews.answer(self._item(key), answer, lead=self._lead, **options)

    def skip(self, key: Key, note: str | None) -> None:
        self._reviews.skip(self._item(key), note=note)

    def undo(self, key: Key) -> None:
        """Withdraw the reviewer's answer, if there is one, and hold the item for them again."""
        self._reviews.take_back(self._item(key), lead=self._lead)

    def _current(self, filter: sv.Filter) -> sv.Filter:
        """A desk that has been open since before its system was renamed goes on getting that system's cases."""
        return replace(filter, system=self._versions.current_name(filter.system)) if filter.system else filter

    def _items(self, keys: list[Key]) -> list[Item]:
        return list(map(self._item, keys))

    def _item(self, key: Key) -> Item:
        return Item(key[0], key[1], self._reviewer, seen=key[2])
