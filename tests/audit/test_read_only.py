"""Verifying and backing up a folder that cannot be written."""

import lzma
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from audit import sample

import solvi_engine as sv

RELEASED = Path(__file__).parent.parent / "released" / "stored"
MOUNT = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'


@pytest.fixture
def read_only(tmp_path):
    """Runs a command on a folder that it sees as read-only. Permissions do not hold for root, so that takes a mount."""

    def run(folder, *arguments, status=0):
        command = [sys.executable, "-P", "-m", "solvi_workbench", *map(str, arguments), "--workspace", folder]
        if os.geteuid() == 0:
            mounted = ["unshare", "--mount", "sh", "-c", MOUNT, folder]
            if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
                pytest.skip("root cannot make a read-only mount here")
            command = [*mounted, *command]
        folder.chmod(0o500)
        try:
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        finally:
            folder.chmod(0o700)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def format_of(folder):
    with closing(sqlite3.connect(folder / "workspace.db")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def test_a_released_workspace_is_verified_and_backed_up_as_it_stands(read_only, tmp_path):
    (folder := tmp_path / "old").mkdir()
    (folder / "workspace.db").write_bytes(lzma.decompress((RELEASED / "workspace.db.xz").read_bytes()))
    assert "all intact" in read_only(folder, "verify", "--checkpoint", RELEASED / "checkpoint.json")
    read_only(folder, "backup", "backup.db")
    with sv.Workspace.open_copy(tmp_path / "backup.db") as copy:
        assert copy.verify(RELEASED / "checkpoint.json").ok
    assert [file.name for file in folder.iterdir()] == ["workspace.db"] and format_of(folder) == 1
    sv.Workspace(folder).close()
    assert format_of(folder) == 2


def test_the_log_of_a_running_writer_is_read_and_writes_are_refused(read_only, workspace, tmp_path):
    decision = sample.claims(workspace).ask(sample.claim(1))
    read_only(workspace.folder, "backup", "backup.db")
    with sv.Workspace.open_copy(tmp_path / "backup.db") as copy:
        assert copy.records.get(decision.id).body
    assert "is read-only" in read_only(workspace.folder, "rebuild-views", status=2)


def test_an_end_that_was_cut_off_is_found(read_only, workspace, tamper):
    sample.claims(workspace).ask(sample.claim(1))
    workspace.close()
    tamper("DELETE FROM records WHERE kind = 'decision'")
    assert "came off the ledger's end" in read_only(workspace.folder, "verify", status=1)


def test_the_hook_asks_where_it_cannot_record(read_only, workspace):
    reply = read_only(workspace.folder, "hook", "claude")
    assert '"ask"' in reply and "not recorded" in reply and "read-only" in reply
