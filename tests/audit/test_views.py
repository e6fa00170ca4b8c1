"""Kinds of record are registered, and a view is rebuilt when its revision is raised."""

import inspect
from dataclasses import replace
from hashlib import sha256

import leave
import pytest
from layer.mock_llm import MockLLM

import solvi_engine as sv
from solvi_engine.core.fingerprint import code_fingerprint
from solvi_engine.ledger.blocks import BLOCKS, Sealer
from solvi_engine.ledger.records import Body
from solvi_engine.ledger.request_keys import RequestKey
from solvi_engine.review.records import NoteBody
from solvi_engine.review.view import QUEUE
from solvi_engine.systems.requests import DecisionRequest, Requests

# For each view, under the name of its first table or index: the fingerprint of its code at revision 1, 2, 3...
FINGERPRINTS = {
    "case_keys": ["28fd44f8"],
    "queue_closed": ["cc2cf69c"],
    "blocks": ["b1120180"],
    "erased": ["d0821f9d"],
    "followups": ["e3b0c442"],
    "versions": ["836d7518"],
    "answers": ["3e1e9e45"],
    "queue": ["b82d67ba"],
    "orders": ["e69508c4", "bf661b05"],
    "outcomes": ["4b5fc0f6"],
    "policies": ["32cd302f"],
    "outbox": ["c4fde82b"],
    "monitors": ["a0fa6154"],
    "facts": ["c076908b"],
    "revisions": ["404f508d"],
    "proposals": ["8c4f1a57"],
    "evaluations": ["fe69e6be"],
    "guard_messages": ["14491573"],
    "steps": ["8385a999"],
    "labellings": ["1a7d8829"],
    "originals": ["2f332eac"],
    "spending": ["3fd14449"],
}


def called_by(function, found):
    """Add the function to `found`, and the engine's functions that it names, in whichever module."""
    if inspect.isfunction(function) and function.__module__.startswith("solvi_engine") and function not in found:
        found.add(function)
        codes = [function.__code__]
        for code in codes:
            codes += filter(inspect.iscode, code.co_consts)
            named = [function.__globals__.get(name) for name in code.co_names]
            named += [vars(module).get(name) for module in filter(inspect.ismodule, named) for name in code.co_names]
            for each in named:
                called_by(each, found)


def test_a_view_whose_code_changed_has_a_new_revision(workspace):
    due = []
    for view in workspace.ledger.views:
        name, functions = next(iter([*view.tables, *view.indexes])), set()
        for handler in vars(Sealer).values() if view is BLOCKS else view.on.values():
            called_by(handler, functions)
        code = sorted([*(body.kind for body in view.on), *map(code_fingerprint, functions)])
        now, known = sha256(" ".join(code).encode()).hexdigest()[:8], FINGERPRINTS.get(name, [])
        if known[-1:] != [now]:
            due.append(f'“{name}” changed: set revision={len(known) + 1}, and append "{now}" to its FINGERPRINTS.')
        elif len(known) != view.revision:
            due.append(f"“{name}” has {len(known)} FINGERPRINTS: set revision={len(known)}.")
    assert not due, "\n".join(["Stored workspaces rebuild a view only when its revision is raised.", *due])


def test_a_raised_revision_rebuilds_the_views_and_keeps_the_private_tables(workspace, workspace_location, monkeypatch):
    def reopened(revision):
        """With a queue that passes over notes, and has this revision."""
        changed = replace(QUEUE, revision=revision, on={**QUEUE.on, NoteBody: lambda connection, entries: None})
        monkeypatch.setattr(sv.Workspace, "views", [changed if view is QUEUE else view for view in views])
        return sv.Workspace(workspace_location)

    views, system = sv.Workspace.views, leave.escalating(workspace, ["pay", "refuse"])
    request = DecisionRequest(
        [{"text": f"case {number}"} for number in range(3)], RequestKey("Ann", "once", "three cases")
    )
    (first,) = Requests(workspace).decide(system.name, [request])
    workspace.accounts.add("Ann", "admin")
    token = workspace.accounts.add_token("Ann", "script", ["read"])
    with MockLLM() as endpoint:
        endpoint.usual = (200, {}, {})
        workspace.webhooks.add(endpoint.url)
        noted, answered, held = workspace.reviews.claim("Ann", 3)
        workspace.reviews.skip(noted, note="unclear")
        workspace.reviews.answer(answered, "pay")
        assert workspace.webhooks.deliver() == 1
        with reopened(QUEUE.revision) as same:
            assert len(same.reviews.history(noted.decision_id)) == 1
        with reopened(QUEUE.revision + 1) as rebuilt:
            assert rebuilt.reviews.history(noted.decision_id) == []
            assert rebuilt.accounts.who(token).name == "Ann"
            backlog = rebuilt.reviews.backlog(reviewer="Ann")
            assert (backlog.waiting, backlog.held_by_me, backlog.skipped) == (2, 1, 1)
            leave.escalating(rebuilt, ["pay", "refuse"])
            (again,) = Requests(rebuilt).decide(system.name, [request])
            assert [decision.id for decision in again.decisions] == [decision.id for decision in first.decisions]
            assert rebuilt.webhooks.deliver() == 0
            rebuilt.reviews.answer(held, "refuse")
            assert rebuilt.webhooks.deliver() == 1
    assert [event["data"]["answer"] for event in endpoint.requests] == ["pay", "refuse"]


def test_a_kind_of_record_must_be_registered():
    with pytest.raises(TypeError, match=r"ledger/kinds\.py"):

        class Postcard(Body):
            kind = "postcard"
