"""PostgreSQL servers of one's own, from the programs that are installed."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path


class Cluster:
    """Makes the data directory "main" in `folder`. Raises OSError or LookupError where that cannot be done."""

    def __init__(self, folder, settings=""):
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if not found:
            raise FileNotFoundError("PostgreSQL's initdb is not installed")
        self.programs, self.folder, self.settings = Path(found).resolve().parent, folder, settings
        self.user = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
        if self.user:
            shutil.chown(folder, self.user)
        self.run("initdb", "--no-sync", "--auth=trust", "--encoding=UTF8", "--locale=C", "-U", "postgres", "main")

    def run(self, program, *arguments):
        line = [self.programs / program, *arguments]
        subprocess.run(line, cwd=self.folder, user=self.user, check=True, capture_output=True)

    @contextmanager
    def serving(self, name, settings=""):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = f"-h 127.0.0.1 -p {port} -k {self.folder} {self.settings} {settings}"
        self.run("pg_ctl", "start", "--wait", "-D", name, "-l", f"{name}.log", "-o", options)
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}/postgres"
        finally:
            self.run("pg_ctl", "stop", "-m", "immediate", "-D", name)
