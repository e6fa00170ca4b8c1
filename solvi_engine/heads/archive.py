"""Stores nested dicts of arrays and JSON values as a zip file, which is read back without pickle."""

import io
import json
import zipfile
from typing import Any

import numpy as np

_ARRAY = "$array"


def pack(data: dict[str, Any]) -> bytes:
    """Serialise `data`. The same data always gives the same bytes, because the entries carry no time stamps."""
    arrays: list[Any] = []

    def set_aside(array: Any) -> list[Any]:
        arrays.append(array)
        return [_ARRAY, len(arrays) - 1]

    outline = json.dumps(data, default=set_aside)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("outline.json"), outline, zipfile.ZIP_DEFLATED, 1)
        for number, array in enumerate(arrays):
            file = io.BytesIO()
            np.save(file, array, allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"{number}.npy"), file.getvalue(), zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


def unpack(packed: bytes) -> dict[str, Any]:
    """Read the bytes that `pack` gave."""
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:

        def restore(fields: dict[str, Any]) -> dict[str, Any]:
            return {
                name: np.load(io.BytesIO(archive.read(f"{value[1]}.npy")), allow_pickle=False)
                if isinstance(value, list) and value[:1] == [_ARRAY]
                else value
                for name, value in fields.items()
            }

        return dict(json.loads(archive.read("outline.json"), object_hook=restore))
