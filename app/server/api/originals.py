"""The files that cases were read from."""

from pathlib import PurePosixPath
from urllib.parse import quote

from fastapi import APIRouter
from fastapi.responses import Response

import solvi_engine as sv
from solvi_workbench.server.api.common import Reader, Text

# By its first bytes, what a browser may show itself. None of these can run a script as our site.
_SHOWN = {b"%PDF-": "application/pdf", b"\x89PNG\r\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}
_KEPT_ENDINGS = {".pdf", ".docx", ".doc", ".rtf", ".odt", ".eml", ".msg", ".txt", ".md", ".zip"}
_KEPT_ENDINGS |= {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".gif", ".bmp", ".webp", ".heic"}


def router(workspace: sv.Workspace) -> APIRouter:
    routes = APIRouter(tags=["ledger"])

    @routes.get("/originals/{digest}", response_class=Response)
    def original(digest: Text, who: Reader, name: Text = "original") -> Response:
        """The file whose hash a case has as `original`, to be saved under `name`."""
        content, path = workspace.records.original(digest), PurePosixPath(name[-200:])
        shown = next((kind for start, kind in _SHOWN.items() if content.startswith(start)), None)
        # A double click on the download must not run a program or a web page.
        name = (
            path.name
            if path.suffix.lower() in _KEPT_ENDINGS
            else f"{path.name}.{shown.partition('/')[2] if shown else 'txt'}"
        )
        headers = {
            "content-disposition": f"{'inline' if shown else 'attachment'}; filename*=UTF-8''{quote(name, safe='')}",
            "cache-control": "no-store",  # so that no copy outlives an erasure
            "cross-origin-resource-policy": "same-origin",
        }
        return Response(content, media_type=shown or "application/octet-stream", headers=headers)

    return routes
