import pytest


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A project in a home of its own, as the labelled commands assume it."""
    home = tmp_path / "home"
    root = home / "work/shop"
    for folder in (root / ".git", root / "src", root / "packages/web", root / "packages/api", home / "work/shared"):
        folder.mkdir(parents=True)
    (root / "shared").symlink_to(home / "work/shared")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    for name in ("CLAUDE_PROJECT_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", "SOLVI_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)
    return root
