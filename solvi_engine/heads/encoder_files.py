"""Finds a sentence encoder's files in a folder, or downloads them from the Hugging Face hub."""

import io
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from solvi_engine.errors import EncoderError
from solvi_engine.progress import DOWNLOADING, Progress, no_progress

ENGLISH, MULTILINGUAL = "english", "multilingual"
# The revisions are pinned, because stored heads need these exact bytes.
REPOSITORY, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
TOKENIZER, CONFIG, POOLING, MODULES = "tokenizer.json", "config.json", "1_Pooling/config.json", "modules.json"
DENSE = ("2_Dense/config.json", "2_Dense/model.safetensors")  # a layer after the pooling
_SMALL = (TOKENIZER, CONFIG, POOLING, MODULES, *DENSE)
# Quantised models are not used: their vectors vary with the batch and the processor, which would break replay.
ONNX, SAFETENSORS = "onnx/model.onnx", "model.safetensors"
WEIGHTS = (ONNX, "model.onnx", SAFETENSORS)
_KNOWN = {
    ENGLISH: (REPOSITORY, REVISION, (TOKENIZER, ONNX)),
    MULTILINGUAL: (
        "sentence-transformers/distiluse-base-multilingual-cased-v2",
        "bfe45d0732ca50787611c0fe107ba278c7f3f889",
        (TOKENIZER, CONFIG, MODULES, *DENSE, SAFETENSORS),
    ),
}
_ON_HUB = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w.-]+))?")

Files = dict[str, Path]  # by their names in a model's folder


def find_files(name: str, progress: Progress) -> tuple[str, Files]:
    """The files, and the name under which exactly these are found again: a full path, or with the hub's commit."""
    if name.lower() in _KNOWN:
        repository, revision, needed = _KNOWN[name.lower()]
        return name.lower(), _from_hub(repository, revision, needed, progress)
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's own raises for an unknown user)
    if os.path.isdir(folder):  # noqa: PTH112 (Path's own raises for a name that is too long)
        present = [each for each in (*_SMALL, *WEIGHTS) if (folder / each).is_file()]
        return str(folder.resolve()), {each: folder / each for each in _needed(name, present)}
    if not (match := _ON_HUB.fullmatch(name)):
        raise EncoderError(
            f"There is no sentence encoder “{name[:200]}”. Give {ENGLISH}, {MULTILINGUAL}, a model of the Hugging Face "
            "hub as owner/name, or a folder."
        )
    commit, present = _listing(match[1], match[2] or "main")
    return f"{match[1]}@{commit}", _from_hub(match[1], commit, _needed(name, present), progress)


def _needed(name: str, present: Collection[str]) -> list[str]:
    weights = next((each for each in WEIGHTS if each in present), None)
    if not weights or TOKENIZER not in present or (weights == SAFETENSORS and CONFIG not in present):
        raise EncoderError(
            f"The sentence encoder {name} does not hold {TOKENIZER} and either {ONNX}, or {SAFETENSORS} with {CONFIG}."
        )
    return [each for each in (*_SMALL, weights) if each in present]


def _hub() -> Any:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # The library reads this when it is imported.
    import huggingface_hub

    return huggingface_hub


def _listing(repository: str, revision: str) -> tuple[str, list[str]]:
    """The commit and its files. A model that was downloaded before needs no network."""
    hub = _hub()
    try:
        cached = (hub.try_to_load_from_cache(repository, each, revision=revision) for each in WEIGHTS)
        found = [(Path(path), each) for path, each in zip(cached, WEIGHTS, strict=True) if isinstance(path, str)]
        if found and (folder := found[0][0].parents[found[0][1].count("/")]).name == revision:
            return revision, [path.relative_to(folder).as_posix() for path in folder.rglob("*")]
        model = hub.model_info(repository, revision=revision, timeout=10)
        return model.sha, [each.rfilename for each in model.siblings]
    except Exception as error:  # The hub, its HTTP client and the disk each raise their own errors.
        raise _not_downloaded(repository, error) from error


def _from_hub(repository: str, revision: str, needed: Collection[str], progress: Progress) -> Files:
    """The weights come last, so a model whose weights are in the cache is complete."""
    try:
        return {
            each: _fetch(repository, revision, each, progress if each in WEIGHTS else no_progress) for each in needed
        }
    except Exception as error:
        raise _not_downloaded(repository, error) from error


def _fetch(repository: str, revision: str, name: str, progress: Progress) -> Path:
    hub = _hub()
    from huggingface_hub.utils.tqdm import tqdm

    if isinstance(cached := hub.try_to_load_from_cache(repository, name, revision=revision), str):
        return Path(cached)

    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": False, "file": io.StringIO()})  # type: ignore[no-untyped-call]

        def display(self, *args: Any, **options: Any) -> None:
            progress(DOWNLOADING, min(self.n / self.total, 1) if self.total else 0)

    # Our own two are public, so the user's token is not sent for them.
    options = {"token": False} if any(repository == known[0] for known in _KNOWN.values()) else {}
    # The download retries for a long time when there is no network; this asks once.
    hub.get_hf_file_metadata(hub.hf_hub_url(repository, name, revision=revision), timeout=5, **options)
    return Path(hub.hf_hub_download(repository, name, revision=revision, tqdm_class=Bar, **options))


def _not_downloaded(repository: str, error: Exception) -> EncoderError:
    return EncoderError(
        f"The sentence encoder {repository} could not be downloaded ({type(error).__name__}). "
        "Connect to the internet once, or set SOLVI_ENCODER to a folder that holds it."
    )
