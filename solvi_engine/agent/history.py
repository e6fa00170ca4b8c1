"""What the agent remembers within one episode. It follows from the episode's step records alone."""

from collections import Counter

from solvi_engine.agent.records import Features, Sight, StepBody

Situation = frozenset[tuple[str, str]]


def situation_of(features: Features) -> Situation:
    return frozenset(features.items())


class EpisodeHistory:
    def __init__(self) -> None:
        self.length = 0
        self.spent = 0.0  # of the risk budget
        self.reached: tuple[str, ...] = ()
        self.sights: dict[str, Sight] = {}  # the latest of each place
        self.fresh: set[str] = set()  # places seen since the agent last changed anything
        self.failed: set[tuple[str, str, Situation]] = set()  # the failure memory: refusals since then
        self.worked: set[tuple[str, str]] = set()
        # Since the last goal:
        self.tried: Counter[tuple[str, str, Situation]] = Counter()
        self.repeats: Counter[str] = Counter()
        self.visited: set[str] = set()
        self._last: StepBody | None = None

    def see(self, sight: Sight) -> None:
        last = self._last
        acted = last is not None and last.accepted and last.sight.place == sight.place
        if last and acted:
            self.repeats[last.choice.action] += 1
        if sight.reached != self.reached or (last and acted and last.after != last.sight.state):
            self.fresh.clear()
            self.failed.clear()
        if sight.reached != self.reached:
            self.tried.clear()
            self.repeats.clear()
            self.visited.clear()
        self.reached, self.sights[sight.place] = sight.reached, sight
        self.fresh.add(sight.place)
        self.visited.add(sight.place)

    def add(self, step: StepBody) -> None:
        attempt = (step.sight.place, step.choice.action, situation_of(step.sight.features))
        self.tried[attempt] += 1
        if step.accepted:
            self.worked.add(attempt[:2])
        else:
            self.failed.add(attempt)
        self.spent += step.choice.risk or 0.0
        self.length += 1
        self._last = step
