"""A report in plain words. The page, the HTML file and the text all use these sentences."""

from collections.abc import Mapping, Sequence

from solvi_engine.core.questions import Question
from solvi_engine.core.wording import counted, listed, shown
from solvi_engine.training.answer_words import MOST_LISTED, WORDS as WORDS, about_answers as about_answers, result_line
from solvi_engine.training.own_results import OwnResults
from solvi_engine.training.promise_words import (
    default_sentence,
    in_words as in_words,
    limit_sentence,
    promise_sentence as promise_sentence,
    scope_name,
)
from solvi_engine.training.report import ClassResult, LimitResult, OperatingPoint, Report
from solvi_engine.training.scoping import DEFAULT_MISSED
from solvi_engine.training.sensitive import sensitive_note

UNEVEN, LEAST_MISTAKES = 3, 10  # an answer is named when it is missed this many times as often as the promise allows
_SPLITS = {
    "random": "They were split at random.",
    "group": "They were split at random, each group as a whole.",
    "time": "The oldest were learned from, and the newest measured on.",
    "recent": "The promise was set on a random sample of recent cases.",
}


def percent(share: float) -> str:
    return f"{share:.1%}"


def asked(questions: Sequence[Question]) -> str:
    if len(questions) == 1:
        return questions[0].text
    return f"What does a document say on {listed((question.name for question in questions), 4)}?"


def headline(report: Report) -> str:
    promise, scopes = report.promise, report.point.routing.scopes
    if report.promised:
        return f"{promise_sentence(promise)} {default_sentence(scopes)}".strip()
    wanted = promise_sentence(promise)
    if len(promise.limits) > 1 or promise.never_alone or promise.segments:
        return f"These examples cannot support this promise: {wanted}"
    return f"These examples cannot support the promise that {wanted[0].lower()}{wanted[1:]}"


def small_print(report: Report) -> str:
    promise = report.promise
    if not report.promised and report.fit.held_reviews:
        return "Every case goes to a person, until further reviews show a threshold that keeps it."
    if not report.promised:
        return f"Every case goes to a person. {_what_would_do(report)}".strip()
    if report.fit.held_reviews:
        return (
            "This version was learned from the reviews, so its threshold is an estimate and not proved. Spot checks "
            "count its mistakes, and the threshold follows them. The rest go to a person."
        )
    sure = f"with {1 - promise.delta:.0%} confidence"
    if promise.kind == "max_risk":
        proved = any(row.limit.proved and row.limit.kind != "max_risk" for row in report.limits)
        sure = f"on average, and {sure} for single answers" if proved else "on average"
    counted_only = [scope_name(row.limit) for row in report.limits if not (row.limit.proved or row.closed)]
    estimate = f" There are too few examples of {listed(counted_only, 4)} for a proof, so misses are estimated."
    return f"This holds {sure}, for cases like the examples.{estimate * bool(counted_only)} The rest go to a person."


def _what_would_do(report: Report) -> str:
    more = report.more_examples
    options = [f"about {more:,} more labelled examples"] if more and not report.too_few else []
    for point in report.curve:
        if point.level == report.looser_level:
            options.append(f"a looser promise of {in_words(point.level)}, which answers about {point.share:.0%} alone")
    mend = f"What would do: {', or '.join(options)}." if options else ""
    if report.own and (why := _about_own_model(report, report.own)):
        return f"{why} {mend}"
    if report.too_few:
        least = (
            f" At the very least it is {more:,} more, and usually several times that."
            if more
            else " Try twice as many."
        )
        return f"These examples are too few to tell how many it takes.{least} {mend}"
    if not more:
        return f"More examples of this kind are unlikely to help; columns that tell the answers apart would. {mend}"
    return mend


def shown_limits(report: Report) -> list[LimitResult]:
    """A segment in which nothing is answered alone is listed once."""
    shut = {(row.limit.column, row.limit.value) for row in report.limits if row.closed and row.limit.answer is None}
    return [r for r in report.limits if r.limit.answer is None or (r.limit.column, r.limit.value) not in shut]


def _about_own_model(report: Report, own: OwnResults) -> str | None:
    """Its answers are never changed, so more examples only measure it better. None where that is what is needed."""
    if own.lacks_confidence and report.fit.own_model != "refined":
        lacks = "Without a confidence, your model's sure answers cannot be told from the rest."
        if own.unnamed_confidence:
            return f"{lacks} “{own.unnamed_confidence}” looks like one: build again, and name it as the confidence."
        if not report.more_examples:
            return f"{lacks} Have it give one."
    if report.more_examples:
        return None
    if report.too_few:
        return (
            "These examples do not show whether even your model's surest answers are right often enough. More "
            "examples would tell, but cannot make those answers better."
        )
    return (
        "Even your model's surest answers are wrong too often, and more examples are unlikely to change that. It takes "
        "a better model or prompt, or a confidence that marks its mistakes better."
    )


def limit_result(row: LimitResult) -> str:
    if row.closed:
        return "It cannot be shown yet, so no answer that could count against it is given alone."
    if not row.rows:
        return "No held-out example measures it."
    low, high = map(percent, row.bounds)
    return f"{row.mistakes:,} of {row.rows:,}, or {percent(row.mistakes / row.rows)} (likely {low} to {high})."


def measured_on(report: Report) -> str:
    if report.examples["test"]:
        return "kept aside for measuring"
    if report.fit.held_reviews:
        return "that its threshold was also estimated on (so the figures may flatter)"
    return "that also set the promise (so the figures may flatter a little)"


def measured(report: Report, point: OperatingPoint) -> str:
    rows = f"Of {counted(point.rows, 'example')} {measured_on(report)}"
    if not point.alone:
        return f"{rows}, none was answered alone."
    (least, most), (best, worst) = point.share_bounds, point.error_bounds
    by_chance = report.promise.limits[0].kind == "max_error" and best <= point.level < point.error
    return (
        (
            f"{rows}, {percent(point.share)} were answered alone "
            f"({percent(least)} to {percent(most)}), and {percent(point.error)} of those were wrong "
            f"({percent(best)} to {percent(worst)}). "
        )
        + ("These are estimates." if report.fit.held_reviews else "The truth lies in each range with 95% confidence.")
        + " So few examples can land above the promise by chance." * by_chance
    )


def clauses(report: Report) -> list[str]:
    if not (counts := report.clauses):
        return []
    fields = [
        f"“{field.name}”: of {counted(field.documents, 'measured document')}, {field.alone:,} were answered alone, "
        f"{field.wrong:,} of them wrongly. The likeliest answer was right in {field.right:,}."
        for field in counts.fields
    ]
    if fields and not (counts.stated or counts.false_claims):
        return fields
    return [
        *fields,
        f"The measured documents state {counted(counts.stated, 'clause')}. Alone, it found {counts.found:,}, called "
        f"{counts.missed:,} “not stated”, and made {counted(counts.false_claims, 'false claim')}.",
    ]


def usage(report: Report) -> list[str]:
    counts, fit = report.examples, report.fit
    purpose = "to estimate the threshold" if fit.held_reviews else "to set the promise"
    split = (
        "Those are recent reviews that a blind draw kept out of the fit." if fit.held_reviews else _SPLITS[report.split]
    )
    lines = [
        f"{counted(sum(counts.values()), 'labelled example')}: {counts['fit']:,} to learn from, "
        f"{counts['calibration'] + counts['dispatch']:,} {purpose}"
        + (f". {split}" if not counts["test"] else f", {counts['test']:,} kept aside for measuring. {split}")
    ]
    if report.own and not (counts["fit"] or counts["test"] or fit.sample):
        lines = [f"{counts['calibration'] + counts['dispatch']:,} examples set the promise. None was spent on fitting."]
    if counts["unused"] and report.own and not fit.held_reviews:
        lines.append(f"Not used: {counts['unused']:,} that are out of date, or from another version of your model.")
    elif counts["unused"]:
        why = (
            "are held out, out of date or settled by a check"
            if fit.held_reviews
            else "a check settles or that repeat a sampled case"
        )
        lines.append(f"Not used: {counts['unused']:,} that {why}.")
    if fit.unlabelled:
        lines.append(f"Left out: {counted(fit.unlabelled, 'row')} without a label.")
    if report.repeats:
        lines.append(
            f"Repeats (same id, text or group): {report.repeats:,}. Each stays with its original and counts once."
        )
    lines += [fit.description, *(report.own.sentences(report.point.share) if report.own else ())]
    if counts["dispatch"]:
        cost = f", costing {'at most ' * report.slow_cost_estimated}{report.slow_cost:.4g}" if report.slow_cost else ""
        used = (
            f"It answered {report.point.by_slow:,} of the measured examples."
            if report.point.routing.slow.overall is not None
            else "It could not be shown to keep the promise, so it is never asked."
        )
        lines.append(
            f"System 2 was calibrated on {counts['dispatch']:,} examples of its own, with "
            f"{counted(report.slow_calls, 'call')}{cost}. {used}"
        )
    lines.append(f"It reads: {listed((f'{name} ({kind})' for name, kind in report.columns.items()), 40)}.")
    if fit.left_out:
        lines.append(f"It does not read: {listed((f'{name} ({why})' for name, why in fit.left_out.items()), 40)}.")
    if report.forced:
        lines.append(
            f"Checks forced {report.forced:,} further measured examples, {report.forced_wrong:,} of them against "
            "their label. Forced answers are outside the promise."
        )
    if report.spot_checks:
        lines.append(f"Spot checks: at least {in_words(report.spot_checks)} answers given alone also go to a person.")
    return [*lines, *fit.notes]


def warnings(report: Report) -> list[str]:
    lines = [
        f"The column “{name}” gives the label away: alone it tells {percent(share)} of them. If it is filled in only "
        "after the decision, leave it out and build again; otherwise these figures will not hold."
        for name, share in report.fit.giveaways.items()
    ]
    level, point = report.promise.level, report.point
    if report.promised and (closed := [row.limit for row in report.limits if row.closed]):
        closed = [each for each in closed if not each.by_default] or closed  # a closed segment closes its default too
        names = listed(dict.fromkeys(map(scope_name, closed)), 8)
        lines.append(
            f"The examples are too few or too hard to show the promise for {names}. "
            "So every answer that could break it there goes to a person."
        )
    if report.promise.kind == "max_error" and point.error_bounds[0] > level:
        lines.append(
            f"Of the measured answers, {percent(point.error)} were wrong: more than the promise, and more than chance "
            "explains. Do not rely on this version."
        )
    held = {row.limit.answer for row in report.limits if row.limit.kind == "max_missed"}
    often = min(UNEVEN * level, DEFAULT_MISSED * 1.5)
    hit = [r for r in report.classes if r.label not in held and r.wrong >= max(LEAST_MISTAKES, often * r.rows)]
    if hit and not report.clauses:
        worst = max(hit, key=lambda row: row.wrong / row.rows)
        words = WORDS[report.answer]
        lines.append(
            f"The mistakes are not spread evenly. Of {worst.rows:,} examples {words.having} {shown(worst.label)}, "
            f"{worst.wrong:,} ({worst.wrong / worst.rows:.0%}) {words.missed}."
            + " If missing those is costly, limit its missed cases."
            * bool(report.answers)
        )
    return [*lines, *filter(None, [sensitive_note(report.columns)])]


def as_text(title: str, report: Report, checks: Sequence[str], groups: Mapping[str, list[str]] | None = None) -> str:
    """`groups` are further sections, by their headings."""
    others = "levels of the first limit" if len(report.promise.limits) > 1 else "promises"
    sections = {
        "Look at this first": warnings(report),
        "Limits by answer and segment, and how the held-out examples did": [
            f"{limit_sentence(row.limit)} {limit_result(row)}" for row in shown_limits(report) if report.promised
        ],
        **(groups or {}),
        "How the examples were used": usage(report),
        "Checks that come first": list(checks),
        "What System 2 does with the cases handed to it": [
            f"{row.name}: {counted(row.rows, 'example')}; System 1 right {row.first_right:,}, System 2 right "
            f"{row.second_right:,}; it may answer {row.answered:,}, {row.wrong:,} of them wrong"
            for row in report.slices
        ],
        f"Other {others}, on the examples {measured_on(report)}": [
            f"{in_words(point.level):>11}: {percent(point.share):>6} alone, {percent(point.error):>5} of those wrong"
            for point in distinct_points(report)
        ],
        "Reliability (this and the next two: calibration and measuring examples together)": [
            f"said {percent(band.confidence):>6}, right {percent(band.right):>6} ({counted(band.rows, 'example')})"
            for band in report.reliability
        ],
        WORDS[report.answer].heading + (", the ten weakest" if len(weakest_first(report)) > MOST_LISTED else ""): [
            result_line(report, row) for row in weakest_first(report)[:MOST_LISTED]
        ],
        "Commonest mix-ups": [f"{row.label} taken for {row.taken_for}: {row.rows:,}" for row in report.confusions],
        "Labels that look wrong": [
            f"example #{row.number} is labelled {row.label}; likelier {row.likelier} ({row.confidence:.0%})"
            for row in report.suspects[:10]
        ],
        "Not covered": [*(f"Goes to a person, in {line}" for line in report.odd_values), *report.not_covered],
    }
    lines = [title, "", headline(report), small_print(report)]
    lines += [measured(report, report.point), *clauses(report)] if report.promised else []
    lines += about_answers(report)
    for heading, items in sections.items():
        lines += ["", heading, *(f"  - {item}" for item in items)] if items else []
    return "\n".join(lines)


def weakest_first(report: Report) -> list[ClassResult]:
    """Bands of numbers keep their order."""
    if report.answer == "number":
        return list(report.classes)
    return sorted(report.classes, key=lambda row: row.right / row.rows if row.rows else 2)


def distinct_points(report: Report) -> list[OperatingPoint]:
    """The promises that can be made, without those that are looser and gain nothing."""
    points: list[OperatingPoint] = []
    for point in report.curve:
        if point.promised and (point.level == report.point.level or not points or point.alone > points[-1].alone):
            points.append(point)
    return points
