"""The part of a workspace that keeps its ledger: opening it, proving it, moving it and erasing from it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from solvi_engine.errors import StorageError
from solvi_engine.ledger.chain import Ledger
from solvi_engine.ledger.verify import Findings, Progress, no_progress, verify
from solvi_engine.ledger.views import View

FILE_NAME = "workspace.db"


class Store:
    views: Sequence[View] = ()

    def __init__(self, location: str | os.PathLike[str], *, create: bool = True) -> None:
        if "://" in str(location):
            raise StorageError("A workspace is a folder. Database URLs are not supported.")
        self.folder = Path(location).expanduser().resolve()
        path = self.folder / FILE_NAME
        try:
            if not path.exists():
                if not create:
                    raise StorageError(
                        f"There is no workspace in {self.folder}. Name one with --workspace, or build first."
                    )
                self.folder.mkdir(parents=True, exist_ok=True)
                path.touch(mode=0o600)  # it will hold people's data
        except OSError as error:
            raise StorageError(f"{self.folder} cannot be used as a workspace folder: {error.strerror}.") from None
        self.ledger = Ledger(path, self.views)

    def verify(self, *, progress: Progress = no_progress) -> Findings:
        """Check every record against its hashes."""
        return verify(self.ledger, progress)

    def close(self) -> None:
        self.ledger.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.folder)!r})"
