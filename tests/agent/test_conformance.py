import itertools
import pickle
import random
from dataclasses import replace

import pytest

import solvi_engine as sv
from solvi_engine import testing
from solvi_engine.agent.risk import Prediction
from solvi_engine.agent.rules import LearnedRules
from solvi_engine.charts import ChartSpecialist, RuleProposer
from solvi_engine.heads import Head, fit_head, load_head
from solvi_engine.slow.path import FunctionPath
from solvi_engine.specialist.runs import Checked
from solvi_workbench.data import crafting, places

QUESTION = sv.Question("size", "How large?", sv.Answer.choice(["small", "large"]))
CASES = [{"amount": 1}, {"amount": 2}, {"amount": 900}]
SALES = "Revenue by region: Europe $4.2 million, Asia $3.1 million, Africa $1.5 million."


def size(case):
    return "large" if case["amount"] > 100 else "small"


def broken(kind, **methods):
    return type("Broken", (kind,), methods)


def fails(words):
    return pytest.raises(testing.NotConformant, match=words)


def test_our_own_parts_conform(tmp_path):
    testing.check_store(lambda: sv.Workspace(tmp_path))
    testing.check_head(fit_head, load_head)
    testing.check_slow_path(size, QUESTION, CASES)
    testing.check_specialist(ChartSpecialist(RuleProposer()), SALES)
    for make in (crafting.Crafting, lambda: crafting.Crafting(bridge=True), lambda: places.Places(places.generate())):
        testing.check_environment(make)
    testing.check_action_model(
        lambda: LearnedRules(crafting.VOCABULARY, lambda s: s["place"]), crafting.Crafting(bridge=True)
    )


def test_broken_stores(tmp_path):
    folders = (tmp_path / str(number) for number in itertools.count())
    with fails("after a restart"):
        testing.check_store(lambda: sv.Workspace(next(folders)))
    with fails("lose its body"):
        testing.check_store(lambda: broken(sv.Workspace, erase=lambda *a, **k: None)(tmp_path / "keeps"))
    with fails("empty store"):
        testing.check_store(lambda: sv.Workspace(tmp_path / "keeps"))


@pytest.mark.parametrize(
    ("methods", "words"),
    [
        ({"dump": lambda self: pickle.dumps(1)}, "no pickle"),
        ({"predict": lambda self, rows: replace(s := Head.predict(self, rows), trust=s.trust * 2)}, "between 0 and 1"),
        ({"predict": lambda self, rows: replace(s := Head.predict(self, rows), trust=s.trust / len(rows))}, "batch"),
    ],
)
def test_broken_heads(methods, words):
    with fails(words):
        testing.check_head(lambda *a, **k: broken(Head, **methods)(**vars(fit_head(*a, **k))), load_head)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda answers: answers[1:], "one answer a case"),
        (lambda answers: sorted(answers, key=lambda each: str(each.answer)), "order"),
        (lambda answers: [replace(each, answer="huge") for each in answers], "not one of the answers"),
    ],
)
def test_broken_slow_paths(change, words):
    kind = broken(FunctionPath, answer_many=lambda *given: change(FunctionPath.answer_many(*given)))
    with fails(words):
        testing.check_slow_path(kind(size), QUESTION, CASES)


@pytest.mark.parametrize(
    ("methods", "words"),
    [
        ({"step": lambda self, action: None}, "return an Outcome"),
        ({"step": lambda self, action: sv.Outcome(self.reset(0), effect=random.random())}, "same outcomes"),
        ({"actions": lambda self, state: ["go", ("go",)]}, "name of its own"),
        ({"actions": lambda self, state: state["missing"]}, "raised KeyError"),
    ],
)
def test_broken_environments(methods, words):
    with fails(words):
        testing.check_environment(broken(crafting.Crafting, **methods))


@pytest.mark.parametrize(
    ("methods", "words"),
    [
        ({"predict": lambda *given: Prediction("accept", 0.0)}, "must not be called safe"),
        ({"predict": lambda *given: Prediction("refuse", hard=True)}, "always worked"),
        ({"predict": lambda *given: "accept"}, "return a Prediction"),
        ({"fingerprint": lambda self: "same"}, "fingerprint must change"),
    ],
)
def test_broken_action_models(methods, words):
    with fails(words):
        testing.check_action_model(lambda: broken(LearnedRules, **methods)(crafting.VOCABULARY), crafting.Crafting())


def test_broken_specialists():
    trusting = broken(ChartSpecialist, check=lambda self, spec, source: Checked(spec), render=lambda self, c: "chart")
    with fails("against the source"):
        testing.check_specialist(trusting(RuleProposer()), SALES)
    with fails("must not vary"):
        testing.check_specialist(broken(ChartSpecialist, render=lambda *a: str(random.random()))(RuleProposer()), SALES)
