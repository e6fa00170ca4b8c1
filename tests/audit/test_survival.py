"""Every acknowledged record is there, and the ledger verifies, whatever happened to the writers."""

import subprocess
import sys
from pathlib import Path

import solvi_engine as sv


def run(*arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def survive(trouble, folder):
    done = run("-m", "audit.writers", trouble, folder)
    acknowledged = done.stdout.split()
    with sv.Workspace(folder) as workspace:
        assert workspace.verify().problems == []
        stored = {record.id for record in workspace.records.search(limit=10**9)}
    assert len(set(acknowledged)) == len(acknowledged)
    assert stored >= set(acknowledged)
    return len(acknowledged), done.stderr


def test_200_kills(tmp_path):
    sv.Workspace(tmp_path).close()
    count, errors = survive("kills", tmp_path)
    assert count > 200
    assert not errors


def test_eight_processes_start_and_write_at_once(tmp_path):
    count, errors = survive("crowd", tmp_path)
    assert count >= 8 * (20 + 40 * 9)
    assert not errors


def test_a_full_disk(tmp_path):
    sv.Workspace(tmp_path).close()
    count, errors = survive("full_disk", tmp_path)
    assert count > 100
    assert errors.count("nothing of this step was saved") == 3


def test_opening_and_reading_load_nothing_heavy(filled_folder):
    code = (
        "import sys, solvi_engine as sv\n"
        "with sv.Workspace(sys.argv[1]) as workspace: workspace.records.search(sv.Query('person1'))\n"
        "print({'pandas', 'numpy', 'cryptography'} & {*sys.modules})"
    )
    assert run("-c", code, filled_folder).stdout == "set()\n"
