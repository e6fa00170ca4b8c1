"""Slow paths other than an LLM. The weights of Needle and Laya cannot be had, so their packages are stood in for."""

import os
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

import solvi_engine as sv
from solvi_engine.layer.service import Layer
from solvi_engine.slow.local import Laya, Needle
from solvi_engine.slow.path import as_slow_path, slow_path_from

TEAM = sv.Question("team", "Which team?", sv.Answer.choice(["billing", "technical", "shipping"]))


def answer(path, text="I was charged twice", question=TEAM):
    return as_slow_path(path).answer_many(question, [{"text": text}])[0]


@pytest.fixture
def install(monkeypatch):
    for name in ("NEEDLE_TELEMETRY", "DO_NOT_TRACK", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.setenv(name, "")
    return lambda name, package: monkeypatch.setitem(sys.modules, name, package)


@pytest.mark.parametrize(
    ("returned", "confidence"),
    [("Billing", 1), (("billing", 0.7), 0.7), ({"shipping": 0.1, "billing": 0.6}, 0.6)],
)
def test_a_function_answers_in_three_forms(returned, confidence):
    found = answer(lambda case: returned)
    assert (found.answer, found.confidence, found.error) == ("billing", confidence, None)


@pytest.mark.parametrize("returned", [None, "sales", ("billing", 7), ("billing", float("nan")), {}, {"billing": "1"}])
def test_a_function_that_gives_nonsense_gives_no_answer(returned):
    found = answer(lambda case: returned)
    assert found.answer is None
    assert "cannot be used" in found.error


def test_a_function_may_fail_and_is_known_by_its_code():
    assert answer(lambda case: case["missing"]).error == "The function raised KeyError."
    first, second = as_slow_path(lambda case: "billing"), as_slow_path(lambda case: "shipping")
    assert (first.identity != second.identity, first.settings(), as_slow_path(first)) == (True, None, first)


@pytest.mark.parametrize(("thing", "words"), [(3, "A slow path is"), ("encodr", "Did you mean “encoder”")])
def test_other_things_are_no_slow_path(thing, words):
    with pytest.raises(sv.SolviError, match=words):
        as_slow_path(thing)


def test_a_faulty_variable_is_named(monkeypatch):
    monkeypatch.setenv("DECISION_SAMPLES", "many")
    with pytest.raises(sv.SolviError, match="DECISION_SAMPLES must be a whole number"):
        as_slow_path("openai")


def test_the_encoder_is_the_default_and_says_when_it_has_nothing_to_compare(workspace, questions):
    questions["letters"] = {"type": "choice", "criteria": {"option_a": None, "option_b": "2"}}
    questions["bare"] = {"type": "noul", "criteria": {"true": "yes", "false": "no"}}
    answers = Layer(workspace).evaluate("The courier lost my parcel.", questions).body.answers
    assert (answers["team"]["choice"], answers["team"]["meta"]["calibrated"]) == ("shipping", False)
    assert answers["team"]["confidence"] > 0.5
    for name in ("urgent", "letters", "bare"):
        assert (answers[name]["confidence"], answers[name]["meta"]["confidence_unreliable"]) == (0, True)
    assert answer("encoder", "Please refund my invoice").answer == "billing"
    assert answer("encoder", " ").error == "The case is empty."
    assert slow_path_from(as_slow_path("encoder").settings()).identity == as_slow_path("encoder").identity


def test_a_switched_off_encoder_is_an_outage(monkeypatch):
    monkeypatch.setenv("SOLVI_ENCODER", "off")
    assert "switched off" in answer("encoder", "never asked before").error


@pytest.mark.parametrize("name", ["needle", "laya"])
def test_a_missing_extra_is_named(install, name):
    install(name, None)
    assert f"solvi-workbench[{name}]" in answer(name).error


def test_needle_uses_a_suppressed_call_and_distrusts_other_scripts(install):
    made = []

    def agent(**options):
        made.append(options | {"telemetry": (os.environ["NEEDLE_TELEMETRY"], os.environ["DO_NOT_TRACK"])})
        reply = {"function_calls": [], "suppressed_calls": [{"arguments": {"answer": "technical"}}], "confidence": 0.6}
        return nullcontext(SimpleNamespace(complete=lambda text: reply))

    install("needle", SimpleNamespace(Needle=agent))
    assert dict(answer(Needle(2)).candidates) == pytest.approx({"technical": 0.6, "billing": 0.2, "shipping": 0.2})
    assert "outside English" in answer(Needle(2), "重复扣款").error
    assert made[0]["tools"][0]["parameters"]["properties"]["answer"]["enum"] == list(TEAM.answer.options)
    assert (made[0]["generation"], made[0]["auto_date"], made[0]["telemetry"]) == (2, False, ("0", "1"))


def test_laya_gives_its_own_distribution(install):
    def predict(state, questions, model):
        assert questions == {"anger": {"type": "score", "instructions": "How angry?", "criteria": ["low", "high"]}}
        return {"answers": {"anger": {"probabilities": {"0": 0.25, "1": 0.75}}}, "routing": {"model": model}}

    install("laya", SimpleNamespace(Router=lambda: SimpleNamespace(predict=predict)))
    found = answer(Laya("english"), question=sv.Question("anger", "How angry?", sv.Answer.score(["low", "high"])))
    assert (found.answer, found.confidence, found.model) == ("high", 0.75, "laya-english")
