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
def filled(filled_folder, copy_workspace):
    with copy_workspace(filled_folder) as workspace:
        yield workspace


@pytest.fixture
def tamper(store_kind, workspace_location, request):
    """Runs SQL on the workspace's tables, as someone with a database tool would."""

    def on_sqlite(sql, *values):
        with closing(sqlite3.connect(workspace_location / "workspace.db")) as database, database:
            return database.execute(sql, values).fetchall()

    def on_postgres(sql, *values):
        server = request.getfixturevalue("postgres")
        server.execute(f"SET search_path = {workspace_location.rpartition('=')[2]}")
        cursor = server.execute(sql.replace("?", "%s"), values)
        return cursor.fetchall() if cursor.description else []

    return on_sqlite if store_kind == "sqlite" else on_postgres
