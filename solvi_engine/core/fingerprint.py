"""A short hash of what a function does, so that replay can say whether the code changed."""

import ast
import hashlib
import inspect
import textwrap
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from decimal import Decimal
from types import CodeType, FunctionType
from typing import Any


def code_fingerprint(function: Callable[..., Any]) -> str:
    """Covers the body, the constants it reads and the helpers of its own module. Comments and layout do not count."""
    return hashlib.sha256("\n".join(_parts(inspect.unwrap(function), set())).encode()).hexdigest()[:16]


def _parts(function: object, seen: set[object]) -> Iterator[str]:
    function = getattr(function, "__func__", function)
    if not isinstance(function, FunctionType):
        yield getattr(function, "__qualname__", type(function).__qualname__)
        return
    seen.add(function)
    yield _source(function)
    yield _constant(function.__defaults__) or ""
    outside = {name: function.__globals__.get(name) for code in _nested(function.__code__) for name in code.co_names}
    outside |= inspect.getclosurevars(function).nonlocals
    for name, value in sorted(outside.items()):
        if isinstance(value, FunctionType):
            if value.__module__ == function.__module__ and value not in seen:
                yield from _parts(value, seen)
        elif (constant := _constant(value)) is not None:
            yield f"{name}={constant}"


def _source(function: FunctionType) -> str:
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError, IndexError):
        definition = None
    if not isinstance(definition, ast.FunctionDef) or definition.name != function.__name__:
        # Typed at a prompt, or a lambda: only the byte code is known.
        return repr([(c.co_code, c.co_names, [*map(_constant, c.co_consts)]) for c in _nested(function.__code__)])
    body = definition.body[1:] if ast.get_docstring(definition) else definition.body
    return "\n".join(ast.unparse(node) for node in [definition.args, *body])


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _constant(value: object) -> str | None:
    """Immutable values only: a list or a dict may change while the program runs."""
    if isinstance(value, str | bytes | int | float | Decimal | date | timedelta):
        return repr(value)
    if isinstance(value, tuple | frozenset):
        items = [_constant(item) or "?" for item in value]
        return repr(items if isinstance(value, tuple) else sorted(items))
    return None
