"""Writers that are killed, run out of disk or compete. Each forks from this process and prints the ids it got."""

import os
import random
import resource
import signal
import sys
import time

from audit import sample

import solvi_engine as sv


def write(folder, rounds, started=None):
    with sv.Workspace(folder) as workspace:
        system = sample.claims(workspace)
        for number in range(rounds):
            decisions = system.ask_many(map(sample.claim, range(9))) if number % 3 else [system.ask(sample.claim(10))]
            os.write(1, " ".join(decision.id for decision in decisions).encode() + b"\n")
            if number % 4 == 1:
                for claim in workspace.reviews.claim(f"reviewer {os.getpid()}"):
                    os.write(1, workspace.reviews.answer(claim, "pay").encode() + b"\n")
            if number % 10 == 2:
                workspace.checkpoint()
            if started and not number:
                os.write(started, b".")


def forked(work, *arguments):
    if pid := os.fork():
        return pid
    status = 1
    try:
        work(*arguments)
        status = 0
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(status)


def kills(folder):
    draw = random.Random(1)
    for _ in range(200):
        waiting, started = os.pipe()
        pid = forked(write, folder, 10**6, started)
        os.close(started)
        assert os.read(waiting, 1)
        time.sleep(draw.random() * 0.02)
        os.kill(pid, signal.SIGKILL)
        assert os.waitpid(pid, 0)[1] == signal.SIGKILL
        os.close(waiting)


def crowd(folder):
    import sqlite_utils  # noqa: F401  Each would load it to start the workspace.

    for pid in [forked(write, folder, 60) for _ in range(8)]:
        assert os.waitpid(pid, 0)[1] == 0


def full_disk(folder):
    """No file may grow past the limit, which rises each round. Then there is room again."""
    for limit in (300_000, 700_000, 1_500_000, resource.RLIM_INFINITY):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        try:
            write(folder, 20 if limit == resource.RLIM_INFINITY else 10**6)
        except sv.SolviError as error:
            print(error, file=sys.stderr)


if __name__ == "__main__":
    import cryptography.hazmat.primitives.asymmetric.ed25519  # noqa: F401  Loaded once, so that each fork starts at once.

    sample.claims(), sv.Workspace
    {"kills": kills, "crowd": crowd, "full_disk": full_disk}[sys.argv[1]](sys.argv[2])
