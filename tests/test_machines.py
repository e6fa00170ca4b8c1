"""What differs from one machine to the next. `scripts/check-platforms` checks the dependencies' wheels."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

import solvi_engine as sv
from solvi_engine.atomic import overwrite

ROOT = Path(__file__).parent.parent


def test_an_old_sqlite_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 35, 5))
    with pytest.raises(sv.SolviError, match=r"needs 3\.36 or later"):
        sv.Workspace(tmp_path / "team")
    assert not (tmp_path / "team").exists()


def test_on_macos_writes_pass_the_drives_cache(workspace, tmp_path, monkeypatch):
    assert workspace.ledger.database.rows("PRAGMA fullfsync") == [(1,)]
    asked = []
    with monkeypatch.context() as macos:
        macos.setattr("sys.platform", "darwin")
        macos.setitem(sys.modules, "fcntl", SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda _, what: asked.append(what)))
        overwrite(tmp_path / "key", b"1")
    assert asked == [51, 51]  # the file and its folder


def test_compose_passes_on_every_variable_of_the_back_ends_and_of_oidc():
    source = "".join((ROOT / name).read_text() for name in ("docs/decision-layer.md", "app/server/login.py"))
    wanted = set(re.findall(r"(?:DECISION|SOLVI_OIDC)_[A-Z_]+", source)) - {"DECISION_PYTHON"}
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    assert len(wanted) > 20
    assert wanted <= set(services["one"]["environment"]) == set(services["two"]["environment"])
