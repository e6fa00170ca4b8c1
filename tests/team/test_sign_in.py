"""Signing in through OIDC: against a real provider, and one of ours that sends what Entra ID or a fault would."""

import httpx
import oidc
import pytest
from browsing import choose, press, sees

import solvi_engine as sv
from solvi_engine.team.identities import Identity

PASSWORD = "correct horse battery"
TENANT = "11111111-2222-3333-4444-555555555555"


@pytest.fixture
def team(workspace):
    workspace.accounts.add("boss@example.com", "admin", PASSWORD)
    for name in ("ann", "bo", "cy"):
        workspace.accounts.add(f"{name}@example.com", "reviewer")
    return workspace


def settings(issuer, client_id="solvi", secret="secret"):
    return {"SOLVI_OIDC_ISSUER": issuer, "SOLVI_OIDC_CLIENT_ID": client_id, "SOLVI_OIDC_CLIENT_SECRET": secret}


def signed_in(start, subject=None):
    """The account's name, or the page that refused."""
    with httpx.Client(trust_env=False, timeout=60, follow_redirects=True) as client:
        reply = client.get(httpx.URL(start).copy_add_param("next", "/api/me"))
        if subject:
            reply = client.post(reply.url, data={"sub": subject})
    assert reply.status_code in (200, 403)
    return reply.json()[0] if reply.is_success else reply.text


def test_a_real_provider(serve, cli, visit, team):
    with oidc.real_provider() as issuer, httpx.Client(base_url=issuer, trust_env=False, timeout=60) as provider:
        port = oidc.free_port()
        client = provider.post("/oauth2/clients", json={"redirect_uris": [f"http://127.0.0.1:{port}/auth/callback"]})
        url = serve(port=port, env=settings(issuer, client.json()["client_id"], client.json()["client_secret"])).url

        def as_(subject, start=f"{url}/auth/start", **claims):
            provider.put(f"/users/{subject}", json=claims).raise_for_status()
            return signed_in(start, subject)

        for unverified in ({}, {"email_verified": False}):
            for address in ("ann@example.com", "boss@example.com"):
                assert "does not vouch" in as_("eve", email=address, preferred_username=address, **unverified)
        assert "has no account" in as_("eve", email="eve@example.com", email_verified=True)

        assert as_("a", email="Ann@example.com", email_verified=True) == "ann@example.com"
        assert as_("a", email="bo@example.com", email_verified=True) == as_("a") == "ann@example.com"
        assert "has another sign-in" in as_("successor", email="ann@example.com", email_verified=True)

        assert "does not vouch" in as_("okta-b", email="bo@example.com", email_verified=False)
        assert as_("okta-b", email="bo@example.com", email_verified=True) == "bo@example.com"

        link = cli("team", "invite", "Cy@example.com", "--public-url", url).strip()
        assert "is for another account" in as_("a", link)
        assert as_("c", link) == as_("c", link) == as_("c") == "cy@example.com"
        assert "has been used" in as_("eve", link)
        team.accounts.remove("cy@example.com")
        team.accounts.add("cy@example.com", "viewer")
        assert "does not vouch" in as_("c")

        earlier = team.accounts.start_session("ann@example.com")
        page = visit(f"{url}/team", name=None)
        page.get_by_label("Name").fill("boss@example.com")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("tab", name="People").click()
        choose(page, "Account", "ann@example.com")
        press(page, "Invite", exact=True)
        sees(page, "Send this to ann@example.com alone")
        assert as_("successor", page.locator("[data-secret]").inner_text()) == "ann@example.com"
        assert "does not vouch" in as_("a")
        assert team.accounts.who(earlier) is None
    assert team.verify().ok


def test_entra_id_and_tokens_that_are_not_valid(serve, team):
    with oidc.provider(f"/{TENANT}/v2.0") as provider:
        url = serve(env=settings(provider.issuer)).url

        def as_(subject, **claims):
            provider.claims = {"sub": subject, "tid": TENANT} | claims
            return signed_in(f"{url}/auth/start")

        ann = {"preferred_username": "ann@example.com"}
        for fault in ({"forged": True}, {"nonce": "old"}, {"aud": "other"}, {"exp": 1}, {"iss": "http://127.0.0.1"}):
            assert "did not confirm" in as_("a", **ann, **fault)
        assert httpx.get(f"{url}/auth/callback?code=forged&state=forged", trust_env=False).status_code == 403
        for outsider in ({"idp": "live.com"}, {"acct": 1}, {"tid": "another"}):
            assert "does not vouch" in as_("guest", email="ann@example.com", **ann, **outsider)
        assert "has no account" in as_("e", email="ann@example.com", preferred_username="eve@example.com")
        assert "has another sign-in" in as_("e", preferred_username="boss@example.com")
        assert as_("a", **ann) == as_("a", preferred_username="renamed@example.com") == "ann@example.com"
        assert "has another sign-in" in as_("successor", **ann)
        assert as_("guest", idp="live.com", email="bo@example.com", xms_edov=True) == "bo@example.com"
    with pytest.raises(sv.SolviError, match="do not match"):
        team.accounts.sign_in("ann@example.com", "")


@pytest.mark.only_on("sqlite", "postgres")
def test_an_invitation_expires_and_a_new_provider_finds_the_account(team, monkeypatch):
    accounts, person = team.accounts, Identity("old", "1")
    replaced = accounts.invite("ann@example.com")
    monkeypatch.setattr("solvi_engine.team.identities.INVITATION_DAYS", -1)
    for invitation in (replaced, accounts.invite("ann@example.com")):
        with pytest.raises(sv.SolviError, match="replaced or has expired"):
            accounts.sign_in_as(person, invitation)
    for issuer in ("old", "new"):
        assert accounts.who(accounts.sign_in_as(Identity(issuer, "1", "boss@example.com"))).role == "admin"
