import itertools

import pytest

import solvi_engine as sv
from solvi_workbench.data import meetings


def is_even(number, problem):
    return number % 2 == 0 or "It is odd."


def test_what_comes_out_has_passed_every_check(workspace):
    search = meetings.search(budget=8, storage=workspace)
    problems = [meetings.problem(seed, people=4, busy=14) for seed in range(20)]
    results = [search.run(problem) for problem in problems]
    for problem, found in zip(problems, results, strict=True):
        if found.ok:
            assert all(check(found.candidate, problem) is True for check in meetings.CHECKS)
        else:
            assert (found.candidate, len(found.attempts)) == (None, 8) and all(a.reasons for a in found.attempts)
    handed = [found.decision.id for found in results if not found.ok]
    claims = workspace.reviews.claim("Ann", 50)
    assert 0 < len(handed) < 20 and [claim.decision_id for claim in claims] == handed
    workspace.reviews.answer(claims[0], "Friday at four")
    assert workspace.records.decision(handed[0]).final["answer"].answer == "Friday at four"
    with sv.Workspace(workspace.folder) as later:
        assert later.replay(meetings.search()).ok


def test_the_proposer_hears_the_reasons_and_replay_names_a_changed_check(workspace):
    heard = []

    def proposer(problem, rejected):
        heard.append([attempt.reasons for attempt in rejected])
        return len(rejected) + 1

    assert sv.Search(proposer, [is_even], storage=workspace).run({}).candidate == 2
    assert heard == [[], [{"is_even": "It is odd."}]]

    def changed(number, problem):
        return True

    changed.__name__ = "is_even"
    assert "The code of is_even has changed" in str(workspace.replay(sv.Search(proposer, [changed])).problems[0])


@pytest.mark.parametrize(
    ("proposer", "why"),
    [
        (lambda *_: itertools.count(1, 2), "budget is spent"),
        (lambda *_: None, "no more candidates"),
        (lambda *_: 1 / 0, "ZeroDivisionError"),
        (lambda *_: "a text, on which the check raises", "budget is spent"),
    ],
)
def test_every_dead_end_goes_to_a_person(proposer, why):
    found = sv.Search(proposer, [is_even], budget=5).run({})
    assert (found.ok, found.candidate, found.decision.by) == (False, None, "human") and why in found.why


def test_a_check_that_returns_nothing_rejects():
    def forgetful(candidate, problem):
        pass

    assert not sv.Search(lambda *_: 1, [forgetful], budget=1).run({}).ok
    with pytest.raises(sv.SolviError, match="at least one check"):
        sv.Search(lambda *_: 1, [])
