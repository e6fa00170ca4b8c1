"""The real servers, called by the official clients."""

import asyncio
import gzip
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import httpx2
import pyarrow as pa
import pytest
import typesafe_sdk as jev
from layer.mock_llm import completion, refusal
from mcp import Client, StdioServerParameters

from solvi_engine.layer.stats import usage_by_model

STATED = {"urgent": 0.9, "team": {"billing": 0.6, "technical": 0.3, "shipping": 0.1}, "anger": {"1": 0.5, "2": 0.5}}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_mcp_client_over_stdio(tmp_path, workspace, tickets, mock, questions, mode):
    command = ["-P", "-m", "solvi_workbench", "mcp", "--workspace", str(tmp_path / "team")]
    server = StdioServerParameters(command=sys.executable, args=command, env=os.environ | mock.environment)
    mock.usual = completion(STATED)

    async def session():
        async with Client(server, mode=mode) as client:

            async def call(name, fails=False, **arguments):
                result = await client.call_tool(name, arguments)
                assert result.is_error == fails, result.content
                assert fails or json.loads(result.content[0].text) == result.structured_content
                return result.content[0].text if fails else result.structured_content

            schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            assert schemas["evaluate"]["required"] == ["state", "questions"]
            found = await call("evaluate", state='{"looks": "like JSON"}', questions=questions)
            assert found["answers"]["team"]["confidence"] == 0.3
            assert json.loads(workspace.records.get(found["decision_id"]).body)["state"] == '{"looks": "like JSON"}'
            await call("record_outcome", decision_id=found["decision_id"], outcome={"team": True})
            assert (await call("decision_stats"))["buckets"][0]["gap"] == -0.7
            assert "questions.q.type" in await call("evaluate", True, state="x", questions={"q": {"type": "x"}})
            assert "state: Field required" in await call("evaluate", True, questions=questions)
            assert "no evaluation" in await call("record_outcome", True, decision_id="9-abc", outcome=True)

            assert (await call("list_systems"))["systems"]["tickets"]["queue"]["options"] == ["small", "large"]
            assert (await call("ask_system", system="tickets", state={"size": 9}))["answers"]["queue"][
                "answer"
            ] == "small"
            handed = await call("ask_system", system="tickets", state={"size": "unreadable"})
            assert handed["answers"]["queue"]["answered_by"] == "human"
            assert (await call("get_decision", decision_id=handed["decision_id"]))["answers"]["queue"]["waiting"]
            for claim in workspace.reviews.claim("Ann", 5):
                workspace.reviews.answer(claim, "large")
            later = (await call("get_decision", decision_id=handed["decision_id"]))["answers"]["queue"]
            assert (later["final_answer"], later["reviewer"], later["waiting"]) == ("large", "Ann", False)

    asyncio.run(session())


@pytest.fixture
def url(serve, mock):
    return serve(env=mock.environment | {"DECISION_RETRIES": "0"}).url


def test_the_typesafe_sdk(tickets, url, mock, questions):
    mock.usual = completion(STATED)
    with jev.TypeSafeClient(api_key="any", base_url=url, retry=jev.RetryPolicy(max_retries=0)) as client:
        assert {"jev-latest", "encoder", "openai", "tickets"} <= {model.name for model in client.models.list().models}
        found = client.system_one(state={"text": "Charged twice"}, questions=questions)
        urgent, team, anger = (found.answers[name] for name in questions)
        assert (urgent.noul, team.choice, team.confidence, anger.score, anger.confidence) == (
            0.9,
            "billing",
            0.4,
            1.5,
            0.25,
        )
        assert (found.model, found.usage.input_tokens, found.usage.output_tokens) == ("mock-2027", 100, 10)
        assert found.request_id == found.raw_http_response.json()["decision_id"]

        lone = {"one": jev.Choice(criteria={"only": None}), "scale": jev.Score(criteria=[{"a": 1}, ["b"]])}
        mock.usual = completion({"one": {"only": 1}, "scale": {"0": 1}})
        found = client.system_one(state="x", questions=lone)
        assert (found.answers["one"].confidence, found.answers["scale"].legend) == (1, {0: {"a": 1}, 1: ["b"]})

        queue = {"q": jev.Choice(criteria={"large": None, "small": None})}
        assert client.system_one(model="tickets", state={"size": 9}, questions=queue).answers["q"].choice == "small"

        for fault, error in ((429, jev.TypeSafeRateLimitError), (500, jev.TypeSafeInternalServerError)):
            mock.usual = refusal(fault)
            with pytest.raises(error, match=str(fault)):
                client.system_one(state="new", questions=queue)


def test_the_sdks_retry_gets_the_first_attempts_reply(workspace, url, mock, questions):
    arrived, retried, attempts = threading.Event(), threading.Event(), []

    class Impatient(httpx2.HTTPTransport):
        """The first attempt times out once the model has it, and the model replies only after the retry."""

        def handle_request(self, request):
            attempts.append(request)
            if len(attempts) == 1:
                pool.submit(super().handle_request, request)
                arrived.wait(60)
                raise httpx2.ReadTimeout("10 s have passed")
            request.extensions["trace"] = lambda event, _: "receive_response_headers" in event and retried.set()
            return super().handle_request(request)

    mock.script = [lambda request: (arrived.set(), retried.wait(60), completion(STATED))[-1]]
    with ThreadPoolExecutor() as pool, jev.TypeSafeClient(api_key="any", base_url=url, transport=Impatient()) as client:
        first = client.system_one(state="x", questions=questions)
        assert (len(attempts), len(mock.requests), first.usage.input_tokens) == (2, 1, 100)
        assert [usage.requests for usage in usage_by_model(workspace)] == [1]
        assert client.system_one(state="x", questions=questions).request_id != first.request_id


def test_the_vendors_limits_and_errors(url, questions):
    good = {"model": "jev-latest", "state": "x", "questions": questions}
    body = json.dumps(good).encode()

    def post(content=None, encoding="identity", key="Bearer k", **changes):
        headers = {"Authorization": key, "Content-Encoding": encoding}
        response = client.post("/v1/systemone", content=content or json.dumps(good | changes), headers=headers)
        assert response.headers["x-typesafe-request-id"]
        return response.status_code, response.json().get("detail")

    def place(**changes):
        status, (detail,) = post(**changes)
        assert (status, set(detail)) == (422, {"loc", "msg", "type"})
        return detail["loc"]

    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        assert post(gzip.compress(body), "gzip") == post(pa.compress(body, "zstd", asbytes=True), "zstd") == (200, None)
        assert post(key="")[0] == client.get("/v1/models").status_code == 401
        assert post(body, "br")[0] == 415
        assert post(b" " * (2**25 + 1))[0] == post(gzip.compress(b" " * 2**26, 1), "gzip")[0] == 413
        for bad in (
            b"\xff",
            b"[" * 65 + b"]" * 65,
            b"[" * 10**5,
            b'{"state": NaN}',
            b'{"state": 1e999}',
            b'["\\ud83d"]',
        ):
            assert post(bad)[0] == 400
        assert post(body, "gzip")[0] == post(body, "zstd")[0] == 400
        assert post(state="word " * 30_000)[1]["error_type"] == "max_tokens_exceeded"
        assert post(b"{")[1][0]["type"] == "json_invalid"
        assert place(model="gpt") == place(model=None) == ["body", "model"]
        assert place(state=None) == ["body", "state"]
        many = {"type": "choice", "criteria": dict.fromkeys(map(str, range(256)))}
        for question in (many, {"type": "score", "criteria": ["x"] * 11}):
            assert place(questions={"q": question}) == ["body", "questions", "q", "criteria"]
        assert [client.get(f"/v1/{path}").status_code for path in ("systemone", "other")] == [405, 404]
