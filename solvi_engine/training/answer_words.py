"""How the report speaks of each kind of answer."""

from typing import NamedTuple

from solvi_engine.core.tolerance import NumberTolerance
from solvi_engine.tasks.settings import AnswerKind
from solvi_engine.training.report import ClassResult, Report

MOST_LISTED = 10  # results in the report as text


class AnswerWords(NamedTuple):
    heading: str
    truth: str  # this and the next two head columns
    right: str
    wrong: str
    having: str  # "examples ... “x”"
    missed: str


_OF_CLASSES = AnswerWords(
    "Results by answer",
    "True answer",
    "Guessed right",
    "Of those, wrong",
    "whose true answer is",
    "were given another answer alone",
)
WORDS: dict[AnswerKind, AnswerWords] = {
    "classes": _OF_CLASSES,
    "tags": AnswerWords(
        "Results by tag", "Tag", "Found", "Of those, without it", "with the tag", "were answered alone without it"
    ),
    "number": _OF_CLASSES._replace(
        heading="Results by size",
        truth="True number",
        having="whose true number is",
        missed="were answered alone and wrong",
    ),
}


def result_line(report: Report, row: ClassResult) -> str:
    if report.answer == "tags":
        return (
            f"{row.label}: found in {row.right:,} of {row.rows:,}, and wrongly added to {row.added:,}; "
            f"{row.alone:,} alone, {row.wrong:,} of them without it"
        )
    return f"{row.label}: {row.right:,} of {row.rows:,} guessed right; {row.alone:,} alone, {row.wrong:,} wrong"


def about_answers(report: Report) -> list[str]:
    """What counts as right, and how the model does where it must answer every case."""
    rows, right, added = (sum(getattr(row, name) for row in report.classes) for name in ("rows", "right", "added"))
    if report.tolerance is not None:
        return [
            f"The answer is a number, and is right if it is {NumberTolerance.of(report.tolerance)}. Sure or not, "
            f"{right / max(rows, 1):.1%} of its estimates for unseen examples were."
        ]
    if report.answer != "tags":
        return []
    return [
        f"The answer is any number of {len(report.classes):,} tags, and is right if the whole set is. Sure or not, it "
        f"found {right / max(rows, 1):.1%} of the tags of unseen examples, and {right / max(right + added, 1):.1%} of "
        f"those that it gave were right (micro F1 {2 * right / max(rows + right + added, 1):.3f})."
    ]
