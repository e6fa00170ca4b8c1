"""All three modes against a real llama.cpp server. Its model is tiny: this tests the protocol, not accuracy."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from solvi_engine.errors import BackendError
from solvi_engine.layer.service import Layer

FOLDER = os.environ.get("SOLVI_TEST_LLAMA")
pytestmark = pytest.mark.skipif(
    not FOLDER, reason="SOLVI_TEST_LLAMA does not name a folder for llama.cpp and its model"
)
TEAM = {"team": {"type": "choice", "instructions": "Which team?", "criteria": {"billing": None, "technical": None}}}


@pytest.fixture(scope="module")
def address():
    folder = Path(FOLDER)
    subprocess.run([sys.executable, Path(__file__).parents[2] / "scripts/install-llama", folder], check=True)
    options = "--host 127.0.0.1 --port 0 -c 1024 -t 1 -np 1 --cache-ram 0 --offline --no-ui -a smol --seed 1"
    command = [folder / "llama-server", "-m", folder / "model.gguf", *options.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            yield next(found[1] for line in server.stdout if (found := re.search(r"listening on (http\S+)", line)))
        finally:
            server.kill()


@pytest.fixture
def evaluate(workspace, address, monkeypatch):
    def run(mode, state="Please refund my invoice."):
        settings = {"BASE_URL": f"{address}/v1", "MODEL": "any", "MODE": mode, "SAMPLES": "3", "TIMEOUT": "300"}
        for name, value in settings.items():
            monkeypatch.setenv(f"DECISION_{name}", value)
        return Layer(workspace).evaluate(state, TEAM, "openai")

    return run


@pytest.mark.parametrize("mode", ["verbalized", "sampling", "logprobs"])
def test_each_mode_gives_a_distribution_that_replays(workspace, evaluate, mode):
    evaluation = evaluate(mode)
    body, answer = evaluation.body, evaluation.body.answers["team"]
    assert (body.model, body.mode, answer["meta"]["distribution"]) == ("smol", mode, mode)
    assert sum(answer["probabilities"].values()) == pytest.approx(1)
    assert body.input_tokens > 50 and body.output_tokens > 0
    assert mode != "sampling" or answer["meta"]["samples"] == {"requested": 3, "valid": 3, "invalid": 0}
    assert mode != "logprobs" or 0 < answer["meta"]["code_mass"] <= 1
    assert workspace.replay().ok


def test_an_overflowing_context_is_reported_in_the_servers_words(evaluate):
    with pytest.raises(BackendError, match=r"400.*context"):
        evaluate("verbalized", "word " * 2000)
