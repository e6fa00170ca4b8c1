"""Ordinary paragraphs, all synthetic, from their words to the drawing."""

import json
from itertools import permutations
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings, strategies as st

from solvi_engine.charts import ChartSpecialist, RuleProposer
from solvi_engine.charts.spec import POWERS

RULES = ChartSpecialist(RuleProposer())
ROOT = Path(__file__).parents[2]
PARAGRAPHS = list(map(json.loads, (ROOT / "benchmarks/paragraphs/development.jsonl").read_text("utf-8").splitlines()))
WORDS = [word for paragraph in PARAGRAPHS for word in paragraph["text"].split()]


def marks(run):
    return "; ".join(title.text for mark in ElementTree.fromstring(run.output or "<svg/>") for title in mark)


def texts(run):
    return [mark.text for mark in ElementTree.fromstring(run.output) if mark.tag.endswith("text")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Intel plunged 60%, Nike sank 30% and Nvidia gained 171%.", "Intel: −60%; Nike: −30%; Nvidia: 171%"),
        ("It had income of $900,000 in 2023 and a deficit of $400,000 in 2024.", "2023: $900,000; 2024: −$400,000"),
        ("Berlin: 1.250.000 €, Hamburg: 980.500 €", "Berlin: €1,250,000; Hamburg: €980,500"),
        ("46% chose rail, 31% chose cars and 23% chose buses.", "rail: 46%; cars: 31%; buses: 23%"),
        (
            "The orchard sold 412 tonnes of apples, 96 tonnes of pears and 1,250 tonnes of plums last year.",
            "apples: 412 tonnes; pears: 96 tonnes; plums: 1,250 tonnes",
        ),
        ("TCS earned Rs 1,11,909 crore and Wipro Rs 3,209 crore.", "TCS: ₹111,909 crore; Wipro: ₹3,209 crore"),
        ("Shares of Ford and GM fell 3% and 5%, respectively.", "Ford: −3%; GM: −5%"),
        ("Tesco closed 2% higher, Asda ended 1% lower and Ocado was down 6%.", "Tesco: 2%; Asda: −1%; Ocado: −6%"),
        ("The bank cut rates to 4.5% in May and 4% in August.", "May: 4.5%; August: 4%"),
        ("Japan reported negative growth of 2% and Korea growth of 4%.", "Japan: −2%; Korea: 4%"),
        ("Acme's loss was $3m, while Bolt's was $2m.", "Acme: −$3 million; Bolt: −$2 million"),
        ("Leeds won 20 games, drew 5 and lost 13.", "won: 20 games; drew: 5 games; lost: 13 games"),
        ("Agree: 60%\nNot sure: 25%\nDid not answer: 15%", "Agree: 60%; Not sure: 25%; Did not answer: 15%"),
        ("The iPhone 15 costs $799 and the Pixel 8 costs $699.", "iPhone 15: $799; Pixel 8: $699"),
        (
            "In 2023, Oslo had 10 and Rome 20. In 2024, Oslo had 12 and Rome 25.",
            "2023, Oslo: 10; 2024, Oslo: 12; 2023, Rome: 20; 2024, Rome: 25",
        ),
        ("Unemployment fell in every region: 3% in the north, 2% in the south.", ""),
        ("Acme's losses widened by $2m, while Bolt's losses narrowed by $1m.", ""),
        ("Acme reported $3m and Bolt $2m. Both were losses.", ""),
        ("Sales were between $3m and $5m in Asia, and $2m to $4m in Europe.", ""),
        ("Three stocks declined: Tesco 4%, BP 3% and Shell 2%.", ""),
        ("Two firms made losses: Acme $3m and Bolt $2m.", ""),
        ("Two stocks fell on Monday. Tesco was at 4% and BP at 3%.", ""),
        ("Lagos has 15, Cairo 22 and Kinshasa 17 million.", "Kinshasa: 17 million"),
        ("Europe brought in $4, Asia $6 and Africa $2 million.", "Africa: $2 million"),
        ("Anna owes $300, Ben is owed $450 and Carl owes $120.", "Anna: $300; Carl: $120"),
        ("Acme opened 12 stores and Bolt closed 7 stores.", "Acme: 12 stores"),
        ("Tesco opened 2% higher and Asda closed 1% lower.", "Tesco: 2%; Asda: −1%"),
        ("The Basic plan costs $9 and the Plus plan $19.", "Basic plan: $9; Plus plan: $19"),
        ("The shelter took in twelve dogs and four rabbits.", "dogs: 12; rabbits: 4"),
        ("Several regions saw declines, including Kent (4%) and Essex (3%).", "Kent: −4%; Essex: −3%"),
        ("Acme made a $3m loss, as did Bolt with $2m.", ""),
        ("Sales fell 4% in Kent, and the figure for Essex was 3%.", "Kent: −4%"),
        ("Acme's profit of $3m turned into a loss of $2m.", "Acme's: $3 million"),
        ("Oslo was 5 degrees colder and Rome 3 degrees warmer.", ""),
        ("Acme earned $45 and Bolt $21 (both in millions).", ""),
        ("Acme sold 45 and Bolt 21. Figures are in thousands.", ""),
        ("Net migration was negative in Riga, at 4,000.", ""),
        ("Der Umsatz lag bei 3,5 Mio. € in Berlin und 2,1 Mio. € in Hamburg.", ""),
    ],
)
def test_a_paragraph_gives_its_chart_or_none(text, expected):
    assert marks(RULES.run(text)) == expected


def test_development_paragraphs_are_drawn_whole_and_no_lie_about_them_is_verified():
    for paragraph in PARAGRAPHS:
        chart = RULES.run(paragraph["text"]).checked.verified
        points = chart.series[0].points
        sizes = [float(point.value.scaleb(POWERS[chart.scale])) for point in points]
        assert sorted(sizes) == sorted(paragraph["points"].values()), paragraph["text"]
        assert all(
            size == paragraph["points"][name]
            for name in paragraph["points"]
            for point, size in zip(points, sizes, strict=True)
            if name == point.label
        )
        lies = [{"label": point.label, "value": -point.value} for point in points]
        lies += [{"label": one.label, "value": other.value} for one, other in permutations(points, 2)]
        assert not RULES.run(paragraph["text"], proposal=chart.model_dump() | {"series": [{"points": lies}]}).ok


def test_every_figure_that_is_left_out_is_listed():
    text = "Of 900 staff, half work at home. In 2024 Oslo grew 4%, Rome 2% and Bern by more than 9%. Graz won 3-1."
    proposal = {"unit": "%", "series": [{"points": [{"label": "Oslo", "value": 4}]}]}
    run = RULES.run(text, proposal=proposal)
    left_out = run.checked.meta["left_out"]
    assert [text[each["start"] : each["end"]] for each in left_out] == ["900", "half", "2%", "9%", "3-1"]
    assert run.report().count("\nleft out: ") == 5 and "bound" in left_out[3]["reason"]
    assert {"Change", "In the text, but not drawn: 900; half; 2%; 9%; 3-1."} <= set(texts(run))


def test_a_number_in_words_that_is_not_read_is_listed():
    run = RULES.run("Leeds has a team of five, York 12 and Hull 9.")
    assert [each["text"] for each in run.checked.meta["left_out"]] == ["five"]


def test_changes_and_amounts_do_not_share_a_chart():
    points = [{"label": label, "value": value} for label, value in (("Oslo", 5), ("Rome", 7), ("Bern", 2))]
    run = RULES.run(
        "Oslo stood at 5%, Rome at 7%, and Bern rose 2%.", proposal={"unit": "%", "series": [{"points": points}]}
    )
    assert (marks(run), [issue.code for issue in run.issues]) == ("Oslo: 5%; Rome: 7%", ["measure_mismatch"])


@pytest.mark.parametrize("kind", ["bar", "line", "pie"])
def test_a_long_label_is_drawn_in_full(kind):
    label = "Regional water and sewerage undertakings supplying the northern upland districts"
    run = RULES.run(f"{label}: 60%\nOthers: 40%", kind)
    assert run.checked.verified.kind == kind and label.replace(" ", "") in "".join(texts(run)).replace(" ", "")


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*WORDS, "(", ")", ":", "-", "\n", "respectively"]), max_size=25))
def test_any_words_are_checked_and_the_rules_do_not_fail(words):
    run = RULES.run(" ".join(words))
    assert run.proposal is not None and RULES.replay(run)


def test_runs_of_the_first_release_replay():
    """They were made by the release. Never make them again."""
    records = json.loads((ROOT / "tests/released/stored/charts.json").read_text("utf-8"))
    assert [RULES.replay(record).problems for record in records] == [[]] * len(records)
    assert not RULES.replay(records[0], "Intel plunged 61%.")
    assert marks(RULES.run(records[0]["source"], proposal=records[0]["proposal"])) == "Nvidia: 171%"
