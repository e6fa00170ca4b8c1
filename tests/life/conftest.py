import pytest


@pytest.fixture(autouse=True)
def sound(workspace):
    """Whatever a test did, the ledger verifies and replays, and so its views are what a rebuild would give."""
    yield
    assert workspace.verify().problems == []
    assert workspace.replay().problems == []
