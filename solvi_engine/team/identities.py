"""Which account belongs to a person whom an OpenID Connect provider has signed in.

Only the issuer and the subject identify a person for good (OpenID Connect Core, section 5.7). An address may be
unchecked, or pass to someone else, so it counts only once: to find the account at the first sign-in.
"""

import secrets
import time
from collections.abc import Mapping
from hashlib import sha256
from typing import Any, NamedTuple, Self

from solvi_engine.errors import Forbidden
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.views import scalar

INVITATION_DAYS = 7
TABLES = {
    "identities": "(hash TEXT PRIMARY KEY, issuer TEXT, person TEXT)",
    "invitations": "(hash TEXT PRIMARY KEY, person TEXT, expires DOUBLE PRECISION)",
}
_PERSONAL_ACCOUNTS = "9188040d-6c67-4c5b-b112-36a304b66dad"  # Microsoft's tenant for them, which anyone can join


class Identity(NamedTuple):
    """What a provider says of a person.

    Args:
        issuer: The provider.
        subject: Its id for the person.
        email: Their address, if the provider has verified it.
        directory_name: Their sign-in name, if only the organisation's administrators can set it.
    """

    issuer: str
    subject: str
    email: str | None = None
    directory_name: str | None = None

    @classmethod
    def of(cls, claims: Mapping[str, Any]) -> Self:
        """Read the claims of an ID token whose signature and issuer have been checked.

        Args:
            claims: The token's claims.
        """
        issuer, tenant, name = str(claims["iss"]), claims.get("tid"), str(claims.get("preferred_username"))
        verified = claims.get("email_verified", claims.get("xms_edov")) in (True, "true")  # the second is Entra ID's
        # In Entra ID, a member's name lies in a domain that the tenant has proved to own. A guest has another `idp`.
        in_tenant = tenant and tenant != _PERSONAL_ACCOUNTS and tenant in issuer.split("/")
        member = in_tenant and claims.get("idp", issuer) == issuer and claims.get("acct") in (None, 0, "0")
        email = str(claims["email"]) if verified and claims.get("email") else None
        return cls(issuer, str(claims["sub"]), email, name if member and "@" in name else None)

    @property
    def hash(self) -> str:
        """What is stored in place of the subject."""
        return _digest(f"{self.issuer}\n{self.subject}")


def owner_of(connection: Connection, identity: Identity) -> str | None:
    name: str | None = scalar(connection, "SELECT person FROM identities WHERE hash = ?", identity.hash)
    return name


def first_match(connection: Connection, identity: Identity, has_password: Mapping[str, bool]) -> str:
    """The account that an identity may take at its first sign-in. `has_password` has every account, by name."""
    for given, may_have_password in ((identity.email, True), (identity.directory_name, False)):
        for name, password in has_password.items():
            if given and name.casefold() == given.strip().casefold():
                sql = "SELECT 1 FROM identities WHERE person = ? AND issuer = ?"
                if scalar(connection, sql, name, identity.issuer) or (password and not may_have_password):
                    raise Forbidden(f"The account {name} has another sign-in. Ask an admin for an invitation.")
                return name
    if address := identity.email or identity.directory_name:
        raise Forbidden(f"{address} has no account here. Ask an admin for one.")
    raise Forbidden("The provider does not vouch for your e-mail address. Ask an admin for an invitation.")


def bind(connection: Connection, identity: Identity, name: str) -> None:
    """An account has one identity, and needs no invitation once it has that."""
    for table in TABLES:
        connection.execute(f"DELETE FROM {table} WHERE person = ?", (name,))
    connection.execute("INSERT INTO identities VALUES (?, ?, ?)", (identity.hash, identity.issuer, name))


def new_invitation(connection: Connection, name: str) -> str:
    secret, now = secrets.token_urlsafe(32), time.time()
    connection.execute("DELETE FROM invitations WHERE person = ? OR expires < ?", (name, now))
    row = (_digest(secret), name, now + INVITATION_DAYS * 86_400)
    connection.execute("INSERT INTO invitations VALUES (?, ?, ?)", row)
    return secret


def invited(connection: Connection, secret: str) -> str | None:
    sql = "SELECT person FROM invitations WHERE hash = ? AND expires > ?"
    name: str | None = scalar(connection, sql, _digest(secret), time.time())
    return name


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()
