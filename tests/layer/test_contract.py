from copy import deepcopy

import pytest
from layer.mock_llm import completion, refusal

import solvi_engine as sv
from solvi_engine.errors import BackendError, InputError

POLICY = {
    "type": "choice",
    "criteria": {"page": None, "soon": None, "queue": None},
    "conditions": {
        "version": 1,
        "facts": {"harm": {"type": "noul"}, "anger": {"type": "score", "criteria": ["calm", "annoyed", "furious"]}},
        "rules": [
            {"id": "harm", "when": [{"fact": "harm", "op": "eq", "value": "true"}], "then": "page"},
            {"id": "upset", "when": [{"fact": "anger", "op": "gte", "value": 1}], "then": "soon"},
        ],
        "default": "queue",
    },
}
FACTS = {"q.harm": {"yes": 0.2, "no": 0.8}, "q.anger": {"0": 0.25, "1": 0.5, "2": 0.25}}


def changed(path, value):
    question = place = deepcopy(POLICY)
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in steps:
        place = place[step]
    place[last] = value
    return {"q": question}


def test_answers_have_decision_lites_shapes_and_margins(layer, mock, questions):
    stated = {"urgent": 0.95, "team": {"billing": 0.87, "technical": 0.13}, "anger": {"1": 0.96, "2": 0.04}}
    mock.usual = completion(stated)
    found = layer.evaluate("Charged twice!", questions).as_json()
    assert (found["model"], found["mode"], found["usage"]["prompt_tokens"]) == ("mock-2027", "verbalized", 100)
    urgent, team, anger = found["answers"].values()
    assert (urgent["noul"], urgent["confidence"], urgent["probabilities"]) == (0.95, 0.9, {"true": 0.95, "false": 0.05})
    assert (team["type"], team["choice"], team["confidence"]) == ("choice", "billing", 0.74)
    assert (anger["score"], anger["confidence"], anger["legend"]["2"]) == (1.04, 0.92, "furious")
    assert len(mock.requests) == 1


def test_a_question_that_the_reply_lacks_is_asked_alone(layer, mock, questions):
    mock.script = [completion({"urgent": 0.9, "anger": {"0": 1}})]
    team = layer.evaluate("x", questions).body.answers["team"]
    assert (team["choice"], team["meta"]["distribution"], len(mock.requests)) == ("billing", "per_question_fallback", 2)


@pytest.mark.parametrize(
    ("questions", "place"),
    [
        ({}, "questions"),
        ([], "questions"),
        ({" ": {"type": "noul"}}, "questions. "),
        ({"q": "noul"}, "questions.q"),
        ({"q": {"type": "rank"}}, "questions.q.type"),
        ({"q": {"type": "noul", "critera": {}}}, "questions.q.critera"),
        ({"q": {"type": "noul", "instructions": 3}}, "questions.q.instructions"),
        ({"q": {"type": "noul", "criteria": {"maybe": "x"}}}, "questions.q.criteria"),
        ({"q": {"type": "choice"}}, "questions.q.criteria"),
        ({"q": {"type": "choice", "criteria": {"a": None}}}, "questions.q.criteria"),
        ({"q": {"type": "choice", "criteria": {"a": None, "b": 2}}}, "questions.q.criteria.b"),
        ({"q": {"type": "score", "criteria": {"a": "x", "b": "y"}}}, "questions.q.criteria"),
        *(
            (changed(f"conditions.{path}", value), f"questions.q.conditions.{path}")
            for path, value in [
                ("version", 2),
                ("default", "bin"),
                ("facts", {f"f{number}": {"type": "noul"} for number in range(13)}),
                ("rules.0.then", None),
                ("rules.1.id", "harm"),
                ("rules.0.when", []),
                ("rules.0.when.0.fact", "harn"),
                ("rules.0.when.0.op", "gt"),
                ("rules.0.when.0.value", "maybe"),
            ]
        ),
    ],
)
def test_a_faulty_field_is_named_before_any_call(layer, mock, questions, place):
    with pytest.raises(InputError) as caught:
        layer.evaluate("x", questions)
    assert str(caught.value).startswith(f"{place}: ")
    assert not mock.requests


@pytest.mark.parametrize("state", [None, 3, {"a": float("inf")}, ["\ud83d"], {1: 2}, [b"x"]])
def test_a_state_is_json(layer, questions, state):
    with pytest.raises(sv.SolviError, match=r"^state: "):
        layer.evaluate(state, questions)


def test_rules_run_locally_on_the_facts_and_the_first_match_wins(layer, mock):
    mock.usual = completion(FACTS)
    answer = layer.evaluate("x", {"q": POLICY}).body.answers["q"]
    assert answer["probabilities"] == {"page": 0.2, "soon": 0.6, "queue": 0.2}
    trace = answer["meta"]["conditions"]
    assert (trace["rule_masses"], trace["default_mass"]) == ({"harm": 0.2, "upset": 0.6}, 0.2)
    assert trace["facts"]["harm"] == {"true": 0.2, "false": 0.8}
    assert "soon" not in str(mock.requests)


@pytest.mark.parametrize(
    ("op", "value", "mass"),
    [("eq", "1", 0.4), ("neq", 0, 0.6), ("in", [0, 2], 0.4), ("not_in", [1, 2], 0.2), ("lt", 1.5, 0.6), ("gt", 1, 0.2)],
)
def test_each_operator(layer, mock, op, value, mass):
    mock.usual = completion(FACTS)
    questions = changed("conditions.rules.1.when.0", {"fact": "anger", "op": op, "value": value})
    assert layer.evaluate("x", questions).body.answers["q"]["probabilities"]["soon"] == mass


@pytest.mark.parametrize("harm", [{"yes": 0.5, "no": 0.5}, "garbage"])
def test_a_uniform_or_missing_fact_gives_the_default_with_no_confidence(layer, mock, harm):
    mock.usual = completion(FACTS | {"q.harm": harm})
    answer = layer.evaluate("x", {"q": POLICY}).body.answers["q"]
    assert (answer["choice"], answer["probabilities"]["queue"], answer["confidence"]) == ("queue", 1, 0)
    assert list(answer["meta"]["conditions"]["unknown_facts"]) == ["harm"]


def test_an_unreliable_fact_gives_the_default(layer):
    answer = layer.evaluate("I am furious", {"q": POLICY}, "encoder").body.answers["q"]
    assert answer["choice"] == "queue"
    assert "no descriptions" in answer["meta"]["conditions"]["unknown_facts"]["harm"]


def test_an_outage_does_not_hide_behind_the_default(layer, mock):
    mock.usual = refusal(500)
    with pytest.raises(BackendError, match="500"):
        layer.evaluate("x", {"q": POLICY})


def test_4096_combinations_are_composed(layer):
    facts = {f"f{number}": {"type": "noul"} for number in range(12)}
    rules = [{"when": [{"fact": name, "op": "eq", "value": True} for name in facts], "then": "page"}]
    questions = changed("conditions", POLICY["conditions"] | {"facts": facts, "rules": rules})
    assert layer.evaluate("x", questions).body.answers["q"]["probabilities"]["page"] == pytest.approx(0.8**12)
