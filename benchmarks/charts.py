"""How often the rules draw the right chart of a paragraph, and whether anything false is verified."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from benchmarks.common import options, table
from solvi_engine.charts import ChartSpecialist, RuleProposer
from solvi_engine.charts.spec import CURRENCIES, POWERS

FOLDER = Path(__file__).parent / "paragraphs"
Paragraph = dict[str, Any]


def paragraphs(name: str) -> list[Paragraph]:
    return [
        json.loads(line, parse_float=Decimal) for line in (FOLDER / f"{name}.jsonl").read_text("utf-8").splitlines()
    ]


def drawn(paragraph: Paragraph) -> list[tuple[str, Decimal]]:
    chart = ChartSpecialist(RuleProposer()).run(paragraph["text"]).checked.verified
    rows = chart.series if chart else ()
    return [(f"{row.name} {p.label}".strip(), p.value.scaleb(POWERS[chart.scale])) for row in rows for p in row.points]


def outcome(paragraph: Paragraph) -> str:
    """ "whole", "partial", "nothing" or "wrong"."""

    def among(truths: dict[str, Any], label: str, value: Decimal) -> bool:
        return any(value == size and re.search(rf"(?i)(?<!\w)(?:{name})(?!\w)", label) for name, size in truths.items())

    points = drawn(paragraph)
    right = [point for point in points if among(paragraph["points"], *point)]
    if any(point not in right and not among(paragraph.get("also", {}), *point) for point in points):
        return "wrong"
    return "whole" if len(right) == len(points) == len(paragraph["points"]) else "partial" if points else "nothing"


def lies(paragraph: Paragraph) -> Iterator[dict[str, Any]]:
    """Proposals of one point with the other sign, another size, or another point's label."""
    truths = {name.partition("|")[0]: size for name, size in paragraph["points"].items()}
    unit = paragraph["unit"]
    for label, size in truths.items():
        for value in {-size, size * 1000, Decimal(size) / 1000, *truths.values()} - {size}:
            for each in {unit, unit if unit in (*CURRENCIES, "%") else ""}:
                yield {"unit": each, "series": [{"points": [{"label": label, "value": value}]}]}


def main() -> None:
    parser = options(__doc__, data=False)
    parser.add_argument("sets", nargs="*", default=sorted(path.stem for path in FOLDER.glob("*.jsonl")))
    parser.add_argument("--show", action="store_true", help="print each paragraph that is not drawn whole")
    arguments, rows = parser.parse_args(), []
    for name in arguments.sets:
        counts: Counter[str] = Counter()
        for paragraph in paragraphs(name):
            counts[result := outcome(paragraph)] += 1
            told = [ChartSpecialist().run(paragraph["text"], proposal=lie) for lie in lies(paragraph)]
            believed = [run.checked.kept for run in told if run.ok]
            counts.update(lies=len(told), believed=len(believed))
            if arguments.show and (result != "whole" or believed):
                print(result, paragraph["text"], *(f"  {a}: {b:f}" for a, b in drawn(paragraph)), *believed, sep="\n")
        outcomes = [counts[each] for each in ("whole", "partial", "nothing", "wrong")]
        rows.append([name, sum(outcomes), *outcomes, f"{counts['believed']} of {counts['lies']}"])
    table(["Set", "Paragraphs", "Whole", "Partial", "Nothing", "Wrong", "False proposals verified"], rows)


if __name__ == "__main__":
    main()
