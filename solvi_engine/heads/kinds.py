"""Kinds of head by name. A version stores the name alone, so that opening a workspace never runs stored code."""

from collections.abc import Callable
from typing import NamedTuple

from solvi_engine.errors import DefinitionError
from solvi_engine.heads.fit import fit_head
from solvi_engine.heads.head import Head, load_head


class HeadKind(NamedTuple):
    fit: Callable[..., Head]
    load: Callable[[bytes], Head]


_kinds: dict[bool | str, HeadKind] = dict.fromkeys((True, False), HeadKind(fit_head, load_head))


def register_head(name: str, fit: Callable[..., Head], load: Callable[[bytes], Head]) -> None:
    """Let `build(head=name)` use your own head, in this process."""
    _kinds[name] = HeadKind(fit, load)


def kind_of(head: bool | str) -> HeadKind:
    if head not in _kinds:
        raise DefinitionError(f"No head is registered as “{head}”. Call solvi_engine.heads.register_head first.")
    return _kinds[head]
