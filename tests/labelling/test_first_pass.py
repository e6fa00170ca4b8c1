"""An LLM's labels stay within their budget, are marked, and certify nothing."""

import pandas as pd
import pytest
from labelling_team import work_until, wrong_in
from layer.mock_llm import MockLLM, refusal

import solvi_engine as sv
from solvi_engine.errors import InputError

ROWS = pd.DataFrame({"n": range(300), "code": [n * 7_919 % 1_009 for n in range(300)]})
TRUTH = [("even", "odd")[code % 2] for code in ROWS["code"]]  # No tree learns this.


@pytest.fixture
def job(workspace):
    terms = {"answers": ["even", "odd"], "max_error": 0.15, "exclude": ["n"], "kinds": {"code": "number"}}
    return workspace.label(ROWS, name="codes", instructions="Look at the last digit.", **terms)


def test_it_reads_the_instructions_and_keeps_its_budget(workspace, job):
    job.add_answer("odd", definition="Not divisible by two.")
    with MockLLM() as server:
        llm = sv.LLM("mock", base_url=server.url, price=1_000, retries=0)
        estimate = job.estimate_first_pass(llm)
        assert estimate.calls == 300 and estimate.cost > 0 and not server.requests
        with pytest.raises(InputError, match="budget"):
            job.first_pass(llm)
        done = job.first_pass(llm, budget=2)
        assert 1 < done.cost <= 2 and done.labelled == len(server.requests) and "budget" in done.stopped
        sent = str(server.requests[0])
        assert "last digit" in sent and "Not divisible" in sent and '"n"' not in sent
        assert job.first_pass(llm, limit=5).left == 295 - done.labelled
        server.usual = refusal(401)
        failed = job.first_pass(llm, token_budget=10**6)
        assert failed.labelled == 0 and failed.failed < 5 and "no usable answer" in failed.stopped
    status, result = job.advance(), job.result()
    assert (status.first_pass, status.by_people, status.by_machine) == (done.labelled + 5, 0, 0)
    assert result["first_pass"].notna().sum() == status.first_pass and result["answer"].isna().all()


@pytest.mark.parametrize("is_right", [True, False])
def test_only_people_certify_its_labels(workspace, job, is_right):
    job.first_pass(lambda case: (("even", "odd")[(case["code"] + (not is_right)) % 2], 0.95), limit=300)
    work_until(workspace, job, TRUTH)
    routes = job.result()["answered_by"].value_counts()
    assert wrong_in(job, TRUTH) == 0 and (routes.get("s2", 0) > 150) == is_right and routes["human"] >= 50
