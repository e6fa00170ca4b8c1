import pytest
from layer.mock_llm import MockLLM
from refunding import cases

import solvi_engine as sv
from solvi_workbench.data import refunds


@pytest.fixture
def llm():
    with MockLLM() as server:
        yield server


@pytest.fixture(scope="session")
def refunds_folder(tmp_path_factory):
    with sv.Workspace(folder := tmp_path_factory.mktemp("refunds")) as workspace:
        system = sv.build("decision", refunds.examples(800), max_error=0.1, name="refunds", storage=workspace)
        system.ask_many(cases(200))
    return folder


@pytest.fixture
def workspace(copy_workspace, refunds_folder):
    with copy_workspace(refunds_folder) as opened:
        yield opened
