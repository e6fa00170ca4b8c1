"""Servers as they really behave. The messages and ways of counting are those that their users report."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from layer.mock_llm import completion, first_answers, refusal

import solvi_engine as sv
from solvi_engine.layer.datasets import read_fixture
from solvi_engine.layer.scoring import estimate, score
from solvi_engine.layer.stats import usage_by_model
from solvi_engine.slow.llm import LLM

TEAM = sv.Question("team", "Which team?", sv.Answer.choice(["billing", "technical"]))
NO_ROOM = "Could not finish the message because max_tokens or model output limit was reached."


def ask(llm, count=1, question=TEAM, text="case"):
    return llm.answer_many(question, [{"text": f"{text} {number}"} for number in range(count)])


def with_fields(reply, **fields):
    return reply[0], reply[1] | fields, reply[2]


def dataset(states):
    questions = {"team": {"type": "choice", "criteria": dict.fromkeys(TEAM.answer.options)}}
    examples = [{"state": state, "expected": {"team": "billing"}} for state in states]
    return read_fixture(json.dumps({"questions": questions, "examples": examples}).encode(), "synthetic.json")


def test_geminis_thinking_is_counted_and_stays_within_the_budget(mock):
    usage = {"prompt_tokens": 100, "completion_tokens": 12, "total_tokens": 2_112}
    mock.usual, mock.delay = lambda request: with_fields(first_answers(request), usage=usage), 0.01
    llm = LLM("gemini", base_url=mock.url, token_budget=10_000, price=(1, 10))
    answers = [found for found in ask(llm, 100) if found.answer]
    assert 5_000 < 2_112 * len(mock.requests) == llm.spent.tokens == sum(found.tokens for found in answers) <= 10_000
    assert answers[0].cost == pytest.approx((100 + 2_012 * 10) / 1e6)


@pytest.mark.parametrize("kept", [4_096, 2_050], ids=["the context", "half of it"])
def test_ollama_dropping_the_start_of_a_prompt_gives_no_answer(mock, kept):
    def ollama(request):
        if request["model"] != "qwen3.5:4b":
            return refusal(404, f"model '{request['model']}' not found")
        tokens = sum(len(message["content"]) for message in request["messages"]) // 3
        usage = {"prompt_tokens": tokens if tokens <= 4_096 else kept, "completion_tokens": 10}
        return with_fields(first_answers(request), usage=usage, system_fingerprint="fp_ollama")

    mock.usual, llm = ollama, LLM(base_url=mock.url)
    assert (ask(llm)[0].answer, len(mock.requests)) == ("billing", 1)
    around = sum(len(message["content"]) for message in mock.requests[0]["messages"]) - len("case")
    for tokens in (2_050, 4_000, 4_090):  # The first is the size that a cut one has.
        assert ask(llm, text="x" * (3 * tokens - around))[0].answer == "billing"
    for tokens in (4_097, 30_000):
        assert f"read only {kept:,} tokens" in ask(llm, text="x" * (3 * tokens - around))[0].error


@pytest.mark.parametrize(
    "refused",
    [
        refusal(403, "You are not allowed to request logprobs from this model"),
        (400, [{"error": {"code": 400, "message": "Logprobs is not enabled for models/gemini-2.5-flash"}}], {}),
    ],
    ids=["OpenAI", "Gemini"],
)
def test_refused_logprobs_fall_back_to_sampling_and_are_not_asked_for_again(mock, refused):
    mock.usual = lambda request: refused if "logprobs" in request else completion({"answer": "billing"})
    llm = LLM("mock", base_url=mock.url, mode="logprobs", samples=3, concurrency=1, api_key="sk-synthetic")
    assert ([found.answer for found in ask(llm, 2)], len(mock.requests)) == (["billing"] * 2, 7)
    mock.usual = refusal(403, "Forbidden")
    assert "Check the key" in ask(LLM("mock", base_url=mock.url, mode="logprobs", api_key="sk-synthetic"))[0].error


@pytest.mark.parametrize(
    "message", ["Unsupported value: 'reasoning_effort' does not support 'none'.", 'invalid think value: "none"']
)
def test_a_refused_reasoning_effort_is_dropped(mock, message):
    mock.usual = lambda request: refusal(400, message) if "reasoning_effort" in request else first_answers(request)
    answers = ask(LLM("qwen3:8b", base_url=mock.url, concurrency=1), 2)
    assert ([found.answer for found in answers], len(mock.requests)) == (["billing"] * 2, 3)


def thinking(tokens, out_of_room=None):
    def reply(request):
        if "max_tokens" in request:
            return refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if (limit := request["max_completion_tokens"]) < tokens:
            return out_of_room or completion("", usage=(100, limit), finish="length")
        return completion({"billing": 1}, usage=(100, tokens))

    return reply


@pytest.mark.parametrize(
    ("tokens", "out_of_room", "wasted"), [(900, None, 2), (900, refusal(400, NO_ROOM), 2), (9_000, None, 3)]
)
def test_a_model_that_thinks_gets_room_and_keeps_its_identity(mock, tokens, out_of_room, wasted):
    mock.usual, llm = thinking(tokens, out_of_room), LLM("mock", base_url=mock.url, concurrency=1)
    assert ([found.answer for found in ask(llm, 5)], len(mock.requests)) == (["billing"] * 5, 5 + wasted)
    assert llm.identity == LLM("mock", base_url=mock.url).identity


@pytest.mark.parametrize("options", [{"max_tokens": 100}, {}, {"mode": "sampling", "max_tokens": 100}])
def test_replies_that_stay_cut_off_end_the_calls(mock, options, monkeypatch):
    mock.usual, llm = thinking(10**6), LLM("mock", base_url=mock.url, concurrency=1, **options)
    for _ in range(2):
        assert all("cut off" in found.error for found in ask(llm, 200))
    assert len(mock.requests) <= 15
    assert "max_tokens" not in options or mock.requests[-1]["max_completion_tokens"] == 100
    mock.usual = completion({"answer": "billing"} if "mode" in options else {"billing": 1})
    monkeypatch.setattr("solvi_engine.slow.habits.time", SimpleNamespace(monotonic=lambda: float("inf")))
    assert ask(llm)[0].answer == "billing"


def test_one_refused_schema_leaves_the_others_structured(mock):
    def reply(request):
        if '"odd"' in json.dumps(request.get("response_format")):
            return refusal(400, "Invalid schema for response_format 'reply': too many properties.")
        return completion({"billing": 1})

    mock.usual, llm = reply, LLM("mock", base_url=mock.url, concurrency=1)
    answers = ask(llm, 2, sv.Question("odd", "Which?", TEAM.answer)) + ask(llm)
    assert [found.answer for found in answers] == ["billing"] * 3
    assert ["response_format" in request for request in mock.requests] == [True, False, False, True]


def test_the_same_request_twice_at_once_is_one_call(mock):
    llm, mock.delay = LLM("mock", base_url=mock.url), 0.05
    with ThreadPoolExecutor(4) as pool:
        answers = [found for some in pool.map(ask, [llm] * 4) for found in some]
    assert ({found.answer for found in answers}, len(mock.requests)) == ({"billing"}, 1)


@pytest.mark.parametrize("work", ["score", "build"])
def test_a_stop_ends_the_calls_to_a_hung_model(mock, work):
    llm, threads = LLM("mock", base_url=mock.url, concurrency=2, timeout=3_600), set()
    mock.usual = mock.hang

    def progress(doing, done):
        threads.add(threading.current_thread())
        if len(mock.requests) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        if work == "score":
            score(llm, dataset("abcdef"), progress)
        else:
            examples = [({"size": size}, TEAM.answer.options[size % 2]) for size in range(200)]
            sv.build(TEAM, examples, max_error=0.1, slow=llm, head=False, progress=progress)
    mock.usual = first_answers
    assert ask(llm)[0].answer == "billing"  # So both connections' calls have ended.
    assert (len(mock.requests), threads) == (3, {threading.current_thread()})


def test_tokens_that_the_server_did_not_count_are_marked(layer, workspace, mock, questions):
    mock.script = [completion({"billing": 1}, usage=None)]
    card = score(LLM("mock", base_url=mock.url, concurrency=1), dataset("ab"))
    assert card.tokens - 110 == card.estimated_tokens > 0
    mock.script = [completion({"billing": 1}, usage=None)]
    usages = [layer.evaluate(state, {"team": questions["team"]}).as_json()["usage"] for state in "ab"]
    assert [usage.get("estimated") for usage in usages] == [True, None]
    assert [usage.tokens - usage.estimated_tokens for usage in usage_by_model(workspace)] == [110]


def test_a_system_shows_what_its_llm_uses(layer, workspace, mock):
    mock.usual = lambda request: completion({"billing" if "odd" in str(request) else "technical": 1})
    examples = [({"n": n, "kind": "odd" if n % 2 else "even"}, "billing" if n % 2 else "technical") for n in range(150)]
    llm = LLM("mock", base_url=mock.url, price=2)
    sv.build(TEAM, examples, max_error=0.1, slow=llm, head=False, storage=workspace)
    new = dataset([{"n": n, "kind": "odd"} for n in (151, 153, 155)])
    expected, card = estimate(layer.model("team"), new), score(layer.model("team"), new)
    assert expected.calls == 3 and expected.cost > 0
    assert (card.tokens, card.cost) == (330, pytest.approx(660e-6))
    question = {"team": {"type": "choice", "criteria": dict.fromkeys(TEAM.answer.options)}}
    assert layer.evaluate({"n": 157, "kind": "odd"}, question, "team").as_json()["usage"]["cost"] == pytest.approx(
        220e-6
    )
