"""A period report in plain words. The page, the HTML file and the text all use these sentences."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from solvi_engine.core.decision import CAUSES
from solvi_engine.core.wording import counted, listed, shown
from solvi_engine.promise.limits import Limit
from solvi_engine.promise.shares import Share
from solvi_engine.reporting.estimates import ALONE
from solvi_engine.reporting.figures import LimitFinding, PeriodFigures
from solvi_engine.reporting.history import VersionInUse
from solvi_engine.systems.value import value_sentences
from solvi_engine.training import group_sentences
from solvi_engine.training.group_sentences import with_span
from solvi_engine.training.promise_words import limit_sentence
from solvi_engine.training.sensitive import sensitive_note

MOST_LINES = 40  # in one list; the data has them all
WITHIN, OVER, NOT_KNOWN = "Within, not confirmed", "Over, not confirmed", "Not known"
METHOD = (
    "Each range is a 95% interval for what really happened in this period, each on its own. Among many ranges, about "
    "one in twenty can miss.",
    "Mistakes are estimated from spot checks, each weighted by the recorded chance of its draw, and from random or "
    "complete samples of outcomes. Complaints do not enter the estimates.",
    "A case that nobody has answered counts as right at one end of a range and as wrong at the other. So the order in "
    "which the queue was worked cannot flatter a range. Where over a fifth are unanswered, no single figure is given.",
    "“Right” means “as a reviewer answered, or as an outcome says”. Answers forced by a check are outside the promise.",
    "Decisions count by when they were made, with all that is known of them today. Later reviews, withdrawals and "
    "erasures can change a report of the same period.",
)


def headline(report: PeriodFigures) -> str:
    findings = [each.finding for each in report.limits if each.share]
    if not report.volumes.cases:
        return "No case was decided in this period."
    if not findings:
        if not report.built:
            return "It answered by written rules, and carried no promise."
        return "No answer was given alone under a promise." if report.limits else "No promise was in force."
    one = len(findings) == 1
    if over := findings.count("exceeded") + sum(map(bool, report.never_alone.values())):
        return "The promise was not kept." if one else f"{counted(over, 'limit')} of the promise did not hold."
    words = {finding(each) for each in report.limits}
    if OVER in words:
        return "It measured over a limit of the promise, though the checks are too few to confirm that."
    if NOT_KNOWN in words:
        return "Too few cases have a known answer to say whether the promise was kept."
    if WITHIN in words:
        return "It measured within the promise, though the checks are too few to confirm that."
    return "The promise was kept." if one else "Every limit of the promise was kept."


def cautions(report: PeriodFigures) -> list[str]:
    """What a reader must know before relying on the figures."""
    volumes, error, lines = report.volumes, report.overall.error, []
    if report.written < report.period.end:
        lines.append("The period is not over yet.")
    if error and error.unanswered:
        lines.append(
            f"{counted(error.unanswered, 'spot check has', 'spot checks have')} no answer, which widens the ranges."
            if error.known + error.unanswered <= volumes.spot_checks + volumes.outcomes
            else f"Nobody checked {counted(error.unanswered, 'answer')} given alone, which may be right or wrong."
        )
    elif error and not error.known:
        lines.append("No answer that was given alone has been checked.")
    if error and (left := volumes.routes.get("human", 0) - volumes.answered):
        lines.append(
            f"{counted(left, 'case')} sent to a person {'has' if left == 1 else 'have'} no answer. They need not be "
            "like the answered ones, so the ranges for missed cases allow for any answer to them."
        )
    return [*lines, *filter(None, [sensitive_note(report.read, advise=False)])]


def limit_words(limit: Limit) -> str:
    return limit_sentence(limit) + " This is the default." * limit.by_default


def finding(result: LimitFinding) -> str:
    if result.finding != "undecided":
        return result.finding.capitalize()
    if not result.share or result.share.estimate is None:
        return NOT_KNOWN
    return WITHIN if result.share.estimate <= result.limit.level else OVER


def evidence(result: LimitFinding) -> str:
    under = f"version{'s' * (len(result.versions) > 1)} {runs(result.versions)}"
    if not (share := result.share):
        return f"{under.capitalize()}."
    unanswered = f"; {share.unanswered:,} unanswered" if share.unanswered else ""
    return f"{share.hits:,} found in {counted(share.known, 'case')} with a known answer, under {under}{unanswered}."


def runs(numbers: Iterable[int]) -> str:
    groups = ([n for _, n in run] for _, run in groupby(enumerate(sorted(set(numbers))), lambda at: at[1] - at[0]))
    found, ends = [f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in groups], sorted(set(numbers))
    return ", ".join(found) if len(found) <= 6 else f"{ends[0]} to {ends[-1]} ({len(ends):,} of them)"


def most_missed(report: PeriodFigures) -> list[tuple[str, Share]]:
    """Every answer, or of many, those that are most surely missed."""
    missed = list(report.overall.missed.items())
    if group_sentences.answers_shown(report.overall):
        return missed
    return sorted((each for each in missed if each[1].hits), key=lambda each: -each[1].low)[:10]


def never_alone(report: PeriodFigures) -> list[str]:
    return [
        f"{shown(answer)} always needs a person: it was given alone {counted(count, 'time')}."
        for answer, count in report.never_alone.items()
    ]


def volumes(report: PeriodFigures) -> list[str]:
    found, routes = report.volumes, report.volumes.routes
    alone, handed = sum(routes.get(route, 0) for route in ALONE), routes.get("human", 0)
    slow = routes.get("s2", 0)
    causes = listed(
        f"{CAUSES.get(cause, cause).lower()} {count:,}"
        for cause, count in sorted(found.causes.items(), key=lambda each: -each[1])
    )
    closed, answers = handed - found.answered - found.waiting, sum(routes.values())
    several = f", with {answers:,} answers" * (answers != found.cases)
    lines = {
        f"{counted(found.cases, 'case')} decided{several}.": found.cases,
        f"Answered alone: {alone:,}{f', {slow:,} of them by System 2' * bool(slow)}.": alone,
        f"Forced by a check: {routes.get('check', 0):,}.": routes.get("check"),
        f"Sent to a person: {handed:,} ({causes}). Of those, {found.answered:,} answered and {found.waiting:,} waiting"
        f"{f', and {closed:,} closed without an answer' * bool(closed)}.": handed,
        f"Spot checks drawn: {found.spot_checks:,}.": found.spot_checks,
        f"Outcomes from random or complete samples: {found.outcomes:,}.": found.outcomes,
        f"Answers given alone that a review or an outcome has overruled: {found.overruled:,}.": found.overruled,
        f"Replaced since by a later decision on the same case, and still counted: {found.replaced:,}.": found.replaced,
        f"Decided again after waiting in the queue, and counted once: {found.from_backlog:,}.": found.from_backlog,
        f"Withdrawn, and not counted: {found.withdrawn:,}.": found.withdrawn,
        f"Erased, and not counted: {counted(found.erased, 'decision')}, of this or another system.": found.erased,
    }
    return [line for line, applies in lines.items() if applies]


def versions(report: PeriodFigures) -> list[str]:
    """Among many, a run of versions that changed no term is one line."""
    lines, at = [], report.period.written

    def alike(version: VersionInUse) -> object:
        return (version.by, version.why) if len(report.versions) > 8 and not version.changes else id(version)

    for _, group in groupby(report.versions, alike):
        first, *later = run = list(group)
        which = f"Version {first.number}, from {at(first.since)}"
        if later:
            which = f"Versions {runs([each.number for each in run])}, from {at(first.since)}, the last from "
            which += at(later[-1].since)
        answers = counted(sum(each.answers for each in run), "answer")
        lines.append(f"{which}{_by(first.by, first.why)}: {answers}. {'; '.join(first.changes)}".strip())
    return _cut(lines)


def stops(report: PeriodFigures) -> list[str]:
    at = report.period.written
    lines = [
        f"{at(stop.start)} {f'to {at(stop.end)}' if stop.end else 'until now'}: {stop.why or 'Stopped.'}"
        + (f" Ended: {stop.ended_by}" if stop.ended_by else "")
        for stop in report.stops
    ]
    return _cut(lines)


def happenings(report: PeriodFigures) -> list[str]:
    return _cut(
        [f"{report.period.written(each.time)}: {each.event}. {each.why or ''}".strip() for each in report.happenings]
    )


def retractions(report: PeriodFigures) -> list[str]:
    return _cut(
        [
            f"{report.period.written(each.time)}: {each.how} {each.id}{_by(each.by, each.why)}. It reached "
            f"{counted(each.reached, 'decision')}, and sent {each.sent_back:,} back to the queue."
            for each in report.retractions
        ]
    )


def agreement(report: PeriodFigures) -> list[str]:
    found = report.agreement
    if not found.answers:
        return []
    bulk = f", {found.in_bulk:,} of them in bulk, without the case on screen" if found.in_bulk else ""
    return [
        f"{counted(found.reviewers, 'reviewer')} gave {counted(found.answers, 'answer')} on these cases{bulk}.",
        f"Two people answered {counted(found.agreed.known, 'case')}, each unaware of the other's answer. They agreed "
        f"on {with_span(found.agreed)}."
        if found.agreed
        else "No case had a second opinion, so their agreement is not measured.",
    ]


def money(report: PeriodFigures) -> list[str]:
    if not (value := report.value):
        return ["No costs are stored for this system, so nothing is priced."] * report.built
    basis = "It is priced at today's costs, against having a person review every case."
    if report.overall.error and report.overall.error.unanswered and value.checked:
        basis += " Unlike the ranges above, it takes the unanswered spot checks to be like the answered ones."
    return [*value_sentences(value), *[basis] * bool(value.alone)]


def record(report: PeriodFigures) -> dict[str, list[str]]:
    """The sections that are lists. Those that a reader will look for say so when they are empty."""
    sections = {
        "Money": money(report),
        "Versions": versions(report) or ["None was live."],
        "Stops": stops(report) or ["None."],
        "Retractions and corrections of knowledge": retractions(report) or ["None reached this system."],
        "Other events": happenings(report),
        "Reviewers' agreement": agreement(report) or ["No case of this period was reviewed."],
    }
    return {title: lines for title, lines in sections.items() if lines}


def about(report: PeriodFigures) -> str:
    former = f" Formerly called {listed(map(shown, report.former_names))}." if report.former_names else ""
    return f"Written {report.period.written(report.written)}.{former}{' It is archived.' * report.archived}"


def as_text(report: PeriodFigures) -> str:
    answers = group_sentences.answers_shown(report.overall)
    sections = {
        "Read this first": cautions(report),
        "The promise": [
            *(
                f"{finding(r)}: {limit_words(r.limit)} Measured: {with_span(r.share)}. {evidence(r)}"
                for r in report.limits
            ),
            *never_alone(report),
        ],
        "Volumes": volumes(report),
        "Mistakes": [
            f"Wrong among the answers given alone: {with_span(report.overall.error)}",
            *(f"{shown(answer)} missed: {with_span(share)}" for answer, share in most_missed(report)),
        ]
        * bool(report.overall.error),
        "Over time": [group_sentences.group_line(each, answers) for each in report.over_time if report.over_time[1:]],
        **{group_sentences.table_title(table): group_sentences.table_lines(table) for table in report.groups},
        **record(report),
        "How this was measured": list(METHOD),
    }
    lines = [f"System “{report.system}”, {report.period}", about(report), "", headline(report)]
    for heading, items in sections.items():
        lines += ["", heading, *(f"  - {item}" for item in items)] if items else []
    return "\n".join([*lines, "", "Checkpoint", (report.checkpoint or f"None was signed. {report.unsigned}").strip()])


def _by(by: str | None, why: str | None) -> str:
    return f"{f', by {by}' if by else ''}{f' ({why})' if why else ''}"


def _cut(lines: Sequence[str]) -> list[str]:
    more = len(lines) - MOST_LINES
    return [*lines[:MOST_LINES], *[f"And {more:,} more, which the report's JSON lists."] * (more > 0)]
