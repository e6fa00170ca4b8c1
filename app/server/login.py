"""Signing in with a password or through OIDC, and out again."""

import os
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.middleware.sessions import SessionMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from solvi_engine.errors import Forbidden, InputError
from solvi_engine.public import SESSION_SECONDS, Identity
from solvi_workbench.presentation.markup import render
from solvi_workbench.server.access import COOKIE, AccessPolicy

_OIDC = ("SOLVI_OIDC_ISSUER", "SOLVI_OIDC_CLIENT_ID", "SOLVI_OIDC_CLIENT_SECRET")


class UncachedPages:
    """Keeps pages out of the browser's cache, so that Back after signing out leads to the login."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def uncached(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("content-type", "").startswith("text/html"):
                    headers["cache-control"] = "no-store"
            await send(message)

        await self._app(scope, receive, uncached)


def add_login(app: FastAPI, access: AccessPolicy) -> None:
    app.add_middleware(UncachedPages)
    routes, oidc = APIRouter(include_in_schema=False), _oidc_settings()

    def form(next: str = "/", problem: str = "") -> Response:
        page = render("team.login", _local(next), problem, bool(oidc))
        return HTMLResponse(page, 403 if problem else 200)

    def enter(request: Request, secret: str, next: str) -> Response:
        response = RedirectResponse(_local(next), 303)
        secure = (access.public_url or str(request.url)).startswith("https")
        response.set_cookie(COOKIE, secret, SESSION_SECONDS, secure=secure, httponly=True, samesite="lax")
        return response

    @routes.get("/login")
    def show(next: str = "/") -> Response:
        return form(next) if access.who(None) is None else RedirectResponse("/", 303)

    @routes.post("/login")
    def sign_in(
        request: Request,
        name: Annotated[str, Form()] = "",
        password: Annotated[str, Form()] = "",
        next: Annotated[str, Form()] = "/",
    ) -> Response:
        try:
            return enter(request, access.accounts.sign_in(name, password), next)
        except Forbidden as error:
            return form(next, str(error))

    @routes.post("/logout")
    def sign_out(request: Request) -> Response:
        access.accounts.sign_out(request.cookies.get(COOKIE, ""))
        response = RedirectResponse("/login", 303)
        response.delete_cookie(COOKIE)
        return response

    app.include_router(routes)
    if not oidc:
        return

    from authlib.integrations.starlette_client import OAuth

    issuer, client_id, client_secret = oidc
    provider = OAuth().register(
        "provider",
        client_id=client_id,
        client_secret=client_secret,
        server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256"},
    )
    auth = FastAPI(openapi_url=None)
    # Every server of a team must be able to read this short-lived cookie, so its key follows from the shared secret.
    auth.add_middleware(
        SessionMiddleware, secret_key=f"state {client_secret}", session_cookie="solvi_oidc", max_age=600
    )

    @auth.get("/start")
    async def start(request: Request, next: str = "/", invitation: str = "") -> Any:
        request.session.update(next=next, invitation=invitation)
        try:
            return await provider.authorize_redirect(
                request, f"{access.public_url or str(request.base_url).rstrip('/')}/auth/callback"
            )
        except Exception as error:  # the provider's network, or its metadata
            return form(next, f"The sign-in provider cannot be reached ({type(error).__name__}).")

    @auth.get("/callback")
    async def callback(request: Request) -> Response:
        next, invitation = request.session.pop("next", "/"), request.session.pop("invitation", "")
        try:
            identity = await _identity(provider, await provider.authorize_access_token(request))
        except Exception as error:  # a refusal, a stale state or a forged token: the library has several kinds
            return form(next, f"The provider did not confirm the sign-in ({type(error).__name__}).")
        try:
            return enter(request, await run_in_threadpool(access.accounts.sign_in_as, identity, invitation), next)
        except Forbidden as error:
            return form(next, str(error))

    app.mount("/auth", auth)


async def _identity(provider: Any, token: dict[str, Any]) -> Identity:
    """From the ID token. Where that does not say if the address is verified, as at Okta, `/userinfo` is asked."""
    claims = dict(token["userinfo"])
    if "email_verified" not in claims or "email" not in claims:
        with suppress(Exception):  # Not every provider has that endpoint, and a known person needs no address.
            more = await provider.userinfo(token=token)
            if more["sub"] == claims["sub"]:
                claims |= {"email": more["email"], "email_verified": more["email_verified"]}
    return Identity.of(claims)


def invitation_link(site: str, secret: str) -> str:
    return f"{site.rstrip('/')}/auth/start?invitation={secret}"


def uses_oidc() -> bool:
    return bool(_oidc_settings())


def _oidc_settings() -> tuple[str, ...]:
    values = tuple(os.environ.get(name, "") for name in _OIDC)
    if any(values) and not all(values):
        raise InputError(f"To sign in through OIDC, set all of {', '.join(_OIDC)}.")
    return values if all(values) else ()


def _local(address: str) -> str:
    """The address if it is on this site, and otherwise the home page. This prevents open redirects."""
    return address if address.startswith("/") and address[1:2] not in ("/", "\\") and address.isprintable() else "/"
