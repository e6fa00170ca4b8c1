"""Long work as two servers on one workspace see it."""

import time

import pytest
from refunding import build

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import ALONE, Who
from solvi_engine.team.accounts import ROLES
from solvi_workbench.server import jobs
from solvi_workbench.server.jobs import JobOrigin, Jobs


@pytest.fixture
def server(workspace, monkeypatch):
    monkeypatch.setattr(jobs, "BEAT_SECONDS", 0.1)
    started = []

    def start(on=workspace):
        started.append(Jobs(on, lambda id: JobOrigin("Work", "ask", "Ann", "/decide")))
        return started[-1]

    yield start
    for each in started:
        each.stop()


def until(condition):
    for _ in range(3_000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("It never happened.")


def states(server):
    return [job.state for job, _ in server.listed(ALONE)]


def endless(progress):
    while True:
        progress("Working", 0.5)
        time.sleep(0.01)


def test_another_server_lists_a_job_and_stops_it(server, workspace):
    records, here, there = workspace.records.count(), server(), server()
    job = here.start(endless)

    def outlasts_the_silence_that_means_a_cut():
        assert "cut off" not in states(there)
        return any(row.beats > jobs.SILENT_BEATS + 2 for row, _ in there.listed(ALONE))

    until(outlasts_the_silence_that_means_a_cut)
    until(lambda: [(row.state, row.person, row.done) for row, _ in there.listed(ALONE)] == [("running", "Ann", 0.5)])
    assert there.listed(Who("Vic", "viewer", ROLES["viewer"])) == []
    there.ask_to_stop(job.token, "Bob")
    until(lambda: states(there) == ["stopped"])
    assert "stopped by Bob" in job.error and workspace.records.count() == records
    there.dismiss(job.token)
    until(lambda: states(here) == states(there) == [])


@pytest.mark.parametrize(
    ("step", "state", "systems"), [("Storing", "finished", ["refunds"]), ("Setting", "stopped", [])]
)
def test_a_stop_leaves_all_or_nothing_and_says_which(server, workspace, step, state, systems):
    here = server()

    def work(progress):
        def report(doing, done):
            progress(doing, done)
            if doing.startswith(step):
                here.ask_to_stop(here.get("build").token, "Bob")

        return build(workspace, 100, progress=report)

    here.start(work, "build").finished.wait()
    assert [(row.state, row.stopped_by) for row, _ in here.listed(ALONE)] == [(state, "Bob")]
    assert workspace.systems() == systems and workspace.verify().ok


def test_a_shutdown_cuts_work_off_and_no_error_message_is_stored(server, workspace):
    def failing(progress):
        raise InputError("Row 3 holds Zoë's address.")

    before = server()
    before.start(failing).finished.wait()
    assert [why for _, why in before.listed(ALONE)] == ["Row 3 holds Zoë's address."]
    assert [why for _, why in before.listed(Who("Rita", "reviewer", ROLES["reviewer"]))] == [""]
    before.start(endless)
    before.stop()
    after = server().listed(ALONE)
    assert [row.state for row, _ in after] == ["failed", "cut off"] and "Zoë" not in str(after)


def test_a_restored_backup_does_not_list_the_job_that_made_it(server, workspace, tmp_path):
    server().start(lambda progress: workspace.backup(tmp_path / "copy.db")).finished.wait()
    with sv.Workspace.restore(tmp_path / "copy.db", tmp_path / "restored") as restored:
        assert states(server(restored)) == []
