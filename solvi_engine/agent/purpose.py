"""The part of Knowledge that is code: goals, gates and the action model."""

from typing import Any


class Purpose:
    def __init__(self, vocabulary: Any = None, actions: Any = None) -> None:
        self.vocabulary, self.actions = vocabulary, actions
