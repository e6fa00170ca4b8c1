"""The upload of cases that may be documents: one file or ZIP, several files, or a folder."""

from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any, Literal

import streamlit as st

from solvi_engine.public import surely_documents, zipped
from solvi_workbench import ui
from solvi_workbench.ui.uploads import FORMATS, Upload, corrected

_WAYS = {"one": "One file or ZIP", "several": "Several documents", "directory": "A folder of documents"}
_DOCUMENTS = "PDF, Word, .eml or text files, each one case"


def upload_cases(label: str, key: str, *, labelled: bool = False, **options: Any) -> Upload | None:
    """As `uploads.upload`. Documents that are to be `labelled` may come with a table of their names."""
    way = st.segmented_control(
        "What to upload",
        _WAYS,
        default="one",
        format_func=_WAYS.__getitem__,
        key=f"{key} way",
        label_visibility="collapsed",
    )
    if way in (None, "one"):
        file = st.file_uploader(label, key=f"{key} file", help=f"{FORMATS}. Or {_DOCUMENTS}: one, or a ZIP of them.")
        upload = Upload(file.file_id, file.name, file.getvalue(), {}) if file else None
    else:
        upload = _as_one(key, "directory" if way == "directory" else True)
    if not upload:
        return None
    if labelled and upload.once("documents?", None, partial(surely_documents, upload.data)):
        words = "Their labels, as a table with a column of file names. Without one, each folder's name is the label."
        if table := st.file_uploader(words, key=f"{key} labels {upload.id}"):
            upload = replace(upload, id=f"{upload.id}-{table.file_id}", reading={"labels": table.getvalue()})
    return corrected(upload, **options)


def _as_one(key: str, many: Literal[True, "directory"]) -> Upload | None:
    if not (files := st.file_uploader(_DOCUMENTS, key=f"{key} files {many}", accept_multiple_files=many)):
        return None
    id = sha256(" ".join(file.file_id for file in files).encode()).hexdigest()[:32]
    folder, inside, _ = files[0].name.partition("/")
    ordered = sorted(files, key=lambda file: file.name)
    content = ui.cached("zipped", id, lambda: zipped((file.name, file.getvalue()) for file in ordered))
    return Upload(id, f"{folder if inside else 'documents'}.zip", content, {})
