"""Every kind of record, with what the rest of the engine must know about it. The names are stored, and never change."""

from enum import Flag, auto


class Trait(Flag):
    NONE = 0
    NEVER_ERASED = auto()  # other records depend on it
    BULKY = auto()  # search leaves it out unless the kind is asked for
    REPLAYED = auto()  # replay reads it
    CHANGES_LABELS = auto()  # it may change what counts as the true answer of a stored decision
    CHANGES_REVIEWS = auto()  # it may change which review of a stored decision stands
    CHANGES_MANY = auto()  # it is not linked to the decisions whose labels it changes, so all must be read again


_REVIEWING = Trait.CHANGES_LABELS | Trait.CHANGES_REVIEWS

RECORD_KINDS = {
    # ledger and audit
    "ledger": Trait.NEVER_ERASED,
    "key": Trait.NEVER_ERASED,
    "erasure": Trait.NEVER_ERASED | _REVIEWING | Trait.CHANGES_MANY,
    # systems and their decisions
    "version": Trait.NEVER_ERASED,
    "model": Trait.NEVER_ERASED | Trait.BULKY,
    "examples": Trait.BULKY,
    "live": Trait.NEVER_ERASED,
    "archive": Trait.NEVER_ERASED,
    "name": Trait.NEVER_ERASED,
    "decision": Trait.REPLAYED,
    "withdrawal": Trait.NEVER_ERASED | _REVIEWING | Trait.CHANGES_MANY,
    "outage": Trait.NEVER_ERASED,
    "batch": Trait.NEVER_ERASED | Trait.REPLAYED,
    "monitor": Trait.NEVER_ERASED | Trait.REPLAYED,
    "spending": Trait.NEVER_ERASED,
    # review and team
    "review": _REVIEWING,
    "undo": _REVIEWING,
    "reopen": _REVIEWING,
    "requeue": Trait.NEVER_ERASED | _REVIEWING | Trait.CHANGES_MANY,
    "outcome": Trait.CHANGES_LABELS,
    "rename": Trait.NEVER_ERASED | Trait.CHANGES_LABELS | Trait.CHANGES_MANY,
    "sample": Trait.NEVER_ERASED,
    "assignment": Trait.NEVER_ERASED,
    "note": Trait.NONE,
    "policy": Trait.NONE,
    "access": Trait.NONE,
    # knowledge
    "fact": Trait.NONE,
    "import": Trait.NEVER_ERASED,
    "retraction": Trait.NEVER_ERASED,
    "reason": Trait.NONE,
    "proposal": Trait.NONE,
    # guard
    "call": Trait.REPLAYED,
    "attempt": Trait.NEVER_ERASED,
    "message": Trait.NONE,
    "result": Trait.NONE,
    "rulebook": Trait.NONE,
    # layer, agent and specialist
    "evaluation": Trait.REPLAYED,
    "judgement": Trait.NONE,
    "step": Trait.REPLAYED,
    "run": Trait.REPLAYED,
}


def kinds_with(trait: Trait) -> tuple[str, ...]:
    return tuple(kind for kind, traits in RECORD_KINDS.items() if trait in traits)


STRUCTURAL_KINDS, BULKY_KINDS = kinds_with(Trait.NEVER_ERASED), kinds_with(Trait.BULKY)
