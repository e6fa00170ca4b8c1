"""From a period's answers, counted by what is known of them, to shares with intervals.

Nothing is assumed about the cases that nobody has answered: an interval takes them as right at one end, and as wrong
at the other. So it holds in whatever order the queue was worked, and whichever cases reviewers skipped.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple

from solvi_engine.core.forms import tags_in
from solvi_engine.promise.limits import Limit
from solvi_engine.promise.shares import Draw, Share, Total, amount_of, least_share
from solvi_engine.training.groups import GroupResult

ALONE = ("s1", "s2")
MOST_UNANSWERED = 0.2  # of the cases that people were asked about; with more, there is an interval and no estimate


class Seen(NamedTuple):
    """Answers that count alike."""

    terms: int  # which promise was in force
    route: str
    given: str | None  # None for a hand-over; "" for an answer that is not one of a list, as is `truth` then
    # "unanswered" also where no check could ever have been drawn
    check: Literal["known", "unanswered", "not drawn"]
    weight: float = 1.0  # 1 / the chance of a check; if it was not drawn, the most that this may have been
    together: int = 1  # the most answers that one draw checks
    truth: str | None = None
    wrong: bool = False
    tags: bool = False  # `given` and `truth` are sets of them

    @property
    def answers(self) -> frozenset[str]:
        """Those that it was given or truly has."""
        return self._named(self.given) | self._named(self.truth)

    def gives(self, answer: str) -> bool:
        return answer in tags_in(self.given) if self.tags else self.given == answer

    def truly(self, answer: str) -> bool:
        return answer in tags_in(self.truth) if self.tags else self.truth == answer

    def _named(self, answer: str | None) -> frozenset[str]:
        return frozenset() if not answer else tags_in(answer) if self.tags else frozenset([answer])


Tally = Mapping[Seen, int]


class Counted(NamedTuple):
    """How many of some answers are of a kind."""

    size: int  # of those answers
    fewest: Total  # if no unanswered one is
    most: Total  # if all are
    estimate: float | None
    hits: int
    known: int
    unanswered: int


def group_result(name: str, tally: Tally, answers: Iterable[str]) -> GroupResult:
    cases, alone = _size(tally, "human", *ALONE), _size(tally, *ALONE)
    shares = {answer: share for answer in answers if (share := missed(tally, answer))}
    return GroupResult(name, cases, _exactly(alone, cases), _among(mistakes(tally), alone), shares)


def measure(tally: Tally, limit: Limit) -> Share | None:
    """The share that the limit is about. None where no case could count toward it."""
    if limit.kind == "max_missed":
        return missed(tally, str(limit.answer))
    wrong = mistakes(tally, str(limit.answer) if limit.kind == "max_wrong" else None)
    return _among(wrong, _size(tally, "human", *ALONE) if limit.kind == "max_risk" else wrong.size)


def mistakes(tally: Tally, answer: str | None = None) -> Counted:
    """Among the answers given alone, or among those that were this `answer`."""
    if answer is None:
        return _count(tally, lambda each: each.route in ALONE, lambda each: each.wrong)
    return _part_of_mistakes(tally, lambda each: each.gives(answer), lambda each: each.wrong and not each.truly(answer))


def missed(tally: Tally, answer: str) -> Share | None:
    """The true cases of an answer were given another alone, were given it alone, or went to a person."""

    def is_true(each: Seen) -> bool:
        return each.truly(answer)

    lost = _part_of_mistakes(tally, lambda each: not each.gives(answer), is_true)
    handed, wrong = _count(tally, lambda each: each.route == "human", is_true), mistakes(tally, answer)

    def caught(among_handed: Total, mistaken: Total) -> Total:
        size = wrong.size
        return among_handed.plus(Total(size - mistaken.value, size - mistaken.high, size - mistaken.low))

    fewest, most = caught(handed.fewest, wrong.most), caught(handed.most, wrong.fewest)
    if not (lost.most.high or most.high):
        return None
    low, high = least_share(lost.fewest, most), 1 - least_share(fewest, lost.most) if lost.most.high else 0.0
    estimate = None
    if not lost.size:
        estimate = 0.0
    elif lost.estimate is not None and handed.estimate is not None:
        # Those left in the queue may be the unlikeliest, so they are not taken to be like the answered ones.
        total = lost.estimate + handed.hits + wrong.size - (wrong.estimate or wrong.hits)
        estimate = min(max(lost.estimate / total, low), high) if total else None
    known = lost.hits + handed.hits + wrong.known - wrong.hits
    return Share(estimate, low, high, lost.hits, known, lost.unanswered + handed.unanswered + wrong.unanswered)


def _size(tally: Tally, *routes: str) -> int:
    return sum(count for each, count in tally.items() if each.route in routes)


def _exactly(part: int, size: int) -> Share | None:
    return Share(part / size, part / size, part / size, part, size) if size else None


def _among(found: Counted, size: int) -> Share | None:
    if not size:
        return None
    estimate = None if found.estimate is None else found.estimate / size
    return Share(estimate, found.fewest.low / size, found.most.high / size, found.hits, found.known, found.unanswered)


def _part_of_mistakes(tally: Tally, belongs: Callable[[Seen], bool], is_hit: Callable[[Seen], bool]) -> Counted:
    """A mistake stands for as many unchecked answers as it does in the count of all mistakes, so the parts add up."""
    own = _count(tally, lambda each: each.route in ALONE and belongs(each), is_hit)
    if not own.estimate:
        return own
    pooled = _count(tally, lambda each: each.route in ALONE, lambda each: belongs(each) and is_hit(each)).estimate
    return own if pooled is None else own._replace(estimate=min(max(pooled, own.fewest.low), own.most.high))


def _count(tally: Tally, belongs: Callable[[Seen], bool], is_hit: Callable[[Seen], bool]) -> Counted:
    hits, others, unanswered, unchecked = parts = [list[Draw]() for _ in range(4)]
    for each, count in tally.items():
        if belongs(each):
            known = hits if is_hit(each) else others
            part = known if each.check == "known" else unanswered if each.check == "unanswered" else unchecked
            part.append(Draw(each.weight, each.together, count))
    found, cleared, waiting, unseen = (sum(draw.size for draw in part) for part in parts)
    for_hits, for_others, for_waiting, _ = (sum(draw.weight * draw.size for draw in part) for part in parts)
    fewest, most = amount_of(hits, others + unanswered, unchecked), amount_of(hits + unanswered, others, unchecked)
    estimate: float | None = None
    if not (waiting or unseen):
        estimate = found
    elif (weight := for_hits + for_others) and for_waiting <= MOST_UNANSWERED * (weight + for_waiting):
        if (unseen_weight := weight - found - cleared) > 0:
            estimate = found + (waiting + unseen) * (for_hits - found) / unseen_weight
        elif not unseen:
            estimate = found + waiting * found / weight
    estimate = estimate and min(max(estimate, fewest.low), most.high)
    return Counted(found + cleared + waiting + unseen, fewest, most, estimate, found, found + cleared, waiting)
