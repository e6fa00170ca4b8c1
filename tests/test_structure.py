"""The shape that the code is meant to keep."""

import ast
import graphlib
import inspect
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import grimp
import pytest

import solvi_engine as sv

ROOT = Path(__file__).parent.parent
ENGINE = ROOT / "solvi_engine"
SOURCES = {
    path: ast.parse(path.read_text())
    for folder in ("solvi_engine", "app", "pages", "spaces", "data")
    for path in (ROOT / folder).rglob("*.py")
}
COLUMNS = re.compile(r"\(\w+ (?:INTEGER|TEXT)|\(\{\}")  # how a table's definition starts
NAMED = re.compile(r"\b(?:FROM|JOIN|INTO|UPDATE) (\w+)")


def text_of(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(text_of(part) or "{}" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def test_a_table_is_queried_only_by_the_package_that_defines_it():
    owners = {"records": ENGINE / "ledger"}
    for path, tree in SOURCES.items():
        for node in (node for node in ast.walk(tree) if isinstance(node, ast.Dict)):
            pairs = zip(map(text_of, node.keys), map(text_of, node.values), strict=True)
            owners |= {table: path.parent for table, definition in pairs if table and COLUMNS.match(definition)}
    assert {"queue", "outcomes", "facts", "claims"} <= owners.keys()
    strays = {
        f"{path.relative_to(ROOT)} queries {table}"
        for path, tree in SOURCES.items()
        for statement in ast.walk(tree)
        if isinstance(statement, ast.Assign | ast.Expr | ast.Return | ast.For | ast.If)
        for sql in [" ".join(map(text_of, ast.walk(statement)))]
        for table in NAMED.findall(sql)
        if owners.get(table, path.parent) != path.parent and not (table in ("records", "answers") and "JOIN" in sql)
    }
    assert not strays, "\n".join(sorted(strays))


def test_no_files_of_the_engine_import_each_other_in_a_circle():
    graph = grimp.build_graph("solvi_engine", cache_dir=None)  # it counts imports for typing and inside functions
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_no_class_name_is_used_twice():
    nodes = (node for tree in SOURCES.values() for node in ast.walk(tree))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == ["Scores"]  # both are documented names


@pytest.mark.parametrize("folder", ["solvi_engine", "app"])
def test_few_modules_lie_loose(folder):
    assert len([path.name for path in (ROOT / folder).glob("[!_]*.py")]) <= 6


def test_every_public_name_explains_its_parameters(workspace):
    parts = ("reviews", "records", "teamwork", "money", "doubts", "outcomes", "accounts", "webhooks")
    exported = [getattr(sv, name) for name in sv.__all__]
    public = list(exported)
    for owner in filter(inspect.isclass, [*exported, *(type(getattr(workspace, part)) for part in parts)]):
        methods = inspect.getmembers(owner, lambda member: inspect.isfunction(member) or inspect.ismethod(member))
        public += [each for name, each in methods if name[0] != "_" and each.__module__.startswith("solvi_engine")]
    lacking = {}
    for each in public:
        # A dataclass without a docstring gets its signature as one.
        text = "" if (inspect.getdoc(each) or "").startswith(f"{each.__name__}(") else inspect.getdoc(each) or ""
        names = () if each is sv.SolviError else inspect.signature(each).parameters
        names = set() if getattr(each, "_is_protocol", False) else set(names) - {"self"}
        if (missing := names - set(re.findall(r"\w+", text))) or not text:
            lacking[each.__qualname__] = sorted(missing)
    assert not lacking, "\n".join(f"{name}: {missing or 'no docstring'}" for name, missing in lacking.items())


def test_a_system_of_rules_loads_no_numpy(tmp_path):
    sv.Workspace(tmp_path).close()  # Only making one does.
    program = (
        "import sys, solvi_engine as sv; workspace = sv.Workspace(sys.argv[1]); "
        "question = sv.Question('pay', 'Pay?', sv.Answer.yes_no()); "
        "always = [{'when': [{'column': 'note', 'op': 'blank'}], 'then': 'yes'}]; "
        "sv.System(None, [question], storage=workspace, conditions=always).ask({'note': None}); "
        "print(workspace.verify().ok, 'numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True) == "True False\n"
