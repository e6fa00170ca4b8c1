"""Which of this machine's state folders belongs to a PostgreSQL workspace.

A failover changes the server's address, and an upgrade its cluster's identifier, so a folder is known under both.
Nothing in the workspace's tables has a say: whoever can rewrite those could otherwise lead away from the checkpoint.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from solvi_engine.atomic import overwrite

Name = tuple[object, ...]


def home_of(cluster: Name, addresses: Sequence[Name], *, is_new: bool) -> Path:
    """The folder for a workspace. It is remembered under the cluster and under the first address.

    Args:
        cluster: The identifier that a server shares with its standbys, the database and the schema.
        addresses: Host, port, database and schema: first where it was reached, then the URL's other servers.
        is_new: Whether it was just created. Its address may then have belonged to a workspace that lives on elsewhere.
    """
    known = [home for home in map(_folder_named, [] if is_new else addresses) if _is_used(home)]
    home = _remembered(cluster) or next(iter(known), _path(cluster))
    for name in (cluster, addresses[0]):
        if _remembered(name) != home:
            with suppress(OSError):  # A folder that is mounted read-only can still be used.
                home.parent.mkdir(parents=True, exist_ok=True)
                overwrite(_path(name).with_suffix(".folder"), home.name.encode())
    return home


def _folder_named(address: Name) -> Path:
    return _remembered(address) or _path(address)  # The first release named the folder itself after the address.


def _remembered(name: Name) -> Path | None:
    with suppress(OSError, ValueError):
        return _path(name).with_name(_path(name).with_suffix(".folder").read_text().strip())
    return None


def _is_used(home: Path) -> bool:
    with suppress(OSError):
        return any(home.iterdir())
    return False


def _path(name: Name) -> Path:
    states = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return Path(states, "solvi-workbench", sha256(repr(name).encode()).hexdigest()[:16]).expanduser()
