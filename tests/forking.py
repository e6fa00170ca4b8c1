"""Starts Python programs as forks of one process that has imported the libraries, which saves seconds each time.

Only libraries are shared. Each program is a process of its own, and imports the workbench as a user's would.
"""

import atexit
import gc
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

LIBRARIES = [
    *("argon2", "click", "cryptography.hazmat.primitives.asymmetric.ed25519", "fastapi", "httpx", "jinja2"),
    *("jsonschema", "msgspec", "pandas", "plotly.graph_objects", "prometheus_client", "psycopg", "psycopg_pool"),
    *("pyarrow.parquet", "pydantic.v1", "scipy.stats", "sklearn.cluster", "sklearn.feature_extraction.text"),
    *("sklearn.linear_model", "streamlit", "streamlit.emojis", "streamlit.web.bootstrap", "uvicorn", "uvloop"),
]
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "TMPDIR", "OMP_", "OPENBLAS_", "STREAMLIT_")
TESTS = Path(__file__).resolve().parent

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(LIBRARIES)
_usual = dict(os.environ)


class Fork(_context.Process):
    """A running program, with the methods of `subprocess.Popen` that wait for one and stop it."""

    def __init__(self, arguments, cwd, env, out, errors):
        super().__init__()
        self.arguments, self.cwd, self.env, self.files = arguments, cwd, env, (out, errors)
        self.start()

    def run(self):
        gc.freeze()  # A collection would walk all the libraries, and so copy their memory.
        for descriptor, path in enumerate(self.files, 1):
            os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
        os.chdir(self.cwd)
        os.environ.clear()
        os.environ.update(self.env)
        sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() not in (TESTS, TESTS.parent)]
        try:
            if self.arguments[0] == "-m":
                sys.argv = self.arguments[1:]
                runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
            else:
                sys.argv = self.arguments
                sys.path.insert(0, str(Path(sys.argv[0]).resolve().parent))
                runpy.run_path(sys.argv[0], run_name="__main__")
        finally:
            atexit._run_exitfuncs()

    def poll(self):
        return self.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self.join(timeout)
        if self.exitcode is None:
            raise subprocess.TimeoutExpired(self.arguments, timeout)
        return self.exitcode

    def send_signal(self, number):
        if self.exitcode is None:
            os.kill(self.pid, number)


def start_python(*arguments, cwd, env=None, out, errors):
    """Starts `python -m MODULE ...` or `python SCRIPT ...`, appending what it prints to two files.

    `env` is added to the environment. A setting that Python or a library reads as it starts gets a new interpreter.
    """
    arguments, env = [*map(str, arguments)], os.environ | {name: str(value) for name, value in (env or {}).items()}
    out.touch()
    errors.touch()
    if not any(name.startswith(READ_AT_START) for name, _ in env.items() ^ _usual.items()):
        return Fork(arguments, cwd, env, out, errors)
    with out.open("a") as stdout, errors.open("a") as stderr:
        line = [sys.executable, *(["-P"] if arguments[0] == "-m" else []), *arguments]
        return subprocess.Popen(line, cwd=cwd, env=env, stdout=stdout, stderr=stderr)


def run_python(*arguments, cwd, env=None):
    """As `start_python`, but waits, and returns what `subprocess.run` would."""
    with tempfile.TemporaryDirectory() as folder:
        out, errors = Path(folder, "out"), Path(folder, "errors")
        process = start_python(*arguments, cwd=cwd, env=env, out=out, errors=errors)
        try:
            process.wait()
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, process.returncode, out.read_text(), errors.read_text())
