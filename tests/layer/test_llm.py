import asyncio
import json
import socket
import threading
from math import log

import pytest
from layer.mock_llm import MockLLM, completion, first_answers, refusal

import solvi_engine as sv
from solvi_engine.slow.llm import LLM
from solvi_engine.slow.path import MAX_REPLY, as_slow_path, slow_path_from

TEAM = sv.Question("team", "Which team?", sv.Answer.choice(["billing", "technical"]))
KEY = "sk-synthetic-0123456789"


def cases(count):
    return [{"text": f"case {number}"} for number in range(count)]


def ask(mock, question=TEAM, **options):
    return LLM("mock", base_url=mock.url, **options).answer_many(question, cases(1))[0]


def test_a_stated_distribution_becomes_an_answer_with_its_cost(mock):
    found = ask(mock, price=(2, 10), instructions="Be strict.", descriptions={"Billing": "invoices"})
    assert (found.answer, found.confidence, found.model, found.error) == ("billing", 0.8, "mock-2027", None)
    assert (found.tokens, found.cost) == (110, pytest.approx(0.0003))
    assert json.loads(found.reply) == {"team": dict(found.candidates)}
    assert all(words in mock.requests[0]["messages"][1]["content"] for words in ("Be strict.", "invoices", "case 0"))


@pytest.mark.parametrize(
    "content",
    [
        'Sure:\n```json\n{"team": {"billing": 0.25, "technical": 0.75}}\n```',
        '<think>{"team": {"billing": 1}}</think>{"answers": {"team": {"probabilities": {"Technical": 0.75}}}}',
        '{"billing": 25, "technical": 75}',
        '{"team": {"billing": 0.25}}',
    ],
)
def test_untidy_replies_are_read(mock, content):
    mock.usual = completion(content)
    assert ask(mock).candidates == (("technical", 0.75), ("billing", 0.25))


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (refusal(429, "slow down"), "429: “slow down”"),
        (refusal(500), "500"),
        (refusal(400, "logprobs is not supported"), "logprobs is not supported"),
        (refusal(307, headers={"Location": "/elsewhere"}), "307"),
        ((200, b"<html>\xff" * 1000, {}), "other than a chat completion"),
        ((200, {"choices": []}, {}), "other than a chat completion"),
        ((200, b" " * 5_000_000, {}), "more than 4 MB"),
        (completion(None), "empty"),
        (completion("billing, I guess"), "not in the form"),
        (completion('{"team": {"bill', finish="length"), "cut off"),
        (completion({"team": {"sales": 1}}), "other than the answers"),
        (completion({"team": {"billing": -1, "technical": 2}}), "other than the answers"),
        (completion('{"team": {"billing": NaN, "technical": 1}}'), "no usable"),
        (completion({"team": {"billing": 0, "technical": 0}}), "no usable"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_an_error_and_never_an_answer(mock, reply, words):
    mock.usual = reply
    found = ask(mock, retries=0)
    assert (found.answer, found.candidates, len(mock.requests)) == (None, (), 1)
    assert words in found.error
    assert len(found.reply) <= MAX_REPLY


def test_a_hang_times_out(mock):
    mock.usual = mock.hang
    assert "did not reply within 0.2 s" in ask(mock, timeout=0.2, retries=0).error


def test_a_closed_port_is_an_outage():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        llm = LLM("mock", base_url=f"http://127.0.0.1:{held.getsockname()[1]}/v1", retries=0)
        assert "ConnectError" in llm.answer_many(TEAM, cases(1))[0].error
    assert llm.spent.tokens == 0


def test_retries_wait_as_long_as_the_server_asks(mock, monkeypatch):
    waits, own = [], threading.current_thread()
    monkeypatch.setattr("time.sleep", lambda seconds: threading.current_thread() is own and waits.append(seconds))
    mock.script = [
        refusal(429, headers={"Retry-After": "7"}),
        refusal(503, headers={"retry-after-ms": "1500", "Retry-After": "9"}),
        refusal(429, headers={"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}),
        refusal(500),
    ]
    assert ask(mock, retries=4).answer == "billing"
    assert waits[:3] == [7, 1.5, 0]
    assert 2 <= waits[3] <= 3
    mock.script = [refusal(429, headers={"Retry-After": "3600"})]
    assert "429" in ask(mock).error


def test_a_batch_stops_calling_a_server_that_is_down_and_the_next_tries_again(mock):
    llm, mock.usual = LLM("mock", base_url=mock.url, retries=0, concurrency=2), refusal(503)
    assert all("503" in found.error for found in llm.answer_many(TEAM, cases(200)))
    assert len(mock.requests) <= 12
    mock.usual = first_answers
    assert llm.answer_many(TEAM, cases(1))[0].answer == "billing"


def test_fields_that_a_server_refuses_are_changed_once(mock):
    mock.script = [refusal(400, "Use max_completion_tokens, not max_tokens"), refusal(400, "json_schema is unknown")]
    mock.usual = completion({"billing": 1})
    answers = LLM("mock", base_url=mock.url, concurrency=1).answer_many(TEAM, cases(2))
    assert [found.answer for found in answers] == ["billing"] * 2
    assert len(mock.requests) == 4
    assert set(mock.requests[-1]) == {"model", "messages", "temperature", "max_completion_tokens"}


def test_sampling_counts_the_valid_votes(mock):
    votes = [{"answer": "billing"}, "Billing.", {"answer": "billing"}, {"answer": "technical"}, "no idea"]
    mock.script = list(map(completion, votes))
    assert ask(mock, mode="sampling", samples=5, temperature=0.6).candidates == (("billing", 0.75), ("technical", 0.25))
    assert {request["temperature"] for request in mock.requests} == {0.6}
    mock.script = list(map(completion, ["billing", "eh", "eh"]))
    assert "Most of the model's votes" in ask(mock, mode="sampling", samples=3).error


def test_logprobs_add_up_the_spellings_of_a_letter(mock):
    mock.usual = completion("The", tokens={"The": log(0.6), "A": log(0.1), " B": log(0.1), "B": log(0.2)})
    found = LLM("Qwen3:0.6b", base_url=mock.url, mode="logprobs").answer_many(TEAM, cases(1))[0]
    assert (found.answer, found.confidence) == ("technical", pytest.approx(0.75))
    assert (mock.requests[0]["top_logprobs"], mock.requests[0]["reasoning_effort"]) == (20, "none")


@pytest.mark.parametrize(("options", "tokens", "calls"), [(2, {"A": -0.1}, 4), (2, None, 4), (21, None, 3)])
def test_logprobs_fall_back_to_sampling(mock, options, tokens, calls):
    mock.usual = completion({"answer": "0"}, tokens=tokens)
    assert ask(mock, sv.Question("n", "?", sv.Answer.choice(range(options))), mode="logprobs", samples=3).answer == 0
    assert len(mock.requests) == calls


def test_a_repeated_case_is_free_and_a_failed_one_is_asked_again(mock):
    llm, mock.script = LLM("mock", base_url=mock.url, price=1), [completion("eh")]
    failed, first, again = (llm.answer_many(TEAM, cases(1))[0] for _ in range(3))
    assert (failed.answer, failed.tokens, len(mock.requests)) == (None, 110, 2)
    assert (again.candidates, again.model, again.reply, again.cost) == (first.candidates, first.model, first.reply, 0)


def test_a_thousand_calls_fill_the_limit_and_never_pass_it(mock):
    together = threading.Barrier(8, timeout=30)

    def once_all_are_here(request):
        together.wait()
        return first_answers(request)

    mock.script = [once_all_are_here] * 8
    llm, halves = LLM("mock", base_url=mock.url, concurrency=8), [cases(1000)[:500], cases(1000)[500:]]

    async def from_two_threads():
        other = asyncio.get_running_loop().run_in_executor(None, llm.answer_many, TEAM, halves[0])
        return llm.answer_many(TEAM, halves[1]) + await other

    assert [found.answer for found in asyncio.run(from_two_threads())] == ["billing"] * 1000
    assert (len(mock.requests), mock.most_active) == (1000, 8)


@pytest.mark.parametrize("limit", [{"budget": 0.005, "price": 1}, {"token_budget": 5000}])
def test_the_budget_holds_under_concurrency(mock, limit):
    mock.delay = 0.005
    llm = LLM("mock", base_url=mock.url, concurrency=32, **limit)
    answers = llm.answer_many(TEAM, cases(200))
    assert 3500 < 110 * len(mock.requests) == llm.spent.tokens == sum(found.tokens for found in answers) <= 5000
    assert sum("budget is spent" in (found.error or "") for found in answers) == 200 - len(mock.requests)


def test_a_reply_without_usage_still_spends_the_budget(mock):
    mock.usual = completion({"billing": 1}, usage=None)
    LLM("mock", base_url=mock.url, token_budget=5000).answer_many(TEAM, cases(50))
    assert 0 < len(mock.requests) < 10


def test_an_estimate_makes_no_call(mock):
    calls, tokens, cost = LLM("mock", base_url=mock.url, mode="sampling", price=2).estimate(TEAM, cases(10))
    assert (calls, cost, mock.requests) == (70, pytest.approx(tokens * 2e-6), [])
    assert LLM("mock", base_url=mock.url).estimate(TEAM, cases(10)).cost is None


def test_identity_follows_what_changes_answers_and_nothing_else(mock):
    def identity(**options):
        return LLM(**{"model": "mock", "base_url": mock.url} | options).identity

    changes = [{}, {"model": "b"}, {"base_url": f"{mock.url}/b"}, {"mode": "sampling"}, {"samples": 3}]
    changes += [{"temperature": 1}, {"instructions": "x"}, {"descriptions": {"billing": "x"}}, {"max_tokens": 9}]
    assert len({identity(**change) for change in changes}) == len(changes)
    assert identity(api_key=KEY, concurrency=1, price=3, budget=1, timeout=1) == identity()


def test_the_key_goes_only_to_the_address_that_the_environment_names(mock, monkeypatch):
    monkeypatch.setenv("DECISION_API_KEY", KEY)
    monkeypatch.setenv("DECISION_BASE_URL", mock.url)
    llm = as_slow_path("openai")
    stored = json.loads(json.dumps(llm.settings()))
    assert KEY not in repr((stored, llm))
    assert slow_path_from(stored) is llm  # so the budget is one too
    with MockLLM() as other:
        for settings in (stored, stored | {"base_url": other.url}):
            slow_path_from(settings).answer_many(TEAM, cases(1))
        monkeypatch.delenv("DECISION_BASE_URL")
        slow_path_from(stored | {"base_url": other.url}).answer_many(TEAM, cases(2)[1:])
        assert (mock.keys, other.keys) == ([f"Bearer {KEY}"], [None, None])


@pytest.mark.parametrize("reply", [refusal(401, KEY[:12]), refusal(400, KEY), completion(KEY, model=KEY)])
def test_an_echoed_key_is_not_kept(mock, reply):
    mock.usual = reply
    assert KEY[:12] not in repr(ask(mock, api_key=KEY))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"mode": "logprob"}, "Did you mean “logprobs”"),
        ({"budget": 5}, "needs the price"),
        ({"concurrency": 0}, "concurrency is a whole number from 1"),
        ({"price": float("nan")}, "price is a number"),
        ({"base_url": "127.0.0.1/v1"}, "web address"),
        ({"base_url": f"http://me:{KEY}@127.0.0.1/v1"}, "no login"),
        ({"api_key": f"{KEY}\nx"}, "cannot be sent"),
    ],
)
def test_bad_settings_are_named(mock, options, words):
    with pytest.raises(sv.SolviError, match=words) as caught:
        LLM("mock", **{"base_url": mock.url} | options)
    assert KEY not in str(caught.value)
