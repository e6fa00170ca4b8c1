"""Regular expressions compiled on first use. A large one takes milliseconds, which each command would pay."""

import re
from typing import Any, cast


class _Waiting:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = member = getattr(re.compile(self.pattern, self._flags), name)
        return member


def on_use(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """As `re.compile`. Call the result's own methods: the functions of `re` do not take it."""
    return cast(re.Pattern[str], _Waiting(pattern, flags))
