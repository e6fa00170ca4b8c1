"""Every route and every page against every role, and signed out."""

import re
import subprocess
import sys

import httpx
import leave
import pytest
from browsing import key, open_page, press, sees, settle, shown_item, type_in
from playwright.sync_api import expect
from prometheus_client import CollectorRegistry
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import solvi_engine as sv
from solvi_workbench.data import refunds
from solvi_workbench.server.access import AccessPolicy
from solvi_workbench.server.api.app import create_app
from solvi_workbench.site import PAGES

PASSWORD = "correct horse battery"
ROLES = ["viewer", "reviewer", "admin"]
OPEN = {"GET /healthz", "GET /login", "POST /login"}
# The least role for each route. One that is not named here must be for admins alone.
VIEWER = r"GET /api/v1/.*|POST /api/v1/verify(-receipt)?|GET /metrics|GET /api/me|POST /logout|\w+ /api/\{path:path\}"
REVIEWER = r"POST /api/review/.*|POST /api/v1/(systems/.*/ask(-many|-file)?|queue/.*|outcomes|.*/propose-.*)|\w+ /v1/.*"
LEAST_FOR_PAGE = {"build": "admin", "backends": "admin", "decide": "reviewer", "review": "reviewer"}
NOT_LISTED = {"admin": [], "reviewer": ["build", "backends", "labelling", "arcade", "playground"]}
NOT_LISTED["viewer"] = [*NOT_LISTED["reviewer"], "decide", "review"]
ADMINS_CONTROLS = [
    "Build", "Save conditions", "Use this promise", "Use this setting", "Relearn", "Roll back", "Confirm", "Import",
    "Erase…", "Make the backup", "Make a token", "Add the webhook", "Add", "Send it to the queue", "Rename",
]  # fmt: skip


@pytest.fixture
def team(workspace):
    for role in reversed(ROLES):
        workspace.accounts.add(role.title(), role, PASSWORD)
    return workspace


def client_of(server, **options):
    return httpx.Client(base_url=server.url, trust_env=False, timeout=60, **options)


def sign_in(visit, url, name):
    page = visit(url, name=None)
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    sees(page, "Sign out")
    return page


def routes_of(workspace):
    from fastapi.routing import iter_route_contexts

    app = create_app(workspace, AccessPolicy(workspace.accounts), CollectorRegistry())
    return sorted(
        {
            f"{method} {route.path}"
            for route in iter_route_contexts(app.routes)
            for method in route.methods or ()
            if method != "HEAD"
        }
    )


def test_every_route_against_every_role(serve, team):
    server, routes = serve(), routes_of(team)
    assert len(routes) > 35
    with client_of(server) as client:
        for route in routes:
            method, path = re.sub(r"\{.*?\}", "x", route).split()
            least = (
                "viewer" if re.fullmatch(VIEWER, route) else "reviewer" if re.fullmatch(REVIEWER, route) else "admin"
            )
            status = client.request(method, path, json={}).status_code
            assert route in OPEN or status in (401, 303), route
            for role in ROLES if route not in OPEN else ():
                secret = team.accounts.start_session(role)
                cookie = {"cookie": f"solvi_session={secret}", "authorization": f"Bearer {secret}"}
                status = client.request(method, path, json={}, headers=cookie).status_code
                assert (status == 403) == (ROLES.index(role) < ROLES.index(least)), (route, role, status)
                assert status != 401 and status < 500, (route, role, status)
        for path in ["/", *(f"/{name}" for name in PAGES), "/media/x.csv"]:
            assert client.get(path).headers["location"].startswith("/login")
        assert client.put("/_stcore/upload_file/a/b").status_code == 401
    with pytest.raises(InvalidStatus):
        connect(f"ws://127.0.0.1:{server.port}/_stcore/stream", proxy=None)


def test_every_page_against_every_role(serve, visit, team):
    system = sv.build("decision", refunds.examples(400), max_error=0.2, name="refunds", storage=team).revise(
        max_error=0.3
    )
    decision = system.ask_many(refunds.examples(20, first=9_000))[0]
    fact = team.knowledge.tell(("c1", "tier", "vip"), source="person", by="crm")
    url = serve().url
    for role in ROLES:
        page, controls = sign_in(visit, url, role), set()
        for address in [
            *(name for name in PAGES if name not in ("overview", "arcade", "playground")),
            f"records?id={decision.id}",
            f"knowledge?retract={fact}",
        ]:
            page.evaluate(
                "address => { history.pushState({}, '', address); dispatchEvent(new PopStateEvent('popstate')) }",
                f"/{address}",
            )
            name = address.partition("?")[0]
            expect(page).to_have_title(re.compile(PAGES[name][0]))
            settle(page)
            refused = ROLES.index(role) < ROLES.index(LEAST_FOR_PAGE.get(name, "viewer"))
            expect(page.get_by_text("You may not do this")).to_have_count(int(refused))
            if name == "report":
                expect(page.get_by_role("tab")).to_have_count(5 if role == "admin" else 2)
            controls |= {text.strip() for text in page.get_by_test_id("stMain").locator("button").all_text_contents()}
        menu = page.get_by_test_id("stSidebarNav").get_by_role("link")
        listed = {href.rpartition("/")[2] for href in menu.evaluate_all("links => links.map(link => link.href)")}
        assert {name for name in PAGES if name not in listed} == {"overview", *NOT_LISTED[role]}  # Its address is "/".
        found = controls & {*ADMINS_CONTROLS}
        assert len(found) >= 9 if role == "admin" else not found, (role, found)
        page.close()


def test_a_token_is_scoped_follows_its_person_and_can_be_revoked(serve, team):
    leave.escalating(team).ask({"text": "a"})
    with pytest.raises(sv.SolviError, match="cannot have the scope"):
        team.accounts.add_token("Viewer", "too much", ["ask"])
    secret = team.accounts.add_token("Reviewer", "helpdesk", ["review"])
    with client_of(serve(), headers={"authorization": f"Bearer {secret}"}) as client:
        assert "lacks the scope “read”" in client.get("/api/v1/queue").json()["detail"]
        assert client.get("/", headers={"cookie": f"solvi_session={secret}"}).status_code == 303
        (item,) = client.post("/api/v1/queue/claim", json={}).json()["items"]
        answer = {"decision_id": item["decision_id"], "question": "route", "answer": "pay", "reviewer": "Admin"}
        assert client.post("/api/review/answer", json=answer).status_code == 403
        assert client.post("/api/v1/queue/answer", json=answer).status_code == 200
        assert team.records.decision(item["decision_id"]).final["route"].reviewer == "Reviewer"
        team.accounts.change("Reviewer", role="viewer")
        assert client.post("/api/v1/queue/claim", json={}).status_code == 403
        team.accounts.revoke(team.accounts.tokens()[0].id)
        assert client.post("/api/v1/queue/claim", json={}).status_code == 401
    team.close()
    assert not any(
        text.encode() in file.read_bytes() for text in (secret, PASSWORD) for file in team.folder.glob("*.db*")
    )


def test_attempts_are_limited_and_a_team_keeps_an_admin(serve, team):
    with client_of(serve()) as client:
        right = {"name": "admin", "password": PASSWORD, "next": "//evil.example"}
        response = client.post("/login", data=right)
        assert (response.headers["location"], "HttpOnly" in response.headers["set-cookie"]) == ("/", True)
        client.cookies.clear()
        for name in ["nobody"] + ["admin"] * 5:
            assert "do not match" in client.post("/login", data={"name": name, "password": "wrong"}).text
        assert "Too many attempts" in client.post("/login", data=right).text
    for step in (lambda: team.accounts.remove("Admin"), lambda: team.accounts.change("Admin", role="viewer")):
        with pytest.raises(sv.SolviError, match="needs an admin"):
            step()


def test_an_open_tab_is_cut_off(serve, visit, team):
    ids = [d.id for d in leave.escalating(team).ask_many({"text": str(n)} for n in range(40))]
    team.teamwork.set_policy("claims", by="Admin", guidelines="Pay when in doubt.", due_hours=1e-9)
    server = serve()
    page, rival = (sign_in(visit, f"{server.url}/review", name) for name in ("Reviewer", "Admin"))
    assert shown_item(page) != shown_item(rival)
    sees(page, "Pay when in doubt.")
    sees(page, "Overdue")
    key(page, "1")
    sees(page, "1 answered here")
    sees(page, "All saved")
    team.accounts.remove("Reviewer")
    key(page, "1")
    page.on("dialog", lambda dialog: dialog.accept())
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()
    assert [team.records.decision(id).final["route"].reviewer for id in ids[:2]] == ["Reviewer", None]

    secret = team.accounts.start_session("Viewer")
    with connect(
        f"ws://127.0.0.1:{server.port}/_stcore/stream",
        additional_headers={"cookie": f"solvi_session={secret}"},
        proxy=None,
    ) as tab:
        team.accounts.sign_out(secret)
        with pytest.raises(ConnectionClosed):
            tab.recv(30)
    rival.get_by_role("link", name="Sign out").click()
    expect(rival.get_by_role("button", name="Sign in")).to_be_visible()


def test_a_reviewer_proposes_a_retraction_and_an_admin_confirms_it(serve, visit, team):
    fact = team.knowledge.tell(("c1", "tier", "vip"), source="person", by="crm")
    url = serve().url
    page = sign_in(visit, f"{url}/knowledge?retract={fact}", "Reviewer")
    type_in(page, "Why?", "the wrong customer")
    press(page, "Propose it to an admin")
    sees(page, "proposes to retract")
    assert team.knowledge.value("c1", "tier") == "vip"
    page = sign_in(visit, url, "Admin")
    open_page(page, "Knowledge")
    page.get_by_role("link", name="Look, then confirm or decline").click()
    type_in(page, "Why?", "checked")
    press(page, "Confirm")
    sees(page, "Done.")
    assert (team.knowledge.retractions()[0].by, team.proposals.open()) == ("Admin", [])


def test_a_reviewer_proposes_a_correction_and_an_admin_finds_it_on_overview(serve, visit, team):
    fact = team.knowledge.tell(("c1", "limit", 500), source="person", by="crm")
    url = serve().url
    page = sign_in(visit, f"{url}/knowledge?correct={fact}&value=900", "Reviewer")
    type_in(page, "Why?", "see the contract")
    press(page, "Propose it to an admin")
    page = sign_in(visit, url, "Admin")
    sees(page, "proposes to correct c1: limit = 500 to 900")
    page.get_by_role("link", name="Look, then confirm or decline").click()
    type_in(page, "Why?", "checked")
    press(page, "Confirm")
    sees(page, "Done.")
    assert (team.knowledge.value("c1", "limit"), team.proposals.open()) == (900, [])


def test_accounts_from_the_command_line_and_a_public_address(cli, serve, workspace):
    add = [
        sys.executable,
        "-m",
        "solvi_workbench",
        "team",
        "add",
        "Ann",
        "--role",
        "admin",
        "--workspace",
        str(workspace.folder),
    ]
    assert "Add an admin first" in cli("serve", "--public-url", "https://solvi.example.com", status=2)
    assert subprocess.run(add, input="short\n", text=True, capture_output=True).returncode == 2
    subprocess.run(add, input=f"{PASSWORD}\n", text=True, capture_output=True, check=True)
    secret = cli("team", "token", "Ann", "--label", "reports", "--scope", "read").strip()
    assert "reports, as Ann (read)" in cli("team", "list")
    with client_of(serve("--public-url", "https://solvi.example.com"), headers={"host": "solvi.example.com"}) as client:
        assert client.get("/api/v1/systems", headers={"authorization": f"Bearer {secret}"}).json() == []
        assert "Secure" in client.post("/login", data={"name": "Ann", "password": PASSWORD}).headers["set-cookie"]
        assert client.get("/login", headers={"host": "other.example.com"}).status_code == 403
        own_name = {"host": "10.1.2.3:8000"}  # as Prometheus calls one server of several
        assert client.get("/metrics", headers=own_name | {"authorization": f"Bearer {secret}"}).status_code == 200
        assert client.get("/metrics", headers=own_name | {"cookie": ""}).status_code == 401
