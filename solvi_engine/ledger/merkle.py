"""The Merkle tree of RFC 9162, section 2.1. A record's hash is its leaf's hash."""

from collections.abc import Sequence
from hashlib import sha256


def root_of(nodes: Sequence[bytes]) -> bytes:
    """Pairing level by level and carrying an odd node up gives the same tree as the RFC's recursion."""
    while len(nodes) > 1:
        nodes = _level_above(nodes)
    return nodes[0] if nodes else sha256().digest()


def path_of(nodes: Sequence[bytes], index: int) -> list[bytes]:
    """The inclusion proof of one node, from the bottom up."""
    path = []
    while len(nodes) > 1:
        if index ^ 1 < len(nodes):
            path.append(nodes[index ^ 1])
        nodes, index = _level_above(nodes), index // 2
    return path


def root_by_path(leaf: bytes, index: int, size: int, path: Sequence[bytes]) -> bytes | None:
    """The root that an inclusion proof leads to, or None if it is no proof for this place in a tree of this size."""
    if not 0 <= index < size:
        return None
    siblings = list(reversed(path))
    while size > 1:
        if index ^ 1 < size:
            if not siblings:
                return None
            (leaf,) = _level_above([siblings.pop(), leaf] if index % 2 else [leaf, siblings.pop()])
        index, size = index // 2, (size + 1) // 2
    return None if siblings else leaf


def _level_above(nodes: Sequence[bytes]) -> list[bytes]:
    above = [sha256(b"\1" + left + right).digest() for left, right in zip(nodes[::2], nodes[1::2], strict=False)]
    return [*above, nodes[-1]] if len(nodes) % 2 else above
