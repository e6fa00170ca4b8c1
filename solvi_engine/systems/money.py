"""A system's costs, and what follows from them. The arithmetic needs numpy, so it is loaded on first use."""

from datetime import date
from typing import TYPE_CHECKING

from solvi_engine.core.wording import checked_text
from solvi_engine.errors import Conflict, InputError
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.versions import require_standing
from solvi_engine.review.costs import Costs, CostsBody, fitted_to
from solvi_engine.review.stakes import costs_of
from solvi_engine.review.workload import answers_a_day
from solvi_engine.systems.system import Storage

if TYPE_CHECKING:
    from solvi_engine.systems.value import Value
    from solvi_engine.training.recommending import Recommendation


class Money:
    """What systems' mistakes and reviews cost, and what the systems are worth. A workspace has one as `money`."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def costs(self, name: str) -> Costs | None:
        """The costs of the system `name`, or None if it has none."""
        self._storage.versions.find(name)
        return self._storage.ledger.query(costs_of, name)

    def set_costs(
        self, name: str, costs: Costs | None, *, by: str | None = None, instead_of: Costs | bool | None = False
    ) -> Costs | None:
        """Store a system's costs, and return them. They outlast its versions, and change no promise.

        Args:
            name: The system's name.
            costs: All of its costs; None removes them.
            by: Who does it, for the ledger.
            instead_of: The costs that the change's author saw. It is a Conflict if others have been stored since.
        """
        storage, live = self._storage, self._storage.versions.active(name)
        if not (body := storage.versions.body(live.id)).built:
            raise InputError(f"“{name}” answers by rules. Nothing measures its mistakes, so they cannot be priced.")
        if costs is not None:
            costs = fitted_to(costs, storage.reviews.options(live.id, body.questions[0].name))
        with storage.ledger.database.write() as connection:
            require_standing(connection, live.id, name)
            if instead_of is not False and costs_of(connection, name) not in (instead_of, costs):
                raise Conflict(f"Someone changed the costs of “{name}” since you looked, so nothing was saved.")
            store_costs(connection, storage, name, costs, by)
        return costs

    def cases_a_day(self, name: str) -> float | None:
        """As the costs of the system `name` say, or else its last four weeks. Each question counts as a case."""
        costs, live = self.costs(name), self._storage.versions.find(name)
        if costs and costs.cases_a_day:
            return costs.cases_a_day * len(self._storage.versions.body(live.id).questions)
        return self._storage.ledger.query(answers_a_day, name)

    def recommend(self, name: str) -> "Recommendation":
        """The promise with the best net value that the team can staff, for the live model of the system `name`.

        Nothing changes. To make it the promise, pass its `terms` to `prepare` or `revise`.
        """
        from solvi_engine.systems.pricing import recommendation_for

        storage, live = self._storage, self._storage.versions.find(name)
        if not (costs := self.costs(name)):
            raise InputError(f"“{name}” has no costs yet, so no promise can be recommended.")
        basis, key = (live.id, costs, self.cases_a_day(name), storage.latest_erasure()), (Money, name)
        if (known := storage.ledger.caches.get(key)) is None or known[0] != basis:
            known = storage.ledger.caches[key] = basis, recommendation_for(storage, live, costs, basis[2])
        found: Recommendation = known[1]
        return found

    def value(self, name: str, start: str | date | None = None, end: str | date | None = None) -> "Value | None":
        """What a system's decisions have saved, with its estimated mistakes priced in. None while it has no costs.

        Args:
            name: The system's name.
            start: Only decisions from this date or time on. One without a zone is in UTC.
            end: Only decisions before this date or time.
        """
        from solvi_engine.systems.value import value_of

        costs = self.costs(name)
        return value_of(self._storage, name, costs, start, end) if costs else None


def store_costs(connection: Connection, storage: Storage, name: str, costs: Costs | None, by: str | None) -> None:
    """Storing the same again changes nothing."""
    if costs != costs_of(connection, name):
        storage.ledger.append(connection, [CostsBody(name, costs, by and checked_text(by, "Who does it (by)"))])
