"""The docs' examples run, their links lead somewhere, and every command and public name is in them."""

import re
import shlex
from pathlib import Path

import click
import pytest
from forking import run_python

import solvi_engine as sv
from solvi_workbench.cli import main

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
EXAMPLES = {page.name: found for page in PAGES if (found := re.findall(r"```python\n(.*?)```", page.read_text(), re.S))}


def commands_in(page):
    """The arguments of each of our commands in the page's shell examples."""
    lines = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)).replace("\\\n", "")
    return [shlex.split(line, comments=True) for line in re.findall(r"solvi-workbench ([^)\n]*)", lines)]


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_run(name, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(EXAMPLES[name]))
    done = run_python("example.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    # A tutorial's commands work on the files that its Python has written.
    for arguments in commands_in(ROOT / "docs" / name) if name.startswith("tutorial") else ():
        if arguments[0] != "serve":
            done = run_python("-m", "solvi_workbench", *arguments, cwd=tmp_path, env={"SOLVI_WORKSPACE": "office"})
            assert done.returncode == 0, (arguments, done.stderr)


@pytest.mark.parametrize("page", [page for page in PAGES if commands_in(page)], ids=lambda page: page.name)
def test_the_shell_examples_name_real_commands_and_options(page):
    for arguments in commands_in(page):
        command = main
        while isinstance(command, click.Group):
            command = command.commands[arguments.pop(0)]
        context = click.Context(command)
        _, unexpected, _ = command.make_parser(context).parse_args(arguments)
        assert unexpected == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_names_every_command_and_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text()
    commands = [*main.commands]
    commands += [name for group in main.commands.values() if isinstance(group, click.Group) for name in group.commands]
    assert [name for name in (*commands, *sv.__all__) if not re.search(rf"`(\w+ )?{name}\b", reference)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
