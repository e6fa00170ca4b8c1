"""Results by group in plain words, for a version's report and for a period's."""

from collections.abc import Sequence

from solvi_engine.core.wording import counted, shown
from solvi_engine.promise.limits import Limit
from solvi_engine.promise.shares import Share
from solvi_engine.training.groups import GroupResult, GroupTable
from solvi_engine.training.weak_spots import DOUBT, WeakSpot, WeakSpots

MOST_ANSWERS = 5  # with more, a table shows only the most missed
MISSED = "A case is missed when it is given another answer alone than its true one."


def span(share: Share) -> str:
    """The interval, or nothing where the share is a plain count or is not known at all."""
    if share.low == share.high or (share.estimate is None and share.high - share.low == 1):
        return ""
    return f"{share.low:.1%} to {share.high:.1%}"


def with_span(share: Share | None) -> str:
    if share is None:
        return "–"
    if share.estimate is None:
        return span(share) or "not known"
    return f"{share.estimate:.1%} ({span(share)})" if span(share) else f"{share.estimate:.1%}"


def subject(limit: Limit) -> str:
    """What a limit is a share of, and what counts against it."""
    return {
        "max_error": "of the answers given alone were wrong",
        "max_risk": "of the cases were answered alone and wrong",
        "max_missed": f"of the true {shown(str(limit.answer))} cases got another answer alone",
        "max_wrong": f"of the {shown(str(limit.answer))} answers given alone were wrong",
    }[limit.kind]


def where(spot: WeakSpot) -> str:
    return " and ".join(f"{column} is {shown(group)}" for column, group in spot.where.items())


def weak_spot(spot: WeakSpot) -> str:
    rest = f"; elsewhere {spot.elsewhere.estimate:.1%}" if spot.elsewhere else ""
    return (
        f"Where {where(spot)}, {with_span(spot.share)} {subject(spot.limit)}: {spot.share.hits:,} of "
        f"{spot.share.known:,}. The {'default ' * spot.limit.by_default}limit is {spot.limit.level * 100:.6g}%{rest}."
    )


def search_in_words(spots: WeakSpots) -> str:
    if not spots.tried:
        return "No column has groups that are large enough to search."
    made = f"{counted(spots.tried, 'test')} of groups, by one column and by two"
    if spots.found:
        return f"The search made {made}. The chance that it names any group wrongly is at most {DOUBT:.0%}."
    return (
        f"No group is clearly over a limit, in {made}. "
        f"With {counted(spots.examples, 'example')}, a small group or a small excess can go unseen."
    )


def remedy(spots: WeakSpots, on_page: bool = False) -> str:
    spot = next((each for each in spots.found if each.segment), spots.found[0])
    option = "segments=" + f'["{spot.segment}"]' * (spot.segment is not None)
    how = (
        "on Report → Settings → Change the promise, in “Keep the promise for each value of”"
        if on_page
        else f"({option})"
    )
    if spot.segment is None:
        return f"To hold the promise within such a group, add a column that names it, and make that a segment {how}."
    return (
        f"To keep the promise for each value of {shown(spot.segment)}, make that column a segment {how}. "
        "Fewer cases may then be answered alone."
    )


def weak_spot_lines(spots: WeakSpots) -> list[str]:
    if not spots.found:
        return [search_in_words(spots)] * bool(spots.tried)
    return [*map(weak_spot, spots.found), search_in_words(spots), remedy(spots)]


def answers_shown(overall: GroupResult) -> list[str]:
    """The answers whose misses get a column each."""
    return list(overall.missed) if len(overall.missed) <= MOST_ANSWERS else []


def most_missed(group: GroupResult) -> tuple[str, Share] | None:
    """By the low end of its interval, so that one unlucky case does not lead."""
    missed = [each for each in group.missed.items() if each[1].hits]
    return max(missed, key=lambda each: each[1].low, default=None)


def scales(groups: Sequence[GroupResult]) -> dict[str | None, float]:
    """Where to end a drawing of each answer's misses, and of the error (None). A few wide intervals run off it."""
    shares = {None: [each.error for each in groups]} | {
        answer: [each.missed.get(answer) for each in groups] for answer in answers_shown(groups[-1])
    }
    ends: dict[str | None, float] = {}
    for key, column in shares.items():
        highs = sorted(share.high for share in column if share) or [1.0]
        _, worst = max(((share.low, share.high) for share in column if share and share.low), default=(0, 0))
        ends[key] = max(min(highs[-1], 2.5 * highs[len(highs) // 2]), worst, 0.01)
    return ends


def group_line(group: GroupResult, answers: Sequence[str]) -> str:
    missed = [(answer, group.missed.get(answer)) for answer in answers] or list(filter(None, [most_missed(group)]))
    parts = [counted(group.cases, "case"), f"alone {with_span(group.alone)}", f"wrong {with_span(group.error)}"]
    parts += [f"{shown(answer)} missed {with_span(share)}" for answer, share in missed]
    return f"{group.name}: {'; '.join(parts)}"


def table_title(table: GroupTable) -> str:
    return f"By {table.column}{'' if table.read else ', which no model reads'}"


def table_lines(table: GroupTable) -> list[str]:
    return [group_line(group, answers_shown(table.overall)) for group in (*table.groups, table.overall)]
