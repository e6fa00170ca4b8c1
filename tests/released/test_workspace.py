"""A workspace that the first release made (see `make.py`) opens, proves itself and goes on deciding as it did."""

import json
import lzma
import shutil
from pathlib import Path

import pytest
from released.answers import QUESTIONS, decide, load, verdicts

import solvi_engine as sv

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "expected.json").read_text(encoding="utf-8"))
KEY, SYSTEMS = EXPECTED["key"], EXPECTED["systems"]
CHECKPOINT = (STORED / "checkpoint.json").read_text()

each_system = pytest.mark.parametrize("name", QUESTIONS)


def only(fields, rows):
    return [[row[field] for field in fields] for row in rows]


def assert_intact(workspace):
    assert workspace.verify(CHECKPOINT, key=KEY).problems == []
    assert workspace.replay(load(workspace, "second_look")).problems == []


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Opened once, so that any rebuilding of the views is not repeated for each copy."""
    folder = tmp_path_factory.mktemp("released")
    (folder / "workspace.db").write_bytes(lzma.decompress((STORED / "workspace.db.xz").read_bytes()))
    sv.Workspace(folder, create=False).close()
    return folder


@pytest.fixture
def released(folder, tmp_path):
    with sv.Workspace(shutil.copytree(folder, tmp_path / "copy"), create=False) as workspace:
        yield workspace


@pytest.fixture(scope="module")
def further(folder, tmp_path_factory):
    """Today's verdicts on the cases that the release decided on a copy."""
    with sv.Workspace(shutil.copytree(folder, tmp_path_factory.mktemp("further") / "copy")) as workspace:
        return {name: verdicts(name, decide(load(workspace, name), SYSTEMS[name]["cases"])) for name in QUESTIONS}


def test_it_verifies_and_replays(released):
    assert released.systems() == sorted(QUESTIONS)
    assert_intact(released)


@each_system
def test_it_reports_by_group_and_by_period(released, name):
    system = load(released, name)
    column, routes = system.columns[0].name, released.records.routes(name)
    assert released.report(name, by=column).volumes.routes == routes
    assert not system.spec.settings.head or system.groups(column).overall.cases > 0


def test_its_receipt_holds():
    assert sv.verify_receipt((STORED / "receipt.json").read_text(), KEY).ok


@each_system
def test_a_system_has_its_status_and_report(released, name):
    status = released.status(name)
    assert status.version.number == (2 if name == "table" else 1)
    assert status.decided > 0
    assert "%" in load(released, name).explain()


@each_system
def test_stored_decisions_read_as_they_did(folder, cli, tmp_path, name):
    cli("export", name, "--workspace", folder, "--out", "decisions.json")
    rows = {row["decision_id"]: row for row in json.loads((tmp_path / "decisions.json").read_text(encoding="utf-8"))}
    prefixes = [f"{question}_" for question in QUESTIONS[name]] if len(QUESTIONS[name]) > 1 else [""]
    columns = [[prefix + column for column in ("answer", "answered_by", "why")] for prefix in prefixes]
    found = [[rows[id][column] for column in three] for id in SYSTEMS[name]["ids"] for three in columns]
    assert found == only(["answer", "by", "why"], SYSTEMS[name]["stored"])


@each_system
def test_further_cases_get_the_same_answers_and_routes(further, name):
    assert only(["answer", "by"], further[name]) == only(["answer", "by"], SYSTEMS[name]["further"])


@each_system
def test_further_cases_get_the_same_reasons(further, name):
    assert only(["why"], further[name]) == only(["why"], SYSTEMS[name]["further"])


def test_it_verifies_and_replays_after_more_decisions_and_a_revision(released):
    for name in QUESTIONS:
        decide(load(released, name), SYSTEMS[name]["cases"])
    revised = released.system("table").revise(max_error=0.2)
    assert "s1" in {decision.by for decision in decide(revised, SYSTEMS["table"]["cases"])}
    assert released.status("table").version.number == 3
    assert_intact(released)
