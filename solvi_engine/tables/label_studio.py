"""Label Studio's JSON export, in which each task holds its data and the annotations that people made of it."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from solvi_engine.tables import limits
from solvi_engine.tables.grid import counted
from solvi_engine.tables.values import category_key, read_text, shown


class _Questions:
    """Names that differ only in case, spaces or Unicode form are one question, under the first of them."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def named(self, spelling: str) -> str:
        if spelling not in self._names:
            limits.check_name(spelling)
            key = category_key(unicodedata.normalize("NFKC", spelling))
            self._names[spelling] = self._first.setdefault(key, spelling)
        return self._names[spelling]

    @property
    def merged(self) -> list[tuple[str, str]]:
        return [(spelling, name) for spelling, name in self._names.items() if spelling != name]


def with_annotations(records: Iterable[tuple[int, Any]], notes: list[str]) -> Iterator[tuple[int, Any]]:
    """Each task as its data, with a column for each question. Other records pass as they are."""
    tally, questions = Counter[str](), _Questions()
    for number, record in records:
        annotations = record.get("annotations", record.get("completions")) if type(record) is dict else None
        if type(annotations) is list and type(record.get("data")) is dict and all(map(_is_annotation, annotations)):
            kept = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
            tally.update(tasks=1, cancelled=len(annotations) - len(kept))
            answers = _agreed([each for each in kept if each.get("ground_truth")] or kept, questions, tally)
            data = record["data"]
            record = data | {f"{name} (annotated)" if name in data else name: cell for name, cell in answers.items()}
        elif type(record) is dict and "annotator" in record:  # the short export, where one answer is a plain text
            record = {name: read_text(cell) if _has_choices(cell) else cell for name, cell in record.items()}
        yield number, record
    if tally["tasks"]:
        notes.append("Read as a Label Studio export: each task's data, and a column for each question.")
    notes += [f"Read the question {shown(other)} as {shown(name)}." for other, name in questions.merged[:20]]
    if tally["cancelled"]:
        notes.append(f"Left out {counted(tally['cancelled'], 'cancelled annotation')}.")
    if tally["outvoted"]:
        notes.append(f"Took the commonest answer where annotators disagree, in {counted(tally['outvoted'], 'cell')}.")
    if tally["tied"]:
        notes.append(f"Left {counted(tally['tied'], 'cell')} blank, where annotators are evenly split.")


def _has_choices(cell: Any) -> bool:
    return type(cell) is dict and cell.keys() == {"choices"}


def _is_annotation(annotation: Any) -> bool:
    results = annotation.get("result") if type(annotation) is dict else None
    return type(results) is list and all(type(result) is dict for result in results)


def _agreed(annotations: list[dict[str, Any]], questions: _Questions, tally: Counter[str]) -> dict[str, object]:
    given: defaultdict[str, list[object]] = defaultdict(list)
    for annotation in annotations:
        for name, items in _answers(annotation["result"], questions).items():
            given[name].append(items[0] if len(items) == 1 else sorted(items, key=read_text))
    agreed: dict[str, object] = {}
    for name, answers in given.items():
        (best, votes), *others = Counter(map(read_text, answers)).most_common(2)
        is_tied = bool(others) and others[0][1] == votes
        tally["tied" if is_tied else "outvoted"] += bool(others)
        agreed[name] = None if is_tied else next(answer for answer in answers if read_text(answer) == best)
    return agreed


def _answers(results: list[dict[str, Any]], questions: _Questions) -> dict[str, list[object]]:
    """One annotation's answers by question. A marked passage goes under the name of its label."""
    answers: defaultdict[str, list[object]] = defaultdict(list)
    for result in results:
        value, sort = result.get("value"), str(result.get("type"))
        if type(value) is not dict or "from_name" not in result:  # a relation between two passages
            continue
        given = value.get("text" if sort == "textarea" else sort, value)
        items = given if type(given) is list else [given]
        if sort.endswith("labels") and type(value.get("text")) is str:
            for label in items:
                answers[questions.named(read_text(label))].append(value["text"])
        else:  # an answer in a taxonomy is a path
            question = questions.named(str(result["from_name"]))
            answers[question] += [" > ".join(map(str, i)) if type(i) is list else i for i in items]
    return answers
