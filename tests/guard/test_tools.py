import asyncio
from datetime import date

import pytest

import solvi_engine as sv


def call(name, **arguments):
    return {"name": name, "arguments": arguments}


@pytest.fixture
def guard(workspace):
    guard = sv.Guard(workspace)
    guard.ran = []

    @guard.tool
    def book(seats: int, day: date, price: float = 1.0, schema: list[str] | None = None):
        guard.ran.append((seats, day, schema))
        return "booked"

    yield guard
    assert workspace.verify().ok
    assert workspace.replay().ok


GOOD = {"seats": 2, "day": "2027-03-01"}


@pytest.mark.parametrize(
    "shape",
    [
        call("book", **GOOD),
        {"type": "function", "function": {"name": "book", "arguments": '{"seats": 2, "day": "2027-03-01"}'}},
        {"type": "tool_use", "id": "t", "name": "book", "input": GOOD},
    ],
)
def test_only_call_runs_the_tool_and_it_gets_typed_arguments(guard, shape):
    assert (guard.check(shape, []).outcome, guard.ran) == ("allow", [])
    assert guard.call(shape, []).result == "booked"
    assert guard.ran == [(2, date(2027, 3, 1), None)]


@pytest.mark.parametrize(
    ("proposed", "cause"),
    [
        (call("wire_all"), "Unknown tool “wire_all”"),
        (call("book", seats=2), "day: Field required"),
        (call("book", **GOOD, admin=True), "admin"),
        (call("book", **GOOD | {"seats": True}), "not a number"),
        (call("book", **GOOD | {"seats": 2.5}), "seats"),
        (call("book", **GOOD, price=float("nan")), "finite"),
        (call("book", **GOOD, schema=["x"] * 2000), "at most 1,000 values"),
        ({"name": "book", "arguments": '{"seats": '}, "JSON object"),
    ],
)
def test_a_bad_proposal_is_denied_with_its_cause(guard, proposed, cause):
    verdict = guard.call(proposed, [])
    assert (verdict.outcome, guard.ran) == ("deny", [])
    assert cause in verdict.reply


@pytest.mark.parametrize("on_fail", ["deny", "escalate"])
@pytest.mark.parametrize("policy", [lambda: 1 / 0, lambda: None, lambda: "no", lambda facts: facts["role"] == "admin"])
def test_a_policy_that_raises_or_gives_no_boolean_never_allows(guard, policy, on_fail):
    guard.policy("book", on_fail)(policy)
    assert (guard.call(call("book", **GOOD), []).outcome, guard.ran) == (on_fail, [])


def test_a_policy_cannot_change_what_runs(guard):
    guard.policy("book")(lambda schema, facts: schema.append("more") is None and facts["role"] == "admin")
    guard.call(call("book", **GOOD, schema=["one"]), [], {"role": "admin"})
    assert guard.ran[0][2] == ["one"]


def test_async_tools_and_policies_run_on_the_callers_loop_and_once_holds_among_them(guard):
    loops = []

    @guard.tool(once=True)
    async def ship(order: int):
        loops.append(asyncio.get_running_loop())
        return await asyncio.to_thread(str, order)

    @guard.policy(ship)
    async def in_stock(order):
        return order < 10

    async def agent():
        verdicts = await asyncio.gather(*(guard.acall(call("ship", order=1)) for _ in range(12)))
        assert loops == [asyncio.get_running_loop()]
        assert sorted(verdict.outcome for verdict in verdicts) == ["allow"] + ["escalate"] * 11
        assert (await guard.acheck(call("ship", order=10))).outcome == "deny"
        assert (await guard.aresume(next(v.id for v in verdicts if v.outcome == "allow"))).result == "1"

    asyncio.run(agent())
    assert guard.call(call("ship", order=2)).result == "2"


@pytest.mark.parametrize("stored", [True, False])
def test_a_made_up_memo_does_not_make_one_request_run_twice(workspace, stored):
    guard = sv.Guard(workspace if stored else None)
    guard.tool(name="pay", ground={"to": "whole"}, once=True)(lambda to, memo: "paid")

    def outcome(memo, *said, to="Ann"):
        return guard.call(call("pay", to=to, memo=memo), [{"role": "user", "content": text} for text in said]).outcome

    assert [outcome(memo, "Pay Ann.") for memo in ("as agreed", "as agreed (retry)")] == ["allow", "escalate"]
    assert outcome("a second time", "Pay Ann.", "Pay Ann again.") == "allow"
    assert [outcome(memo, "Pay Bo for May and June.", to="Bo") for memo in ("May", "June")] == ["allow", "allow"]
    assert workspace.verify().ok and workspace.replay().ok


def test_a_call_that_a_condition_table_does_not_cover_goes_to_a_person():
    guard = sv.Guard(conditions=[{"when": [{"column": "amount", "op": "lte", "value": 100}], "then": "allow"}])
    guard.tool(name="refund")(lambda amount: None)
    assert [guard.check(call("refund", amount=amount)).outcome for amount in (100, 101)] == ["allow", "escalate"]


def test_once_holds_without_storage_too():
    guard = sv.Guard()
    guard.tool(name="ping", once=True)(lambda: "pong")
    outcomes = [ask(call("ping")).outcome for ask in (guard.check, guard.call, guard.check, guard.call)]
    assert outcomes == ["allow", "allow", "escalate", "escalate"]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda g: g.tool(ground={"ibn": "whole"})(lambda iban: 0), "Did you mean “iban”"),
        (lambda g: g.tool(ground={"iban": "part"})(lambda iban: 0), "part"),
        (lambda g: g.tool(onec=True)(lambda: 0), "onec"),
        (lambda g: g.tool(trust={"iban": ["db"]})(lambda iban: 0), "not in `ground`"),
        (lambda g: g.tool(lambda **rest: 0), "cannot be passed by name"),
        (lambda g: g.tool(name="book")(lambda: 0), "already"),
        (lambda g: g.policy("bok"), "Did you mean “book”"),
        (lambda g: g.policy("book")(lambda seat: True), "Did you mean “seats”"),
        (lambda g: g.policy("book", on_fail="allow"), "on_fail"),
        (lambda g: g.check("book", []), "mapping"),
        (lambda g: g.check(call("book"), "hello"), "list"),
        (lambda g: g.check(call("book"), [{"role": "boss", "content": "x"}]), "Message 1"),
        (lambda g: g.check(call("book"), [{"role": "user", "content": "x" * 10_000_001}]), "at most"),
        (lambda g: g.resume("7-00000000"), "no call"),
    ],
)
def test_a_mistake_is_named(guard, mistake, cause):
    with pytest.raises(sv.SolviError, match=cause):
        mistake(guard)
