"""Every kind of record, with what the rest of the engine must know about it. The names are stored, and never change."""

from enum import Flag, auto


class Trait(Flag):
    NONE = 0
    STRUCTURAL = auto()  # other records depend on it, so an erasure leaves a redacted copy in its place
    BULKY = auto()  # search leaves it out unless the kind is asked for
    REPLAYED = auto()  # replay reads it
    CHANGES_LABELS = auto()  # it may change what counts as the true answer of a stored decision
    CHANGES_REVIEWS = auto()  # it may change which review of a stored decision stands
    AMENDS = auto()  # it builds on the earlier ones about its `decision`, so views take them all in again if one goes
    QUOTED = auto()  # views hold its texts, so they are rebuilt if it is redacted
    CHANGES_MANY = auto()  # it is not linked to the decisions whose labels it changes, so all must be read again


_REVIEWING = Trait.CHANGES_LABELS | Trait.CHANGES_REVIEWS

RECORD_KINDS = {
    # ledger and audit
    "ledger": Trait.STRUCTURAL,
    "key": Trait.STRUCTURAL,
    "redaction": Trait.BULKY,  # its body is that of another record, whose reader gets it in place of the original
    "erasure": Trait.STRUCTURAL | _REVIEWING | Trait.CHANGES_MANY,
    # systems and their decisions
    "version": Trait.STRUCTURAL,
    "model": Trait.BULKY,
    "examples": Trait.BULKY,
    "live": Trait.STRUCTURAL,
    "archive": Trait.STRUCTURAL,
    "name": Trait.STRUCTURAL | Trait.CHANGES_MANY,  # Another system may take the old name.
    "decision": Trait.REPLAYED,
    "original": Trait.BULKY,
    "withdrawal": Trait.STRUCTURAL | _REVIEWING | Trait.CHANGES_MANY,
    "outage": Trait.STRUCTURAL,
    "batch": Trait.STRUCTURAL | Trait.REPLAYED,
    "monitor": Trait.STRUCTURAL | Trait.REPLAYED,
    "lesson": Trait.STRUCTURAL,
    "spending": Trait.STRUCTURAL,
    # review and team
    "review": _REVIEWING | Trait.AMENDS,
    "undo": _REVIEWING | Trait.AMENDS,
    "reopen": _REVIEWING | Trait.AMENDS,
    "requeue": Trait.STRUCTURAL | Trait.QUOTED | _REVIEWING | Trait.CHANGES_MANY,
    "outcome": Trait.CHANGES_LABELS | Trait.AMENDS,
    "rename": Trait.STRUCTURAL | Trait.QUOTED | Trait.CHANGES_LABELS | Trait.CHANGES_MANY,
    "sample": Trait.STRUCTURAL,
    "assignment": Trait.STRUCTURAL | Trait.QUOTED,
    "doubt": Trait.NONE,
    "note": Trait.NONE,
    "policy": Trait.NONE,
    "order": Trait.STRUCTURAL | Trait.QUOTED,
    "costs": Trait.STRUCTURAL | Trait.QUOTED,
    "access": Trait.NONE,
    # labelling
    "labelling": Trait.STRUCTURAL,
    "row": Trait.NONE,
    "ask": Trait.NONE,
    "round": Trait.STRUCTURAL,
    "draft": Trait.STRUCTURAL,
    "first_pass": Trait.STRUCTURAL,
    "certificate": Trait.STRUCTURAL | Trait.REPLAYED,
    "job_change": Trait.STRUCTURAL,
    # a written policy
    "edition": Trait.STRUCTURAL,
    "rule": Trait.STRUCTURAL,
    "drafting": Trait.STRUCTURAL,
    "ruling": Trait.STRUCTURAL,
    "settlement": Trait.STRUCTURAL,
    # knowledge
    "fact": Trait.NONE,
    "import": Trait.STRUCTURAL,
    "retraction": Trait.STRUCTURAL,
    "reason": Trait.NONE,
    "proposal": Trait.NONE,
    # guard
    "call": Trait.REPLAYED,
    "attempt": Trait.STRUCTURAL,
    "message": Trait.NONE,
    "result": Trait.NONE,
    "rulebook": Trait.NONE,
    "hook": Trait.NONE,  # not replayed: it depends on the files of that moment, and keeps only an outline
    # layer, agent and specialist
    "evaluation": Trait.REPLAYED,
    "judgement": Trait.AMENDS,
    "scores": Trait.NONE,
    "step": Trait.REPLAYED,
    "run": Trait.REPLAYED,
}


def kinds_with(trait: Trait) -> tuple[str, ...]:
    return tuple(kind for kind, traits in RECORD_KINDS.items() if trait in traits)


STRUCTURAL_KINDS, BULKY_KINDS = kinds_with(Trait.STRUCTURAL), kinds_with(Trait.BULKY)
