"""The built wheel, unpacked outside the checkout, does the main job on its own files."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from solvi_workbench.data import refunds

ROOT = Path(__file__).parent.parent
FOLDERS = {"solvi_engine": "solvi_engine", "app": "solvi_workbench"} | {
    name: f"solvi_workbench/{name}" for name in ("pages", "data", "spaces")
}


def test_the_wheel_holds_every_file_and_does_the_main_job(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    expected = {
        f"{name}/{file.relative_to(source / folder)}"
        for folder, name in FOLDERS.items()
        for file in (source / folder).rglob("*")
        if file.is_file()
    }
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path], cwd=source, check=True, capture_output=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(site)

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site), "SOLVI_WORKSPACE": "team"}
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment, text=True)

    assert run("-c", "import solvi_workbench.pages as p; print(p.__file__)").startswith(str(site))
    refunds.examples(600).to_csv(tmp_path / "past.csv", index=False)
    run("-m", "solvi_workbench", "build", "past.csv", "--label", "decision", "--name", "r", "--max-error", "0.1")
    run("-m", "solvi_workbench", "decide", "r", "past.csv", "--out", "out.csv")
    run("-m", "solvi_workbench", "report", "r", "--html", "report.html")
    assert "all intact" in run("-m", "solvi_workbench", "verify")
