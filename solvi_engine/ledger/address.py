"""A PostgreSQL URL, and keeping its password out of sight."""

import re
from typing import Any, Self
from urllib.parse import unquote

from solvi_engine.errors import StorageError

# The password ends at the only @, so that no part of it can be taken for a host or a database and be shown.
_URL = re.compile(
    r"postgres(?:ql)?://(?:(?P<user>[^:@/?]*)(?::[^@/?]*)?@)?"
    r"(?P<place>(?:\[[^@/?\]]*\]|:\d+(?=[,/?]|$)|[^:@/?\[])*(?:/[^@?]*)?)(?:\?(?P<query>[^@]*))?"
)
# PostgreSQL reserves the prefix pg_, and cuts names at 63 bytes.
_SCHEMA = re.compile(r"(?!pg_)[a-z_][a-z0-9_]{0,62}")
_SECRET = re.compile("password|secret|^scram")


class Address(str):
    """A URL whose text has no secrets. They stay in `settings`, so `Workspace(address)` still opens the database."""

    settings: dict[str, Any]  # libpq's connection parameters, with the password
    schema: str | None

    @classmethod
    def of(cls, url: str) -> Self:
        from psycopg import Error
        from psycopg.conninfo import conninfo_to_dict

        if isinstance(url, cls):
            return url
        parts = _URL.fullmatch(url)
        options = [(unquote(pair.partition("=")[0]), pair) for pair in url.partition("?")[2].split("&") if pair]
        for_libpq = "&".join(pair for name, pair in options if name != "schema")
        try:
            settings = conninfo_to_dict(f"{url.partition('?')[0]}?{for_libpq}") if "\0" not in url else None
        except (Error, UnicodeError):  # The driver's message would quote the URL, so it is dropped.
            settings = None
        if parts is None or settings is None:
            raise StorageError(
                "A workspace is a folder, or a URL like postgresql://user:password@host:5432/database?schema=name "
                "with any of libpq's options. In a password, write @ / ? & % as %40 %2F %3F %26 %25."
            )
        shown = "&".join(pair for name, pair in options if not _SECRET.search(name))
        user = f"{parts['user']}@" if parts["user"] else ""
        address = cls(f"postgresql://{user}{parts['place']}{'?' * bool(shown)}{shown}")
        address.settings = settings
        address.schema = next((unquote(pair.partition("=")[2]) for name, pair in options if name == "schema"), None)
        if address.schema is not None and not _SCHEMA.fullmatch(address.schema):
            raise StorageError("A schema's name has up to 63 of a-z, 0-9 and _, and starts with no digit or pg_.")
        return address

    @property
    def servers(self) -> list[tuple[str, int]]:
        """The hosts that the URL names, each with its port."""
        hosts, ports = (str(self.settings.get(name, "")).split(",") for name in ("host", "port"))
        ports *= len(hosts) if len(ports) == 1 else 1
        return [(host, int(port) if port.isdecimal() else 5432) for host, port in zip(hosts, ports, strict=False)]


def is_url(location: object) -> bool:
    """Also true for `postgresql:/...`, as Path rewrites a URL, so that no password ends up in a folder's name."""
    return "://" in str(location) or bool(re.search(r"(?:^|/)postgres(?:ql)?:/", str(location)))
