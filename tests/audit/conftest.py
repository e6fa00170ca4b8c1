import shutil
import sqlite3
from contextlib import closing

import pytest
from audit import sample

import solvi_engine as sv


@pytest.fixture(scope="session")
def filled_folder(tmp_path_factory):
    """A closed workspace with more than one block of records. Copy it before any change."""
    folder = tmp_path_factory.mktemp("filled")
    with sv.Workspace(folder) as workspace:
        sample.fill(workspace, decisions=520)
    return folder


@pytest.fixture
def filled(filled_folder, tmp_path):
    """An open copy, in the folder that `cli` and `serve` use."""
    with sv.Workspace(shutil.copytree(filled_folder, tmp_path / "team")) as workspace:
        yield workspace


@pytest.fixture
def tamper(tmp_path):
    """Runs SQL on the workspace's file, as someone with a database tool would."""

    def run(sql, *values):
        with closing(sqlite3.connect(tmp_path / "team" / "workspace.db")) as database, database:
            return database.execute(sql, values).fetchall()

    return run
