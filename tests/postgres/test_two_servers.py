import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from audit import sample

import solvi_engine as sv

ITEMS, REVIEWERS = 120, 20


@pytest.mark.only_on("postgres")
def test_twenty_reviewers_through_two_servers_one_killed_midway(workspace, serve):
    cases = [sample.claim(number) | {"amount": 990} for number in range(ITEMS)]
    ids = [decision.id for decision in sample.claims(workspace).ask_many(cases)]
    overlap = set(ids[::10])
    workspace.accounts.add("lead@example.org", "admin")
    tokens = {}
    for name in (f"r{number}@example.org" for number in range(REVIEWERS)):
        workspace.accounts.add(name, "reviewer")
        tokens[name] = workspace.accounts.add_token(name, "desk", ["read", "review"])
    doomed, survivor = serve(), serve()
    acknowledged, served, killing = [], Counter(), threading.Lock()

    def review(place, name):
        server = (doomed, survivor)[place % 2]

        def post(path, body):
            """A request whose reply never came is sent again, to the other server."""
            nonlocal server
            try:
                reply = client.post(f"{server.url}/api/v1/queue/{path}", json=body)
            except httpx.TransportError:
                assert server is doomed
                server = survivor
                served["cut off"] += 1
                return post(path, body)
            assert reply.status_code == 200, reply.text
            served[server.url] += 1
            return reply.json()

        with httpx.Client(headers={"authorization": f"Bearer {tokens[name]}"}, timeout=120) as client:
            while items := post("claim", {"limit": 2})["items"]:
                for item in items:
                    id = item["decision_id"]
                    answer = {"decision_id": id, "question": "route", "answer": "pay", "second_opinion": id in overlap}
                    acknowledged.append((post("answer", answer)["review"], id, name))
                    if len(acknowledged) >= ITEMS // 2 and killing.acquire(blocking=False):
                        doomed.process.kill()

    with ThreadPoolExecutor(REVIEWERS) as pool:
        list(pool.map(review, range(REVIEWERS), tokens))
    for name in tokens:  # a claim whose reply was lost would otherwise wait for its lease to end
        workspace.reviews.release(name)
    for name in tokens:
        review(1, name)

    assert served[doomed.url] and served[survivor.url] and served["cut off"]
    stored = [(one.id, json.loads(one.body)) for one in workspace.records.search(sv.Query(kind="review"), limit=999)]
    assert sorted((id, body["decision"], body["reviewer"]) for id, body in stored) == sorted(acknowledged)
    assert Counter(id for _, id, _ in acknowledged) == {id: 1 + (id in overlap) for id in ids}
    assert len({(id, name) for _, id, name in acknowledged}) == len(acknowledged)
    assert workspace.reviews.backlog().waiting == 0
    assert workspace.verify().ok
