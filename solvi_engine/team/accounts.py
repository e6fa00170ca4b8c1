"""People, their roles, their sign-ins and their API tokens.

Secrets are kept as hashes, in tables that are not part of the ledger. Each change of access is a ledger record.
"""

import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple

from solvi_engine.core.wording import encodable, listed, shown, suggestion
from solvi_engine.errors import Forbidden, InputError, NotFound
from solvi_engine.ledger.chain import Ledger, now
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.private import private_tables
from solvi_engine.ledger.records import Body
from solvi_engine.review.claims import drop_claims
from solvi_engine.review.queue import Filter
from solvi_engine.review.records import AssignmentBody
from solvi_engine.review.team_records import assign
from solvi_engine.team import identities
from solvi_engine.team.identities import Identity
from solvi_engine.team.passwords import hash_of, matches

ROLES = {
    "viewer": frozenset({"read"}),
    "reviewer": frozenset({"read", "ask", "review"}),
    "admin": frozenset({"read", "ask", "review", "knowledge", "admin"}),
}
SCOPES = ("read", "ask", "review", "knowledge", "admin")
SESSION_PREFIX, SESSION_SECONDS = "session_", 12 * 3_600  # a sign-in lasts one long working day
FREE_ATTEMPTS, LOCK_SECONDS = 5, 300  # room for typing mistakes, too slow for guessing
TABLES = {
    "people": "(name TEXT PRIMARY KEY, role TEXT, password TEXT)",  # no password: they sign in through OIDC
    "secrets": "(hash TEXT PRIMARY KEY, id TEXT, person TEXT, label TEXT, scopes TEXT, made TEXT, expires REAL)",
    "attempts": "(name TEXT PRIMARY KEY, count INTEGER, last REAL)",
} | identities.TABLES


class AccessBody(Body):
    kind = "access"
    change: str
    person: str
    by: str | None = None


@dataclass(frozen=True)
class Who:
    """`name` is None for the one person who works without a login."""

    name: str | None
    role: str
    scopes: frozenset[str]

    def require(self, scope: str) -> None:
        if scope not in self.scopes:
            needs = next(role for role, scopes in ROLES.items() if scope in scopes)
            why = f"this token lacks the scope “{scope}”" if scope in ROLES[self.role] else f"it takes the role {needs}"
            raise Forbidden(f"You may not do this: {why}.")

    def passing_on(self, teller: str | None) -> str:
        """The name to record as a fact's teller. It also names the person who is signed in, if that is someone else."""
        teller = (teller or "").strip()
        return f"{teller} (via {self.name})" if self.name and teller and teller != self.name else self.name or teller


ALONE = Who(None, "admin", ROLES["admin"])


class Person(NamedTuple):
    name: str
    role: str
    has_password: bool


class Token(NamedTuple):
    id: str
    person: str
    label: str
    scopes: str
    made: str


def account_names(connection: Connection) -> list[str]:
    return [name for (name,) in connection.execute("SELECT name FROM people ORDER BY name").fetchall()]


class Accounts:
    """The people who may sign in, and their tokens. A workspace has one as `accounts`."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._database = ledger.database
        private_tables(self._database, TABLES)

    def exist(self) -> bool:
        """Whether there is any account. Without one, the workbench asks for no login."""
        return bool(self._database.rows("SELECT 1 FROM people LIMIT 1"))

    def people(self) -> list[Person]:
        """Everyone who has an account, by name."""
        rows = self._database.rows("SELECT name, role, password FROM people ORDER BY name")
        return [Person(name, role, password is not None) for name, role, password in rows]

    def add(self, name: str, role: str, password: str | None = None, *, by: str | None = None) -> None:
        """Give a person an account. The first must be an admin.

        Args:
            name: Their name. Without a password, the e-mail address that they sign in with through OIDC.
            role: "viewer", "reviewer" or "admin".
            password: Their password, of at least 10 characters.
            by: Who does it, for the ledger.
        """
        name = name.strip() if isinstance(name, str) else ""
        if not 0 < len(name) <= 100 or not name.isprintable():
            raise InputError("A name is one line of 1 to 100 characters.")
        hashed = None if password is None else hash_of(password)
        with self._database.write() as connection:
            if _find(connection, name):
                raise InputError(f"There is already an account for {name}.")
            connection.execute("INSERT INTO people VALUES (?, ?, ?)", (name, _checked_role(role), hashed))
            self._changed(connection, f"added as {role}", name, by)

    def change(self, name: str, *, role: str | None = None, password: str | None = None, by: str | None = None) -> None:
        """Change a person's role, their password, or both.

        Args:
            name: The person's name, in upper or lower case.
            role: "viewer", "reviewer" or "admin".
            password: A new password. It ends all their sessions.
            by: Who does it, for the ledger.
        """
        hashed = None if password is None else hash_of(password)
        with self._database.write() as connection:
            name = _existing(connection, name)
            if role:
                if _checked_role(role) != "admin":
                    _require_another_admin(connection, name)
                connection.execute("UPDATE people SET role = ? WHERE name = ?", (role, name))
                self._changed(connection, f"made {role}", name, by)
            if hashed:
                connection.execute("UPDATE people SET password = ? WHERE name = ?", (hashed, name))
                connection.execute("DELETE FROM secrets WHERE person = ? AND label IS NULL", (name,))
                connection.execute("DELETE FROM attempts WHERE name = ?", (name.casefold(),))
                self._changed(connection, "given a new password", name, by)

    def remove(self, name: str, *, by: str | None = None) -> None:
        """Remove an account. Its sessions and tokens end, and its items go to anyone. Its answers stay in the ledger.

        Args:
            name: The person's name, in upper or lower case.
            by: Who does it, for the ledger.
        """
        with self._database.write() as connection:
            name = _existing(connection, name)
            _require_another_admin(connection, name)
            connection.execute("DELETE FROM people WHERE name = ?", (name,))
            for table in ("secrets", *identities.TABLES):
                connection.execute(f"DELETE FROM {table} WHERE person = ?", (name,))
            self._changed(connection, "removed", name, by)

    def sign_in(self, name: str, password: str) -> str:
        """Start a session and return its secret. A wrong name and a wrong password get the same refusal.

        Args:
            name: The person's name, in upper or lower case.
            password: Their password.
        """
        key = encodable(name).strip().casefold()[:100]
        with self._database.write() as connection:  # counted before it is checked, so parallel guesses count too
            # An attempt that lies far ahead was made before the clock was put back.
            connection.execute("DELETE FROM attempts WHERE abs(last - ?) > ?", (time.time(), LOCK_SECONDS))
            (count,) = connection.execute("SELECT count FROM attempts WHERE name = ?", (key,)).fetchone() or (0,)
            if count >= FREE_ATTEMPTS:
                raise Forbidden(f"Too many attempts. Try again in {LOCK_SECONDS // 60} minutes.")
            sql = (
                "INSERT INTO attempts VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE "
                "SET count = excluded.count, last = excluded.last"
            )
            connection.execute(sql, (key, count + 1, time.time()))
            found = _find(connection, name)
        if not (matches(found[2] if found else None, password) and found):
            raise Forbidden("That name and password do not match.")
        return self.start_session(found[0])

    def invite(self, name: str, *, by: str | None = None) -> str:
        """Return a secret with which one sign-in through OIDC takes this account. It ends any earlier invitation.

        Args:
            name: The person's name, in upper or lower case.
            by: Who does it, for the ledger.
        """
        with self._database.write() as connection:
            name = _existing(connection, name)
            self._changed(connection, "invited to the company's sign-in", name, by)
            return identities.new_invitation(connection, name)

    def sign_in_as(self, identity: Identity, invitation: str | None = None) -> str:
        """Start a session for someone whom an OIDC provider has signed in, and return its secret.

        Args:
            identity: What the provider says of them.
            invitation: What `invite` returned, if they came with that.
        """
        with self._database.write() as connection:
            name = owner = identities.owner_of(connection, identity)
            invited = identities.invited(connection, invitation) if invitation else None
            if owner and invited not in (None, owner):
                raise Forbidden(f"You sign in as {owner} already, and this invitation is for another account.")
            if invitation and not (owner or invited):
                raise Forbidden("This invitation has been used, replaced or has expired. Ask an admin for a new one.")
            if invited or not name:
                people = connection.execute("SELECT name, password IS NOT NULL FROM people").fetchall()
                name = invited or identities.first_match(connection, identity, dict(people))
                identities.bind(connection, identity, name)
            if not owner:
                if invited:  # Whoever had the account before is out.
                    connection.execute("DELETE FROM secrets WHERE person = ? AND label IS NULL", (name,))
                self._changed(connection, f"linked to a sign-in at {identity.issuer}", name, None)
            return _new_session(connection, name)

    def start_session(self, name: str) -> str:
        """Start a session for someone whose identity was proved otherwise, and return its secret.

        Args:
            name: The person's name, in upper or lower case.
        """
        with self._database.write() as connection:
            if not (found := _find(connection, name)):
                raise Forbidden(f"{name} has no account here. Ask an admin for one.")
            return _new_session(connection, found[0])

    def sign_out(self, secret: str) -> None:
        """End a session.

        Args:
            secret: What `sign_in` or `start_session` returned.
        """
        with self._database.write() as connection:
            connection.execute("DELETE FROM secrets WHERE hash = ? AND label IS NULL", (_digest(secret),))

    def add_token(self, name: str, label: str, scopes: Iterable[str], *, by: str | None = None) -> str:
        """Make an API token and return its secret, which cannot be looked up later.

        Args:
            name: The person that it acts for. It can never do more than their role allows.
            label: What it is for.
            scopes: Some of "read", "ask", "review", "knowledge" and "admin".
            by: Who does it, for the ledger.
        """
        scopes = sorted(set(scopes))
        if not scopes or not 0 < len(label.strip()) <= 100:
            raise InputError(
                f"A token needs a label of 1 to 100 characters, and one or more of the scopes {listed(SCOPES)}."
            )
        with self._database.write() as connection:
            name = _existing(connection, name)
            allowed = ROLES[_find(connection, name)[1]]
            if beyond := [scope for scope in scopes if scope not in allowed]:
                raise InputError(
                    f"{name} cannot have the scope {shown(beyond[0])}. {suggestion(beyond[0], sorted(allowed))}"
                )
            self._changed(connection, f"given the token “{label.strip()}” ({listed(scopes)})", name, by)
            return _issue(connection, name, label.strip(), scopes, None)

    def tokens(self) -> list[Token]:
        """The API tokens, oldest first, without their secrets."""
        sql = "SELECT id, person, label, scopes, made FROM secrets WHERE label IS NOT NULL ORDER BY made"
        return list(map(Token._make, self._database.rows(sql)))

    def revoke(self, token_id: str, *, by: str | None = None) -> None:
        """End an API token.

        Args:
            token_id: Its id, as `tokens` lists it.
            by: Who does it, for the ledger.
        """
        with self._database.write() as connection:
            sql = "DELETE FROM secrets WHERE id = ? AND label IS NOT NULL RETURNING person, label"
            if not (rows := connection.execute(sql, (token_id,)).fetchall()):
                raise NotFound(f"There is no token with the id “{token_id}”.")
            self._changed(connection, f"deprived of the token “{rows[0][1]}”", rows[0][0], by)

    def who(self, secret: str) -> Who | None:
        """Whose session or token this is, with their role as it is now. None if it is not valid.

        Args:
            secret: The secret of a session or of a token.
        """
        rows = self._database.rows(
            "SELECT p.name, p.role, s.scopes FROM secrets s JOIN people p ON p.name = s.person "
            "WHERE s.hash = ? AND (s.expires IS NULL OR s.expires > ?)",
            (_digest(secret), time.time()),
        )
        return Who(rows[0][0], rows[0][1], ROLES[rows[0][1]] & set(rows[0][2].split())) if rows else None

    def _changed(self, connection: Connection, change: str, name: str, by: str | None) -> None:
        if not connection.execute("SELECT 1 FROM people WHERE role = 'admin'").fetchone():
            raise InputError("A team needs an admin. Add one first.")
        self._ledger.append(connection, [AccessBody(change, name, by)])
        if not (person := _find(connection, name)) or "review" not in ROLES[person[1]]:  # or their cases would be stuck
            drop_claims(connection, name)
            assign(self._ledger, connection, Filter(assignee=name), AssignmentBody((), by or "", to=""))


def _find(connection: Connection, name: str) -> Any:
    people = connection.execute("SELECT name, role, password FROM people").fetchall()
    return next((person for person in people if person[0].casefold() == name.strip().casefold()), None)


def _existing(connection: Connection, name: str) -> str:
    if not (found := _find(connection, name)):
        raise NotFound(f"There is no account for {name}.")
    return str(found[0])


def _require_another_admin(connection: Connection, name: str) -> None:
    """Raise if this is the only admin who is known to be able to sign in: by a password, or by having a session.

    An account without a password proves nothing, since its address may be mistyped or OIDC may not be set up.
    """
    sql = (
        "SELECT name FROM people p WHERE role = 'admin' AND (password IS NOT NULL "
        "OR EXISTS (SELECT 1 FROM secrets s WHERE s.person = p.name AND s.label IS NULL))"
    )
    if [admin for (admin,) in connection.execute(sql)] == [name]:
        raise InputError(
            f"A team needs an admin who can sign in, and {name} is the only one. "
            "First give another admin a password, or have them sign in."
        )


def _checked_role(role: str) -> str:
    if role not in ROLES:
        raise InputError(f"There is no role {shown(role)}. {suggestion(role, ROLES)}")
    return role


def _new_session(connection: Connection, name: str) -> str:
    connection.execute("DELETE FROM attempts WHERE name = ?", (name.casefold(),))
    connection.execute("DELETE FROM secrets WHERE expires < ?", (time.time(),))
    return _issue(connection, name, None, SCOPES, time.time() + SESSION_SECONDS)


def _issue(connection: Connection, name: str, label: str | None, scopes: Iterable[str], expires: float | None) -> str:
    secret = ("solvi_" if label else SESSION_PREFIX) + secrets.token_urlsafe(32)
    row = (_digest(secret), secrets.token_hex(4), name, label, " ".join(scopes), now(), expires)
    connection.execute("INSERT INTO secrets VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    return secret


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()  # enough for a random secret of 256 bits
