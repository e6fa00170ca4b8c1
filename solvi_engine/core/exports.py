"""Lets a module offer names without importing them until they are used (PEP 562)."""

from collections.abc import Callable
from functools import cache
from typing import Any


def load_on_use(module: dict[str, Any]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` for a module's globals. The imports in its `.pyi` file list the names."""

    @cache
    def homes() -> dict[str, str]:
        import ast

        lines = ast.parse(module["__loader__"].get_data(f"{module['__file__']}i")).body
        return {a.name: str(line.module) for line in lines if isinstance(line, ast.ImportFrom) for a in line.names}

    def load(name: str) -> Any:
        if name == "__all__":
            return sorted(homes())
        if name not in homes():
            raise AttributeError(f"module {module['__name__']!r} has no attribute {name!r}")
        module[name] = getattr(__import__(homes()[name], fromlist=[name]), name)
        return module[name]

    return load, lambda: sorted(homes())
