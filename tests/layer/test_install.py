import asyncio
import json
import tomllib

import pytest
from mcp import Client, StdioServerParameters

from solvi_workbench.integrations.installer import Installer

NAME = "solvi-workbench"


@pytest.fixture
def home(tmp_path):
    for folder in (".cursor", ".config/Code/User", "Library/Application Support/Code/User", ".pi/agent/npm"):
        (tmp_path / "home" / folder).mkdir(parents=True)
    return tmp_path / "home"


@pytest.fixture
def run(cli, home):
    """The command in a scratch project with a fake home. It gives each target's status."""
    places = dict.fromkeys(
        ("XDG_CONFIG_HOME", "APPDATA", "NANOCLAW_TEMPLATES_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME"), ""
    )
    env = places | {"HOME": str(home), "USERPROFILE": str(home), "DECISION_API_KEY": "sk-synthetic-key"}

    def statuses(command, target, *options, status=0):
        run.said = cli(command, "--target", target, *options, "--json", status=status, env=env)
        return status == 2 or {report["target"]: report["status"] for report in json.loads(run.said)["targets"]}

    run = statuses
    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".bak" not in path.name}


def test_there_are_22_targets(cli):
    kinds = [target["kind"] for target in json.loads(cli("list-targets", "--json"))]
    assert [kinds.count(kind) for kind in ("native", "skill", "plugin")] == [8, 4, 10]


@pytest.mark.parametrize("scope", [[], ["--scope", "user"]])
def test_every_target_installs_once_and_leaves_nothing_of_ours(tmp_path, run, scope):
    planned = run("install", "all", "--dry-run", *scope)
    assert not contents(tmp_path)
    assert run("install", "all", *scope) == planned
    assert "mcpServers" in json.loads(run.said)["registration"]
    installed = contents(tmp_path)
    assert not any(b"sk-synthetic" in text for text in installed.values())
    assert "changed" not in run("install", "all", *scope).values()
    run("uninstall", "all", "--purge-config", "--dry-run", *scope)
    assert contents(tmp_path) == installed
    run("uninstall", "all", "--purge-config", *scope)
    assert {text.strip() for text in contents(tmp_path).values()} <= {b"", b"{}"}


def test_the_registered_command_serves(tmp_path, run):
    run("install", "claude")
    entry = json.loads((tmp_path / ".mcp.json").read_text())["mcpServers"][NAME]

    async def stats():
        async with Client(StdioServerParameters(**entry)) as client:
            return (await client.call_tool("decision_stats")).structured_content

    assert asyncio.run(stats())["totalDecisions"] == 0
    assert (tmp_path / "team/workspace.db").exists()


def test_the_rest_of_a_file_survives_with_a_backup(home, run):
    before = {
        home / "linked.json": '{\n\t"theme": "dünn",\n\t"mcpServers": {\n\t\t"other": {}\n\t}\n}\n',
        home / ".codex/config.toml": '# mine\nmodel = "x"  # why\n\n[mcp_servers.other]\ncommand = "o"\n',
        home / ".reasonix/config.toml": '[[plugins]]\nname = "other"\n',
    }
    for path, text in before.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.chmod(0o600)
    (home / ".claude.json").symlink_to("linked.json")
    assert set(run("install", "claude,codex,reasonix", "--scope", "user").values()) == {"changed"}
    claude, codex, reasonix = (path.read_text() for path in before)
    assert list(json.loads(claude)["mcpServers"]) == list(tomllib.loads(codex)["mcp_servers"]) == ["other", NAME]
    assert [plugin["name"] for plugin in tomllib.loads(reasonix)["plugins"]] == ["other", NAME]
    assert (home / ".claude.json.bak").read_text() == before[home / "linked.json"]
    assert {path.stat().st_mode & 0o777 for path in [*before, *home.rglob("*.bak")]} == {0o600}
    run("uninstall", "claude,codex,reasonix", "--scope", "user")
    assert [path.read_text().strip() for path in before] == [text.strip() for text in before.values()]
    assert (home / ".claude.json.bak.1").read_text() == claude


def test_installing_again_keeps_the_users_variables(tmp_path, run):
    ours = {"command": NAME, "args": ["mcp"], "env": {"DECISION_MODE": "sampling"}}
    (config := tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {NAME: ours}}))
    run("install", "claude", "--workspace", "elsewhere")
    entry = json.loads(config.read_text())["mcpServers"][NAME]
    assert (entry["env"], entry["args"][-1]) == (ours["env"], str(tmp_path / "elsewhere"))


def test_what_cannot_be_parsed_or_is_not_ours_is_left_alone(tmp_path, run):
    files = {
        "claude": (".mcp.json", b'{"mcpServers": {"solvi-workbench": {"command": "theirs"}}}'),
        "codex": (".codex/config.toml", b"[broken"),
        "opencode": ("opencode.json", b'{ // a comment\n"mcp": {}}'),
        "qwen": (".qwen/settings.json", b'{"mcpServers": []}'),
        "kilo": (".kilo/kilo.json", b'{"a": 1, "a": 2}'),
        "devin": (".devin/mcp_config.json", b"\xff\xfe"),
        "trae": (f".trae/skills/{NAME}/SKILL.md", b"My own skill"),
    }
    for name, content in files.values():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    before = contents(tmp_path)
    for command in ("install", "uninstall"):
        assert run(command, ",".join(files), status=1) == dict.fromkeys(files, "left alone")
    assert contents(tmp_path) == before
    assert not list(tmp_path.rglob("*.bak"))


@pytest.mark.parametrize(
    "content", ['{"a": 1e999}', '{"a": 0.12345678901234567890123}', f'{{"mcpServers": {{"{NAME}": false}}}}']
)
def test_a_value_that_would_not_survive_leaves_its_file_alone(tmp_path, run, content):
    (tmp_path / ".mcp.json").write_text(content)
    assert run("install", "claude", status=1) == {"claude": "left alone"}
    assert (tmp_path / ".mcp.json").read_text() == content


def test_mistaken_options_change_nothing(tmp_path, run):
    run("install", "claude,cursr", status=2)
    assert "Did you mean “cursor”" in run.said
    run("uninstall", "kiro", "--purge-config", status=2)
    assert run("install", "kiro", "--scope", "project", status=1) == {"kiro": "skipped"}
    assert not contents(tmp_path)


def test_each_clients_own_folder_is_followed(tmp_path, home, monkeypatch):
    folders = {name: tmp_path / name for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "APPDATA")}
    for name, folder in (folders | {"HOME": home, "XDG_CONFIG_HOME": ""}).items():
        monkeypatch.setenv(name, str(folder))
    with monkeypatch.context() as windows:
        windows.setattr("sys.platform", "win32")
        installer = Installer("user")
    targets = ("claude", "codex", "opencode", "devin")
    files = [
        folders["CLAUDE_CONFIG_DIR"] / ".claude.json",
        folders["CODEX_HOME"] / "config.toml",
        home / ".config/opencode/opencode.json",
        folders["APPDATA"] / "devin/mcp_config.json",
    ]
    for step in (installer.install, installer.uninstall):
        assert [step(target).files for target in targets] == [[str(file)] for file in files]
