"""Finds or downloads the sentence encoder (Reimers and Gurevych 2019), and turns texts into unit vectors."""

import hashlib
import io
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solvi_engine.errors import EncoderError
from solvi_engine.progress import DOWNLOADING, Progress, no_progress, part_of

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"  # Pinned, because stored heads need these exact bytes.
# The quantised model is not used: its vectors vary with the batch and the processor, which would break replay.
FILES = ("tokenizer.json", "onnx/model.onnx")
MAX_TOKENS = 128  # The length that the default model was trained on. It also bounds the time for a text.
BATCH_TOKENS = 512  # Batches are small, so that they spread evenly over the threads.

_CORES = os.cpu_count() or 1
_loaded: dict[str, "Encoder"] = {}
_loading = threading.Lock()


class Encoder:
    """An ONNX model whose token vectors are averaged. Threads may share it. `identity` is a hash of its two files."""

    def __init__(self, tokenizer: Path, model: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # The runtime reads this when it starts.
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        self.identity = hashlib.sha256(_digest(tokenizer) + _digest(model)).hexdigest()
        settings = Tokenizer.from_file(tokenizer)
        settings.padding = None
        settings.truncation = Truncation(max_length=MAX_TOKENS)
        self._tokenizer = settings.compile()
        self._model = model
        self._for_batches = _session(model, threads=1)
        self._inputs = [each.name for each in self._for_batches.get_inputs()]
        self.width: int = self._run(self._for_batches, [self._tokens("width")]).shape[1]

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector for each text, or zeros for an empty text."""
        tokens = {text: self._tokens(text) for text in set(texts) if text}
        batches = []  # The texts of a batch have the same length, so nothing is padded.
        for length, group in groupby(sorted(tokens, key=lambda t: (len(tokens[t]), t)), key=lambda t: len(tokens[t])):
            alike, size = list(group), BATCH_TOKENS // max(length, 1)
            batches += [alike[start : start + size] for start in range(0, len(alike), size)]

        session = self._for_batches if len(batches) > 1 else self._for_one

        def run(batch: list[str]) -> list[tuple[str, NDArray[np.float32]]]:
            return list(zip(batch, self._run(session, [tokens[text] for text in batch]), strict=True))

        if len(batches) > 1:
            with ThreadPoolExecutor(min(_CORES, 8)) as pool:
                done = list(pool.map(run, batches))
        else:
            done = list(map(run, batches))
        vectors = {text: vector for batch in done for text, vector in batch}
        vectors[""] = np.zeros(self.width, np.float32)
        return np.array([vectors[text] for text in texts], np.float32).reshape(len(texts), self.width)

    @cached_property
    def _for_one(self) -> Any:
        """The session for a single batch, which uses several cores. Many batches run on one thread each instead."""
        return _session(self._model, threads=min(_CORES, 4))

    def _tokens(self, text: str) -> list[int]:
        readable = text[: MAX_TOKENS * 16].encode(errors="replace").decode()  # The tokenizer refuses lone surrogates.
        return self._tokenizer.encode(readable).ids

    def _run(self, session: Any, tokens: list[list[int]]) -> NDArray[np.float32]:
        ids = np.array(tokens, np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        pooled = session.run(None, {name: given[name] for name in self._inputs})[0].mean(axis=1)
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), np.float32)


def _session(model: Path, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Threads that spin while idle would starve a busy server.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def get_encoder(progress: Progress = no_progress) -> Encoder:
    """The encoder that `SOLVI_ENCODER` names, or the default one, which is downloaded the first time."""
    setting = os.environ.get("SOLVI_ENCODER", "").strip()
    if setting.lower() == "off":
        raise EncoderError("The sentence encoder is switched off (SOLVI_ENCODER=off).")
    with _loading:
        if setting not in _loaded:
            files = _in_folder(Path(setting).expanduser()) if setting else _from_hub(progress)
            try:
                _loaded[setting] = Encoder(*files)
            except Exception as error:  # The runtime's errors have no narrower base class.
                raise EncoderError(f"The sentence encoder in {files[0].parent} cannot be loaded: {error}") from error
        return _loaded[setting]


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _in_folder(folder: Path) -> list[Path]:
    tokenizer, model = (folder / name for name in FILES)
    files = [tokenizer, model if model.is_file() else folder / model.name]
    if not all(file.is_file() for file in files):
        raise EncoderError(f"SOLVI_ENCODER names {folder}, which does not hold {' and '.join(FILES)}.")
    return files


def _from_hub(progress: Progress) -> list[Path]:
    tokenizer, model = FILES
    return [_fetch(tokenizer, part_of(progress, 0, 0.01)), _fetch(model, part_of(progress, 0.01, 1))]


def _fetch(name: str, progress: Progress) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # The library reads this when it is imported.
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import tqdm

    cached = hub.try_to_load_from_cache(REPOSITORY, name, revision=REVISION)
    if isinstance(cached, str):
        return Path(cached)

    class Bar(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": False, "file": io.StringIO()})  # type: ignore[no-untyped-call]

        def display(self, *args: Any, **options: Any) -> None:
            progress(DOWNLOADING, min(self.n / self.total, 1) if self.total else 0)

    try:
        # The download retries for a long time when there is no network; this asks once.
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, name, revision=REVISION), token=False, timeout=5)
        return Path(hub.hf_hub_download(REPOSITORY, name, revision=REVISION, token=False, tqdm_class=Bar))
    except Exception as error:  # The hub, its HTTP client and the disk each raise their own errors.
        raise EncoderError(
            f"The sentence encoder {REPOSITORY} could not be downloaded ({type(error).__name__}). "
            "Connect to the internet once, or set SOLVI_ENCODER to a folder that holds it."
        ) from error
