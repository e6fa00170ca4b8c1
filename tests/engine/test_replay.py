import itertools
import subprocess
import sys
from dataclasses import dataclass
from datetime import date

import leave
import pytest

import solvi_engine as sv

YES_NO = sv.Question("ok", "Is it fine?", sv.Answer.yes_no())


def test_decisions_replay_after_a_restart_and_the_version_is_stored_once(tmp_path):
    for _ in range(2):
        with sv.Workspace(tmp_path) as workspace:
            leave.system(workspace).ask_many([leave.case(), leave.case(balance=1), leave.case(start=None)])
    with sv.Workspace(tmp_path) as workspace:
        assert "its code is not loaded" in workspace.replay().problems[0].message
        findings = workspace.replay(leave.system())
        assert (findings.ok, findings.count, findings.notes) == (True, 6, [])
        assert len(workspace.versions.of("leave")) == 1


def test_replay_names_the_step_that_differs_and_says_that_its_code_changed(workspace):
    same, moved = leave.system(workspace).ask_many([leave.case(today=date(2026, 1, 1)), leave.case()])
    before = workspace.records.count()
    findings = workspace.replay(leave.system(workspace, notice_days=30))
    (problem,) = findings.problems
    assert (problem.record, problem.step) == (moved.id, "enough_notice")
    assert "The code of enough_notice has changed since" in problem.message
    assert workspace.replay(leave.system(notice_days=30), decision_id=same.id).ok
    assert workspace.records.count() == before


def test_a_step_that_reads_the_outside_world_is_told_from_changed_code(workspace):
    catalog, clock = sv.Catalog(), itertools.count()
    catalog.rule("ok")(lambda tick: True)

    @catalog.fn
    def tick():
        return next(clock)

    sv.System(catalog, [YES_NO], storage=workspace).ask({})
    (problem,) = workspace.replay().problems
    assert "step tick gave 0 then and gives 1 now. Neither the code nor the model has changed" in problem.message


def test_computed_objects_and_steps_that_change_their_input_replay(workspace):
    @dataclass
    class Basket:
        items: list

    catalog = sv.Catalog()
    catalog.rule("ok")(lambda basket: len(basket.items) == 1)

    @catalog.fn
    def basket(items):
        items.pop()
        return Basket(items)

    decision = sv.System(catalog, [YES_NO], storage=workspace).ask({"items": [1, 2]})
    assert workspace.records.decision(decision.id).trace.input == {"items": [1, 2]}
    assert workspace.replay().ok


def test_a_batch_with_a_bad_row_stores_nothing(workspace):
    system = leave.system(workspace)
    system.ask(leave.case())
    before = workspace.records.count()
    for bad, message in ((object(), "Row 2: “extra” cannot be recorded"), ("\ud800", "half of a character")):
        with pytest.raises(sv.SolviError, match=message):
            system.ask_many([leave.case(), leave.case(extra=bad)])
    assert workspace.records.count() == before
    assert workspace.verify().ok


def test_a_rule_record_is_under_a_kilobyte(workspace):
    record = workspace.records.get(leave.system(workspace).ask(leave.case()).id)
    assert sum(len(part) for part in record[1:]) < 1_000


def test_the_public_names():
    assert sv.__all__ == dir(sv)
    assert all(getattr(sv, name) for name in sv.__all__)
    assert {"Workspace", "read_table", "Catalog", "Question", "Answer", "System", "build", "SolviError"} <= {
        *sv.__all__
    }


def test_deciding_by_rules_loads_no_heavy_library(workspace):
    program = f"""
import sys, leave, solvi_engine as sv
with sv.Workspace({str(workspace.folder)!r}) as workspace:
    leave.system(workspace).ask(leave.case())
print(sorted({{"numpy", "pandas", "sklearn", "onnxruntime", "streamlit"}} & set(sys.modules)))
"""
    folder = leave.__file__.removesuffix("leave.py")
    assert subprocess.check_output([sys.executable, "-c", program], cwd=folder, text=True).strip() == "[]"
