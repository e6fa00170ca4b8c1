"""Every error that the engine raises on purpose.

SolviError
├── DefinitionError     a catalog, question or condition table that cannot work
├── InputError          a case or an argument that cannot be used
│   ├── UnreadableValue one value is not the number or date that it should be
│   └── TableError      a file that cannot be read or written
├── BuildError          examples from which no system can be built
├── EncoderError        the sentence encoder cannot be had
├── BackendError        a slow path or a model back end gave no usable answer
├── Forbidden           the person or the token may not do this
├── NotConformant       a replacement part fails its check (in solvi_engine.testing)
├── NotFound            no such system or record
├── ReviewConflict      someone else holds the item, or it was already done otherwise
└── StorageError        the workspace cannot be opened, read or written
"""


class SolviError(Exception):
    """The root of the tree. The message names the cause in words that a user can act on."""


class DefinitionError(SolviError):
    pass


class InputError(SolviError):
    pass


class UnreadableValue(InputError):
    pass


class TableError(InputError):
    pass


class BuildError(SolviError):
    pass


class EncoderError(SolviError):
    pass


class BackendError(SolviError):
    pass


class Forbidden(SolviError):
    pass


class NotFound(SolviError):
    pass


class ReviewConflict(SolviError):
    pass


class StorageError(SolviError):
    pass
