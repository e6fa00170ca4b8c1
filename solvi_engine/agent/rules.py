"""The built-in action model: what each action needs, worked out from the cases in which it worked or was refused.

It assumes that an action needs a conjunction of conditions, one a word of the vocabulary, and says only what follows
from that. Where the cases show that the vocabulary does not explain an action, it judges each place on its own.
"""

from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import Any

import msgspec

from solvi_engine.agent.environment import Outcome, name_of
from solvi_engine.agent.goals import Vocabulary
from solvi_engine.agent.records import Features
from solvi_engine.agent.risk import UNKNOWN, Prediction


class Case(msgspec.Struct, omit_defaults=True):
    worked: bool
    at: str
    when: Features = {}
    then: Features = {}  # what it changed
    moved: bool = False
    harm: bool = False  # the refusal ended the episode


class Evidence:
    """Some cases of one action."""

    def __init__(self, cases: Iterable[Case]) -> None:
        self.cases = list(cases)
        self.successes = [case for case in self.cases if case.worked]
        self.good: dict[str, set[str]] = {}
        for case in self.successes:
            for word, value in case.when.items():
                self.good.setdefault(word, set()).add(value)
        # For each refusal, the values that no success had: one of them is to blame.
        self.suspects = [self._untested(case.when) for case in self.cases if not case.worked]
        self.proved = {word for values in self.suspects if len(values) == 1 for word in values}
        self.is_general = bool(self.good) and all(self.suspects) and not any(case.moved for case in self.successes)
        self.harm = any(case.harm for case in self.cases)
        self._judged: dict[tuple[tuple[str, str], ...], Prediction] = {}

    def judge(self, features: Features) -> Prediction:
        if (key := tuple(features.items())) not in self._judged:  # a search asks the same many times
            self._judged[key] = self._judge(features)
        return self._judged[key]

    def _judge(self, features: Features) -> Prediction:
        if blamed := [values for values in self.suspects if values and values.items() <= features.items()]:
            why = f"It was refused with {_in_words(min(blamed, key=len))}."
            return Prediction("refuse", support=len(blamed), hard=True, why=why)
        if self.successes and all(self.suspects) and not self._untested(features):
            return Prediction("accept", 0.0, len(self.successes))
        return UNKNOWN

    def doubts(self, features: Features) -> bool:
        """Whether a refusal speaks against these values, though it may not rule them out."""
        if not self.successes:
            return features in self.suspects
        unexplained = (values for values in self.suspects if len(values) == 1 or not self.proved & values.keys())
        return any(values.items() & features.items() for values in unexplained)

    def _untested(self, features: Features) -> Features:
        return {word: value for word, value in features.items() if value not in self.good.get(word, ())}


class LearnedRules:
    """On its own it is an ActionModel. Inside an agent, its cases are items of the knowledge store."""

    def __init__(self, vocabulary: Vocabulary | None = None, key: Callable[[Any], object] = lambda state: "") -> None:
        self._vocabulary, self._key = vocabulary or {}, key
        self.cases: dict[str, list[Case]] = {}
        self._evidence: dict[str, dict[str | None, Evidence]] = {}

    def observe(self, state: Any, action: Any, outcome: Outcome) -> None:
        at, harm = name_of(self._key(state)), outcome.done and not outcome.accepted
        moved = name_of(self._key(outcome.state)) != at
        self.add(name_of(action), Case(outcome.accepted, at, self._features(state, action), moved=moved, harm=harm))

    def predict(self, state: Any, action: Any) -> Prediction:
        return self.judge(name_of(action), self._features(state, action), name_of(self._key(state)))

    def fingerprint(self) -> str:
        return sha256(msgspec.json.encode(self.cases, order="sorted")).hexdigest()[:16]

    def add(self, action: str, case: Case) -> None:
        self.cases.setdefault(action, []).append(case)
        self._evidence.pop(action, None)

    def judge(self, action: str, features: Features, at: str) -> Prediction:
        if action not in self.cases:
            return UNKNOWN
        here, everywhere = self.evidence(action, at), self.evidence(action)
        if here.harm:
            failures, tries = len(here.suspects), len(here.cases)
            why = f"It failed here in {failures} of {tries} recorded tries, and a failure ended the episode."
            return Prediction("refuse", (failures + 1) / (tries + 2), tries, why=why)
        return (everywhere if everywhere.is_general else here).judge(features)

    def effect(self, action: str, features: Features) -> Features:
        """What the action changed when it last started from these values."""
        for case in reversed(self.evidence(action).successes):
            if case.then and all(features.get(word) == case.when.get(word) for word in case.then):
                return case.then
        return {}

    def evidence(self, action: str, at: str | None = None) -> Evidence:
        known = self._evidence.setdefault(action, {})
        if at not in known:
            known[at] = Evidence(case for case in self.cases.get(action, ()) if at in (None, case.at))
        return known[at]

    def needs(self, action: str) -> dict[str, list[str]]:
        """The conditions that a refusal has proved, each with the values that are known to do."""
        evidence = self.evidence(action)
        proved = evidence.proved if evidence.is_general else ()
        return {word: sorted(good) for word, good in evidence.good.items() if word in proved}

    def describe(self, action: str) -> str:
        evidence, needs = self.evidence(action), self.needs(action)
        if not evidence.successes:
            return f"{action} has not worked yet."
        if not evidence.is_general:
            return f"{action} is judged place by place: the vocabulary does not explain it."
        suspected = {word for values in evidence.suspects for word in values} - needs.keys()
        parts = [_in_words({word: " or ".join(good) for word, good in needs.items()})] if needs else []
        if maybe := {word: " or ".join(sorted(good)) for word, good in evidence.good.items() if word in suspected}:
            parts.append(f"perhaps {_in_words(maybe)}")
        return f"{action} needs {', and '.join(parts)}." if parts else f"{action} has never been refused."

    def _features(self, state: Any, action: Any) -> Features:
        return {word: name_of(read(state, action)) for word, read in self._vocabulary.items()}


def _in_words(features: Features) -> str:
    return ", ".join(f"{word} = {value}" for word, value in sorted(features.items()))
