import json

import pytest
from browsing import choose_last, open_page, press, sees
from layer.mock_llm import completion, refusal
from playwright.sync_api import expect


@pytest.fixture
def fixture(tmp_path, questions):
    examples = [
        {"state": "a", "expected": {"urgent": True, "team": "billing", "anger": 1}, "tags": ["easy"]},
        {"state": "b", "expected": {"urgent": False, "team": "shipping"}},
    ]
    (path := tmp_path / "set.json").write_text(json.dumps({"questions": questions, "examples": examples}))
    return path


def test_a_fixture_is_scored_as_decision_lite_scores_it(cli, fixture, mock):
    mock.usual = completion({"urgent": 0.5, "team": {"billing": 0.9}, "anger": {"0": 0.5, "1": 0.5}})
    card = json.loads(cli("eval", "--dataset", fixture, "--json", env=mock.environment))
    assert {name: s["accuracy"] for name, s in card["by_question"].items()} == {"urgent": 0.5, "team": 0.5, "anger": 1}
    assert (card["accuracy"], card["by_tag"]["easy"]["accuracy"], card["tokens"]) == (0.6, 1, 220)
    assert card["ece"] == pytest.approx((3 * (2 / 3 - 0.5) + 2 * (0.9 - 0.5)) / 5)
    assert card["mean_confidence"] == pytest.approx(2 * 0.85 / 5)
    assert 0 < card["latency_ms"]["p50"] <= card["latency_ms"]["p95"]

    fixture.write_text(json.dumps(json.loads(fixture.read_text()), indent=4))
    mock.script = [refusal(400, "too long")]
    report = cli("eval", "--dataset", fixture, status=1, env=mock.environment)
    assert card["dataset_hash"][:16] in report
    assert "1 example failed: The model's server answered 400" in report


def test_a_faulty_fixture_names_its_field(cli, fixture):
    fixture.write_text(fixture.read_text().replace('"team": "shipping"', '"team": "shiping"'))
    assert "examples.1.expected.team: “shiping” is not an option" in cli("eval", "--dataset", fixture, status=2)
    fixture.write_text("size,queue\n1,small")
    assert "--label" in cli("eval", "--dataset", fixture, status=2)


def test_a_table_scores_a_system_and_records_nothing(tmp_path, cli, workspace, tickets):
    (tmp_path / "new.csv").write_text("size,queue\n5,small\n590,large\n20,large\n7,\n550,large\n")
    count = workspace.records.count()
    card = json.loads(cli("eval", "--dataset", "new.csv", "--label", "queue", "--backend", "tickets", "--json"))
    assert (card["examples"], card["accuracy"], workspace.records.count()) == (4, 0.75, count)


def test_a_system_is_wrong_where_it_gives_an_answer_that_the_table_lacks(tmp_path, cli, tickets):
    (tmp_path / "new.csv").write_text("size,queue\n5,small\n590,huge\n")
    card = json.loads(cli("eval", "--dataset", "new.csv", "--label", "queue", "--backend", "tickets", "--json"))
    assert (card["accuracy"], card["failed"]) == (0.5, 0)


def test_the_page_compares_back_ends_and_shows_outcomes(serve, visit, layer, mock, questions):
    page = visit(serve(env=mock.environment | {"DECISION_API_KEY": "sk-synthetic-key"}).url + "/backends")
    expect(page.get_by_text("Nothing has been asked yet")).to_be_visible()
    page.get_by_text("Support triage").click()
    expect(page.get_by_text("about 24 calls")).to_be_visible()
    assert not mock.requests

    mock.script = [completion({"urgent": 0.9}, model="<b>mock</b>")]
    layer.record_outcome(layer.evaluate("x", {"urgent": questions["urgent"]}).id, True)
    page.get_by_role("button", name="Compare").click()
    team = page.get_by_role("row").filter(has_text="team")
    expect(team.get_by_role("cell").nth(2)).to_have_text("33.3%")  # the mock always says billing
    assert float(team.get_by_role("cell").nth(1).inner_text().rstrip("%")) > 70
    expect(page.get_by_text("<b>mock</b>", exact=True)).to_be_visible()
    expect(page.get_by_text("1 of 1 answer judged")).to_be_visible()
    assert "sk-synthetic" not in page.content()

    asked, mock.usual = len(mock.requests), mock.hang
    page.get_by_role("button", name="Compare").click()
    sees(page, "Asking openai: 0 of 24 done, and no reply for")
    open_page(page, "Team")
    page.get_by_test_id("stSidebarNav").get_by_role("link", name="Back ends").click()
    page.get_by_role("button", name="Stop").click()
    sees(page, "It was stopped")
    assert len(mock.requests) <= asked + 8
    sees(page, "2,640 /")  # the earlier comparison

    mock.usual = completion({"team": {"billing": 1}, "urgent": 0.5}, usage=None)
    page.get_by_role("radio", name="Support triage").click()
    press(page, "Compare")
    sees(page, "of its tokens are estimated")
    colleague = visit(page.url.partition("?")[0], name="Bo")
    sees(colleague, "of its tokens are estimated")
    choose_last(colleague, "Comparison")
    sees(colleague, "2,640 /")
