"""Who may use the server, and under which host names."""

import asyncio
import re
from ipaddress import ip_address
from urllib.parse import urlsplit

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import ALONE, Accounts, Who

COOKIE = "solvi_session"


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


class AccessPolicy:
    """Identifies callers and checks host names. `exposed` says that the server can be reached from other machines."""

    def __init__(self, accounts: Accounts, exposed: bool = False, public_url: str | None = None) -> None:
        self.accounts = accounts
        self.exposed = exposed
        self.public_url = public_url and public_url.rstrip("/")
        self._arrivals: dict[str | None, list[Who | None]] = {}  # by secret; each list gets its look-up's result

    def who(self, secret: str | None) -> Who | None:
        """The owner of a token or session. Without one: the local user, or None where a login is required."""
        if secret and (who := self.accounts.who(secret)):
            return who
        return None if self.exposed or self.accounts.exist() else ALONE

    async def who_together(self, secret: str | None) -> Who | None:
        """As `who`. Requests that arrive together share one look-up, which starts after all of them have arrived."""
        found = self._arrivals.setdefault(secret, [])
        try:
            await asyncio.sleep(0)
        finally:
            self._arrivals.pop(secret, None)
        if not found:
            found.append(self.who(secret))
        return found[0]

    def admits(self, host: str, origin: str | None, *, direct: bool = False) -> bool:
        """Whether a request with these Host and Origin headers is meant for this server and comes from it.

        A `direct` one is for this very server, and so does not come through the team's public address.
        """
        try:
            name = urlsplit(f"//{host}").hostname
        except ValueError:
            return False
        # Without a login, a foreign name that resolves to this machine would be DNS rebinding.
        public = host == urlsplit(self.public_url).netloc if self.public_url and not direct else self.exposed
        known = "@" not in host and (public or is_loopback(name))
        return known and origin in (None, f"http://{host}", f"https://{host}", self.public_url)


def access_policy(workspace: sv.Workspace, host: str, public_url: str | None = None) -> AccessPolicy:
    exposed = bool(public_url) or not is_loopback(host)
    if public_url and not re.fullmatch(r"https?://[^/@\s]+/?", public_url):
        raise InputError(
            f"--public-url is an address without a path, such as https://solvi.example.com; got {public_url}."
        )
    if exposed and not workspace.accounts.exist():
        raise InputError(
            "Without a login the workbench listens on this machine only. "
            "Add an admin first: solvi-workbench team add NAME --role admin"
        )
    return AccessPolicy(workspace.accounts, exposed, public_url)
