"""Every error that the engine raises on purpose.

SolviError
├── DefinitionError     a catalog, question or condition table that cannot work
├── InputError          a case or an argument that cannot be used
│   ├── UnreadableValue one value is not the number or date that it should be
│   └── TableError      a file that cannot be read or written
│       └── OptionNeeded  it may be read with an option
├── BuildError          examples from which no system can be built
├── EncoderError        the sentence encoder cannot be loaded
├── BackendError        a slow path or a model back end gave no usable answer
├── Forbidden           the person or the token may not do this
├── NotConformant       a replacement part fails its check (in solvi_engine.testing)
├── NotFound            no such system or record
├── Conflict            someone else changed the same thing first
│   └── ReviewConflict  someone else holds the item, or it is already settled
└── StorageError        the workspace cannot be opened, read or written
"""


class SolviError(Exception):
    """The base class of the engine's errors. The message names the cause in words that a user can act on."""


class DefinitionError(SolviError):
    """A catalog, question, condition table or back end is defined in a way that cannot work."""


class InputError(SolviError):
    """A case or an argument cannot be used."""


class UnreadableValue(InputError):
    """One value cannot be read as the number or date that its column or annotation calls for."""


class ModelErased(InputError):
    """A version's model was erased, so it cannot answer, go live or replay."""


class TableError(InputError):
    """A file cannot be read or written as a table."""


class OptionNeeded(TableError):
    """A file cannot be read as it is, but an option may mend that. `problem` is the message without that advice."""

    def __init__(self, problem: str, advice: str) -> None:
        super().__init__(problem, advice)
        self.problem = problem

    def __str__(self) -> str:
        return " ".join(self.args)


class BuildError(SolviError):
    """No system can be built or relearned from these examples."""


class EncoderError(SolviError):
    """The sentence encoder cannot be loaded, or is not the one that the model was built with."""


class BackendError(SolviError):
    """A slow path or a model back end gave no usable answer."""


class Forbidden(SolviError):
    """The person's role or the token's scopes do not allow this action."""


class NotFound(SolviError):
    """The workspace has no such system, version or record."""


class Conflict(SolviError):
    """Someone else changed the same thing first, so nothing was saved."""


class ReviewConflict(Conflict):
    """Another reviewer holds the queue item, or it has already been settled in another way."""


class OutdatedCase(ReviewConflict):
    """A fact that the case looked up has changed since the reviewer got it. Claim it again."""


class StorageError(SolviError):
    """The workspace cannot be opened, read or written."""
