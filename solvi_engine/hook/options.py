"""Splits a program's arguments into options and operands, as getopt does, without knowing all of its options."""

from collections.abc import Sequence

from solvi_engine.hook.actions import NOTHING, ShellText


class CommandLine:
    """`valued` names the options that take a value. With `leading`, options end at the first operand."""

    def __init__(self, words: Sequence[ShellText], valued: str = "", *, leading: bool = False) -> None:
        self.options: list[tuple[str, ShellText]] = []
        self.operands: list[ShellText] = []
        takes_value, rest = valued.split(), iter(words)
        for word in rest:
            if word.text == "--":
                self.operands += rest
            elif word.text.startswith("--"):
                name, equals, value = word.text.partition("=")
                follows = name in takes_value and not equals
                self.options.append((name, next(rest, NOTHING) if follows else word.saying(value)))
            elif word.text.startswith("-") and word.text != "-":
                for end, letter in enumerate(word.text[1:], 2):
                    if f"-{letter}" in takes_value:
                        value = word.text[end:]
                        self.options.append((f"-{letter}", word.saying(value) if value else next(rest, NOTHING)))
                        break
                    self.options.append((f"-{letter}", NOTHING))
            else:
                self.operands += [word, *rest] if leading else [word]

    def values(self, names: str) -> list[ShellText]:
        """One for each use of any of these options."""
        return [value for name, value in self.options if name in names.split()]

    def has(self, names: str) -> bool:
        return bool(self.values(names))
