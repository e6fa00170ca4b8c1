"""Parses Bash with tree-sitter, whose grammar is made for editors: it groups loosely, and passes over some text.

So chains of commands are grouped again as Bash does, and a tree that does not account for its text is refused.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from solvi_engine.hook.actions import UnreadableCommand

MOST_CHARACTERS = 200_000

_BASH = Language(tree_sitter_bash.language())
_ESCAPED = re.compile(r"\\.", re.DOTALL)
_OPERATORS = ("&&", "||", "|", "|&")
_CHAINS = ("list", "pipeline", "negated_command", "redirected_statement")
REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")


class Stage(NamedTuple):
    """One command of a pipeline."""

    node: Node | None  # None: only redirections
    redirects: list[Node]


class Pipeline(NamedTuple):
    after: str  # "&&", "||", or "" for the first of a chain
    stages: list[Stage]
    negated: bool = False


def parse(script: str) -> Node:
    if len(script) > MOST_CHARACTERS:
        raise UnreadableCommand(f"it has over {MOST_CHARACTERS:,} characters")
    root = Parser(_BASH).parse(f"{script}\n".encode(errors="replace")).root_node
    if root.has_error or "\0" in script or any(map(_is_misread, descendants(root))):
        raise UnreadableCommand("it cannot be parsed as Bash")
    return root


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def between(parent: Node, start: int, end: int) -> str:
    """The text between two places within a node."""
    return (parent.text or b"")[start - parent.start_byte : end - parent.start_byte].decode(errors="replace")


def descendants(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += node.children


def refuse_hidden_commands(literal: str) -> None:
    """For text that the parser took for plain, and in which Bash would substitute."""
    if re.search(r"`|\$\(", _ESCAPED.sub("", literal)):
        raise UnreadableCommand("it has a substitution in a place where the parser does not follow it")


def pipelines(node: Node) -> list[Pipeline]:
    """A statement as its chain of pipelines."""
    chain = [Pipeline("", [])]
    for part in _in_order(node):
        stages = chain[-1].stages
        if part.type in ("&&", "||"):
            chain.append(Pipeline(part.type, []))
        elif part.type == "!":
            chain[-1] = chain[-1]._replace(negated=True)
        elif part.type in REDIRECTS:
            stages += [] if stages else [Stage(None, [])]
            stages[-1].redirects.append(part)
        elif part.is_named and part.type != "comment":
            stages.append(Stage(part, []))
    return chain


def _in_order(node: Node) -> Iterator[Node]:
    if node.type in _CHAINS:
        for child in node.children:
            yield from _in_order(child)
        return
    yield node
    if node.type == "heredoc_redirect":  # The rest of its line is filed under it.
        for place, child in enumerate(node.children):
            if child.type in (*_OPERATORS, *_CHAINS, *REDIRECTS) or node.field_name_for_child(place) == "right":
                yield from _in_order(child)


def words_in(nodes: list[Node], root: Node) -> list[list[Node]]:
    """Nodes with nothing between them, or only a continued line, are one word."""
    words = [nodes[:1]] if nodes else []
    for before, node in pairwise(nodes):
        if between(root, before.end_byte, node.start_byte).replace("\\\n", ""):
            words.append([])
        words[-1].append(node)
    return words


def _is_misread(node: Node) -> bool:
    if node.type == "word" and node.parent and node.parent.type != "expansion":
        return "\n" in _ESCAPED.sub("", text_of(node))  # It has swallowed the start of the next command.
    return node.type == "``"  # the end of one substitution and the start of the next
