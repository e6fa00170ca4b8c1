"""The registry of heads. A version stores only a head's name, so opening a workspace never runs stored code."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from solvi_engine.errors import DefinitionError
from solvi_engine.heads.fit import fit_head
from solvi_engine.heads.head import Head, load_head


class HeadKind(NamedTuple):
    fit: Callable[..., Head]
    load: Callable[[bytes], Head]


_kinds: dict[str, HeadKind] = {}


def register_head(name: str, fit: Callable[..., Head], load: Callable[[bytes], Head]) -> None:
    """Let `build(head=name)` use your own head. Call it in every process that builds or opens such a system.

    Args:
        name: The name that `build` takes and that a version stores.
        fit: A function with the parameters of `fit_head`. It returns an object with the interface of `Head`.
        load: A function that restores the head from the bytes of its `dump`.
    """
    _kinds[name] = HeadKind(fit, load)


def kind_of(head: bool | str, encoder: str = "auto") -> HeadKind:
    """The functions that fit and load a head.

    Args:
        head: A registered name. True and False both mean the built-in head.
        encoder: The sentence encoder that the built-in head is fitted with.
    """
    if not isinstance(head, str) and head in (True, False):
        return HeadKind(partial(fit_head, encoder=encoder), load_head)
    if head not in _kinds:
        raise DefinitionError(f"No head is registered as “{head}”. Call solvi_engine.heads.register_head first.")
    return _kinds[head]
