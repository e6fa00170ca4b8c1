"""What the command line loads as it starts."""

import pkgutil
import subprocess
import sys
from importlib import import_module

import solvi_engine as sv
from solvi_workbench import cli


def loaded_by(*arguments, cwd=None):
    """The modules that a new interpreter holds after the command."""
    program = (
        "import sys; from solvi_workbench.cli import main; main(standalone_mode=False); "
        "print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", program, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stderr.split())


def test_the_table_names_each_command_of_each_module():
    modules = {each.name: import_module(f"{cli.__name__}.{each.name}") for each in pkgutil.iter_modules(cli.__path__)}
    defined = {name: set(module.commands.commands) for name, module in modules.items() if hasattr(module, "commands")}
    assert {name: set(commands.split()) for name, commands in cli.COMMANDS.items()} == defined


def test_only_the_module_of_the_command_is_loaded():
    ours = {name for name in loaded_by("status", "--help") if name.startswith("solvi_workbench.cli.")}
    assert {name.rpartition(".")[2] for name in ours} & set(cli.COMMANDS) == {"monitoring"}


def test_a_mistyped_command_gets_a_suggestion(cli):
    assert "status" in cli("statsu", status=2)


def test_deciding_a_csv_file_loads_nothing_for_other_formats(workspace, tmp_path):
    question = sv.Question("pay", "Pay?", sv.Answer.yes_no())
    always = [{"when": [{"column": "amount", "op": "blank"}], "then": "yes"}]
    sv.System(None, [question], storage=workspace, conditions=always).ask({"amount": 1})
    (tmp_path / "cases.csv").write_text("amount\n2\n3\n")
    loaded = loaded_by("decide", "pay", "cases.csv", "--out", "out.csv", "-w", workspace.folder, cwd=tmp_path)
    assert "pandas" in loaded and not loaded & {"xlsxwriter", "sqlite_utils"}
