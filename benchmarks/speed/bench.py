"""What the parts of a run share: the two environments, and workspaces that are filled once."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

OURS, PEER = "solvi_engine", "solvi"
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
LEDGERS, TEAMS = (1_000, 100_000), (1_000, 1_000_000)
LEAVE = "benchmarks.speed.leave"


class Team(NamedTuple):
    folder: Path
    fact: str
    decision: str


class Bench:
    def __init__(self, scratch: Path, data: Path, peer: str, quick: bool) -> None:
        self.scratch, self.data, self.quick = scratch, data, quick
        self.python = {OURS: sys.executable, PEER: peer}

    def sizes(self, sizes: Sequence[int]) -> Sequence[int]:
        return sizes[:1] if self.quick else sizes

    def program(self, library: str) -> str:
        return str(Path(self.python[library]).with_name("solvi" if library == PEER else "solvi-workbench"))

    def folder(self, *names: object) -> Path:
        folder = self.scratch / "-".join(map(str, names))
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def work(self, module: str, name: str, library: str, size: int) -> dict[str, Any]:
        """The results of a worker. They are kept with what it stored, so that it runs once."""
        folder = self.folder(name, library, size)
        if not (results := folder / "results.json").exists():
            shutil.rmtree(folder)  # what an interrupted run left
            folder.mkdir()
            command = [self.python[library], "-m", "benchmarks.speed.worker", f"benchmarks.speed.{module}", name]
            command += [library, str(size), str(folder), str(self.data)]
            threads = ONE_THREAD if module == "in_both" else {}
            results.write_bytes(subprocess.check_output(command, env=os.environ | threads))
        return dict(json.loads(results.read_bytes()))

    def ledgers(self, size: int) -> tuple[str, str]:
        """Ours and the peer's, with the same rule decisions."""
        for library in (OURS, PEER):
            self.work("in_both", "rules", library, size)
        return str(self.folder("rules", OURS, size)), str(self.folder("rules", PEER, size) / "peer.db")

    def copies(self, size: int) -> tuple[str, str]:
        """As `ledgers`, for work that adds many records."""
        (folder, store), copy = self.ledgers(size), mkdtemp(dir=self.scratch)
        copies = shutil.copytree(folder, f"{copy}/ours"), shutil.copy(store, copy)
        os.sync()  # or a timed commit would wait for these files
        return copies

    def team(self, size: int) -> Team:
        return Team(self.folder("fill", OURS, size), **self.work("team", "fill", OURS, size))
