"""Requests that share a commit, when one of them, the connection or another server gets in the way."""

import asyncio
import json
import select
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from socketserver import ThreadingTCPServer

import pytest
from audit import sample

import solvi_engine as sv
from solvi_engine.ledger.database import attempt
from solvi_engine.public import DecisionRequest, RequestKey, Requests
from solvi_workbench.server.access import AccessPolicy

pytestmark = pytest.mark.only_on("postgres")


def request(number, keyed=False, **changed):
    return DecisionRequest([sample.loan(number)[0] | changed], RequestKey("Ann", str(number), "") if keyed else None)


def stored(workspace):
    """The id of each decision, by its case's address. No case may have two."""
    records = workspace.records.search(sv.Query(kind="decision"), limit=999)
    ids = {json.loads(record.body)["input"]["email"]: record.id for record in records}
    assert len(ids) == len(records)
    assert workspace.verify().ok and workspace.replay().ok
    return ids


def acknowledged(results):
    decisions = [result.decisions[0] for result in results if not isinstance(result, Exception)]
    return {decision.input["email"]: decision.id for decision in decisions}


@contextmanager
def relay(postgres, cutting, delivers):
    """A port that leads to the test server. Once `cutting` is set, the next write loses its connection at COMMIT."""

    def carry(client, *_):
        writes, (host, port) = False, (postgres.info.host, postgres.info.port)
        with socket.create_connection((host, port)) as server, suppress(OSError):
            while data := (source := select.select([client, server], [], [])[0][0]).recv(2**20):
                if b"BEGIN ISOLATION" in data:
                    writes = b"READ COMMITTED" in data
                if source is client and writes and b"COMMIT\0" in data and cutting.is_set():
                    cutting.clear()
                    if delivers:
                        server.sendall(data)
                        server.recv(1)
                    return
                (server if source is client else client).sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), carry) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.02]).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()


@pytest.mark.parametrize("delivers", [False, True])
def test_a_commit_without_a_reply_decides_no_case_twice(workspace, workspace_location, postgres, delivers):
    sample.loans(workspace)
    with (
        relay(postgres, cutting := threading.Event(), delivers) as port,
        sv.Workspace(f"{workspace_location}&host=127.0.0.1&port={port}&sslmode=disable") as relayed,
    ):
        requests, results = Requests(relayed), []
        for group in ([request(0), request(1)], [request(2), request(3, keyed=True), request(4, keyed=True)]):
            cutting.set()
            results += requests.decide("loans", group)
        results += requests.decide("loans", [request(5), request(6)])
    assert all("saved whole or not at all" in str(error) for error in results[:3])
    ids = stored(workspace)
    assert len(acknowledged(results)) == 4 and acknowledged(results).items() <= ids.items()
    assert len(ids) == (7 if delivers else 4)


@pytest.mark.parametrize("keyed", [False, True])
def test_a_member_that_the_database_refuses_stops_no_other(workspace, keyed):
    sample.loans(workspace)
    with workspace.ledger.database.write() as connection:
        connection.send("ALTER TABLE records ADD CHECK (position('Atlantis' IN body) = 0)")
    group = [request(0, keyed), request(1, keyed, region="Atlantis"), request(2, keyed)]
    results = Requests(workspace).decide("loans", group)
    assert "nothing of this step was saved" in str(results[1])
    assert len(stored(workspace)) == 2 and stored(workspace) == acknowledged(results)


def test_servers_that_get_the_same_keys_at_once_share_one_monitor(workspace, workspace_location):
    sample.loans(workspace)

    def serve(number):
        with sv.Workspace(workspace_location) as own:
            requests, results = Requests(own), []
            for start in range(0, 40, 4):
                twins = [request(start + each, keyed=True) for each in range(number + 2)]
                results += requests.decide("loans", twins)
                results += requests.decide("loans", [request(100 * (number + 1) + start + each) for each in range(3)])
        assert not [result for result in results if isinstance(result, Exception)]
        return acknowledged(results)

    with ThreadPoolExecutor(3) as pool:
        told = list(pool.map(serve, range(3)))
    ids = stored(workspace)
    assert len(ids) == 40 + 90 and all(each.items() <= ids.items() for each in told)


def test_rows_that_were_put_off_fail_their_own_attempt(workspace):
    with workspace.ledger.database.write() as connection:

        def insert(numbers):
            connection.executemany("INSERT INTO once VALUES (?)", list(zip(numbers)))

        def insert_and_fail(numbers):
            insert(numbers)
            raise ValueError

        connection.execute("CREATE TABLE once (n INTEGER PRIMARY KEY)")
        insert([1])
        assert attempt(connection, insert, [2, 1]) and attempt(connection, insert_and_fail, [3, 1])
        assert attempt(connection, insert, [4]) is None
        insert([5])
    assert workspace.ledger.database.rows("SELECT n FROM once ORDER BY n") == [(1,), (4,), (5,)]


def test_many_different_statements_do_not_pile_up_on_the_server(workspace):
    with workspace.ledger.database.read() as connection:
        assert [connection.execute(f"SELECT {n} + ?", (1,)).fetchone()[0] for n in range(700)] == [*range(1, 701)]
        assert connection.execute("SELECT count(*) FROM pg_prepared_statements").fetchone()[0] <= 300


def test_a_request_never_shares_a_look_up_that_began_before_it_came(workspace):
    for name in ("ann@example.org", "bo@example.org"):
        workspace.accounts.add(name, "admin")
    token, access = workspace.accounts.add_token("bo@example.org", "feed", ["ask"]), AccessPolicy(workspace.accounts)

    async def arrive():
        first = await asyncio.gather(*map(access.who_together, [token, "wrong", token]))
        workspace.accounts.remove("bo@example.org")
        return [who and who.name for who in [*first, await access.who_together(token)]]

    with ThreadPoolExecutor(1) as pool:  # A browser test may have left a loop running in this thread.
        assert pool.submit(asyncio.run, arrive()).result() == ["bo@example.org", None, "bo@example.org", None]
