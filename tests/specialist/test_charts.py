import json
import os
import subprocess
import sys
from decimal import Decimal
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings, strategies as st
from layer.mock_llm import MockLLM, completion

import solvi_engine as sv
from solvi_engine.charts import ChartSpecialist, LLMProposer, RuleProposer

REGIONS = ["Europe", "Asia", "North America", "South America", "Africa", "Oceania"]
SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
WRITINGS = [
    ("{label} earned {amount}", ", "),
    ("{amount} in {label}", " and "),
    ("{label}: {amount}", "\n"),
    ("{label} {amount}", "; "),
    ("In {label}, revenue was {amount}", ". "),
]
TEXT = "Revenue was $4.2 million in Europe, $7.9 million in North America and $1.3 million in Asia."


def chart(points, **spec):
    return {"series": [{"points": [{"label": label, "value": value} for label, value in points]}]} | spec


def drawn(run):
    """What each mark of the SVG itself says."""
    marks = [] if run.output is None else ElementTree.fromstring(run.output)
    return [title.text for mark in marks for title in mark]


@st.composite
def lies(draw):
    labels = draw(st.lists(st.sampled_from(REGIONS), min_size=2, max_size=5, unique=True))
    truth = {label: Decimal(draw(st.integers(1, 1500))) / 10 for label in labels}
    unit, scale = draw(st.sampled_from("$€")), draw(st.sampled_from(list(SCALES)))
    form, joint = draw(st.sampled_from(WRITINGS))
    text = joint.join(form.format(label=label, amount=f"{unit}{value} {scale}") for label, value in truth.items()) + "."
    points = []
    for label, value in truth.items():
        other = draw(st.sampled_from(labels))
        told = [
            (label, value),
            (label, value + draw(st.sampled_from([Decimal("0.1"), 1, 10, 100]))),
            (label, Decimal(str(value)[1:] or 0)),
            (label, -value),
            (label, value * 1000),
            (other, value),
            (label, truth[other]),
            (draw(st.sampled_from([*REGIONS, "America", "Atlantis", ""])), value),
        ]
        points.append(draw(st.sampled_from(told)))
    said = {"unit": draw(st.sampled_from([unit, unit, "£", "%"])), "scale": draw(st.sampled_from([scale, *SCALES]))}
    spec = chart(points, kind=draw(st.sampled_from(["bar", "line", "pie"])), **said)
    return text, truth, unit, scale, spec


@settings(max_examples=500)
@given(lies())
def test_a_lying_proposer_gets_nothing_false_drawn(case):
    text, truth, unit, scale, spec = case
    run = ChartSpecialist(lambda *_: spec).run(text)
    for mark in drawn(run):
        label, amount = mark.split(": ")
        digits, word = amount[1:].replace(",", "").split()
        assert (amount[0], Decimal(digits) * SCALES[word]) == (unit, truth[label] * SCALES[scale])
    dropped = [issue for issue in run.issues if issue.severity == "dropped"]
    assert len(drawn(run)) + len(dropped) == len(spec["series"][0]["points"])
    honest = ChartSpecialist().run(text, proposal=chart(truth.items(), unit=unit, scale=scale))
    assert (len(drawn(honest)), honest.issues) == (len(truth), [])


@pytest.mark.parametrize(
    ("text", "point", "spec", "code"),
    [
        (TEXT, ("Europe", 4.3), {}, "number_not_in_source"),
        (TEXT, ("Asia", 4.2), {}, "label_mismatch"),
        (TEXT, ("Europe", 4.2), {"scale": "billion"}, "scale_mismatch"),
        (TEXT, ("Europe", 4.2), {"unit": "€"}, "unit_mismatch"),
        (TEXT + " Profit in Asia was $2 million.", ("Asia", 2), {"title": "Revenue"}, "measure_mismatch"),
        ("Asia, then Europe, earned $1m, respectively $2m.", ("Asia", 1), {}, "ambiguous"),
        ("Asia and Europe earned $3m.", ("Europe", 3), {}, "label_mismatch"),
        ("Asia did not reach $3m.", ("Asia", 3), {}, "ambiguous"),
        ("Asia had none, Europe $3m.", ("Asia", 3), {}, "label_mismatch"),
        ("Asia had none and Europe had $3m.", ("Asia", 3), {}, "label_mismatch"),
        ("Asia fell by $3m.", ("Asia", 3), {}, "sign_mismatch"),
        ("Asia ran a deficit of $3m.", ("Asia", 3), {}, "sign_mismatch"),
        ("Asia fell to a low of $3m.", ("Asia", -3), {}, "sign_mismatch"),
        ("Asia squandered $3m.", ("Asia", 3), {}, "ambiguous"),
        ("Asia squandered $3m.", ("Asia", -3), {}, "ambiguous"),
        ("Asia took a $3m hit.", ("Asia", 3), {}, "ambiguous"),
        ("Asia earned more than $3m.", ("Asia", 3), {}, "ambiguous"),
        ("Asia earned €1.659.", ("Asia", 1.659), {"unit": "€", "scale": ""}, "ambiguous"),
        ("Analysts said Asia earned $3m.", ("Analysts", 3), {}, "label_mismatch"),
        ("Asia's rival Europe earned $3m.", ("Asia", 3), {}, "label_mismatch"),
        ("Asia earned $3m in March and Europe $2m.", ("March", 3), {}, "label_mismatch"),
        ("Sales were $3m (2021), $4m (2022).", ("2021", 4), {}, "label_mismatch"),
        ("Asia earned $3m. Later, Asia earned $4m.", ("Asia", 3), {}, "ambiguous"),
        ("46% would prefer rail and 31% cars.", ("prefer", 46), {"unit": "%", "scale": ""}, "label_mismatch"),
        ("Asia rose from $3m to $4m.", ("Asia", 3), {}, "ambiguous"),
        ("Asia $1m Europe $2m", ("Europe", 1), {}, "ambiguous"),
        ("Sales (USD billions)\nAsia: 3", ("Asia", 3), {}, "scale_mismatch"),
    ],
)
def test_each_lie_is_dropped_with_its_reason(text, point, spec, code):
    run = ChartSpecialist().run(text, proposal=chart([point], **{"unit": "$", "scale": "million"} | spec))
    assert (run.output, run.issues[0].code, run.issues[0].path) == (None, code, "series[0].points[0]")


def test_series_cannot_be_swapped_and_a_title_cannot_be_invented():
    text = "In 2023, Oslo had 10 shops and Rome 20. In 2024, Oslo had 12 shops and Rome 25."
    series = [{"name": "2023", "points": [("Oslo", 10), ("Rome", 25)]}, {"name": "2024", "points": [("Rome", 25)]}]
    series = [chart(each["points"])["series"][0] | {"name": each["name"]} for each in series]
    run = ChartSpecialist().run(text, proposal={"series": series, "unit": "shops", "title": "Rome collapses"})
    assert drawn(run) == ["2023, Oslo: 10 shops", "2024, Rome: 25 shops"]
    assert [issue.code for issue in run.issues] == ["title_not_in_source", "series_mismatch"]
    assert "collapses" not in run.output


@pytest.mark.parametrize(
    ("text", "question", "kind"),
    [
        (TEXT, "revenue by region", "bar"),
        ("Sales were $10m in 2020, $12m in 2021 and $15m in 2022.", None, "line"),
        ("Alpha 50%, Beta 30% and Gamma 20%.", None, "pie"),
        ("Alpha 50%, Beta 30% and Gamma 10%.", "pie", "bar"),
        ("The total was $10m: Asia $5m, Europe $3m and Africa $2m.", "pie", "pie"),
        ("The total was $12m: Asia $5m, Europe $3m and Africa $2m.", "pie", "bar"),
    ],
)
def test_the_rules_propose_and_a_pie_must_add_up(text, question, kind):
    run = ChartSpecialist(RuleProposer()).run(text, question)
    assert (run.checked.verified.kind, len(drawn(run))) == (kind, 3)
    assert [issue.code for issue in run.issues] == ["pie_does_not_add_up"] * (question == "pie" != kind)
    assert ChartSpecialist().replay(run.to_dict(), text)


def test_text_is_escaped_and_described():
    label = '<script>"R&D"</script>'
    run = ChartSpecialist().run(f"{label}: 5\nOther: 0", proposal=chart([(label, 5), ("Other", 0)]))
    root = ElementTree.fromstring(run.output)
    assert drawn(run) == [f"{label}: 5", "Other: 0"] and "<script" not in run.output
    assert root.get("role") == "img" and f"{label}: 5" in root.get("aria-label")


@pytest.mark.parametrize("filler", ["in ", ", "])
def test_one_endless_sentence_is_read_and_not_trusted(filler):
    run = ChartSpecialist().run(f"Oslo {filler * 30_000} 5", proposal=chart([("Oslo", 5)]))
    assert not run.ok and "too long" in run.checked.left_out[0]


@given(st.text("019$%.,-() \nAB:mk٣", max_size=40))
def test_any_text_gives_a_run_that_replays(text):
    run = ChartSpecialist(RuleProposer()).run(text)
    assert ChartSpecialist().replay(run) and len(drawn(run)) == len(run.checked.kept)


def test_bytes_are_the_same_across_processes_seeds_and_locales():
    texts = [
        "Zürich: 1,200.5\nOslo: 80",
        "Sales were $10m in 2020, $12m in 2021 and $15m in 2022.",
        "Ab 55.5%, Cd 44.5%",
    ]
    script = (
        "import contextlib, decimal, json, locale, sys; from solvi_engine.charts import *\n"
        "with contextlib.suppress(locale.Error): locale.setlocale(locale.LC_ALL, '')\n"
        "print(json.dumps([ChartSpecialist(RuleProposer()).run(t).to_dict() for t in json.load(sys.stdin)]))"
    )
    here = [ChartSpecialist(RuleProposer()).run(text).to_dict() for text in texts]
    assert all(record["output"] for record in here)
    for seed, locale in (("1", "C"), ("2", "de_DE.UTF-8"), ("3", "tr_TR.UTF-8")):
        env = os.environ | {"PYTHONHASHSEED": seed, "LC_ALL": locale}
        there = subprocess.check_output([sys.executable, "-c", script], input=json.dumps(texts).encode(), env=env)
        assert json.loads(there) == here


def test_a_language_model_is_checked_and_not_called_again(workspace):
    with MockLLM() as mock:
        spec = chart([("Europe", 4.2), ("Asia", 3.1)], unit="USD", scale="million")
        mock.script = [completion(f"```json\n{json.dumps(spec)}\n```"), completion("I cannot.")]
        specialist = ChartSpecialist(LLMProposer(sv.LLM("mock", base_url=mock.url)), storage=workspace)
        assert drawn(specialist.run(TEXT)) == ["Europe: $4.2 million"]
        assert specialist.run(TEXT).issues[0].code == "proposer_failed"
        assert workspace.replay().ok and len(mock.requests) == 2
