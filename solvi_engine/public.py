"""What the workbench's commands, server and pages use of the engine, beyond the names in `solvi_engine` itself.

`public.pyi` lists the names. Each loads its module on first use, so that a command pays only for what it needs.
"""

import ast
from pathlib import Path
from typing import Any

_HOMES = {
    alias.name: str(line.module)
    for line in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(line, ast.ImportFrom)
    for alias in line.names
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}; public.pyi lists what it has")
    value = globals()[name] = getattr(__import__(_HOMES[name], fromlist=[name]), name)
    return value
