"""Turns texts into unit vectors with a sentence encoder (Reimers and Gurevych 2019)."""

import hashlib
import json
import os
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solvi_engine.errors import EncoderError
from solvi_engine.heads.encoder_files import (
    CONFIG,
    DENSE,
    ENGLISH,
    MODULES,
    POOLING,
    TOKENIZER,
    WEIGHTS,
    Files,
    find_files,
)
from solvi_engine.progress import Progress, no_progress

Vectors = NDArray[np.float32]
Window = tuple[int, ...]  # the tokens that the network reads at once

WINDOW_TOKENS = 128  # The length that both of our models were trained on. A longer text is read in windows.
MOST_WINDOWS = 160  # They hold the longest text that a head passes on, even at one token for each character.
BATCH_TOKENS = 512  # Batches are small, so that they spread evenly over the threads.

_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {"Tanh": np.tanh, "Identity": np.asarray}
_CORES = os.cpu_count() or 1
_loaded: dict[str, "Encoder"] = {}
_loading: dict[str, threading.Lock] = {}  # One for each name, so that a download holds up no other encoder.


class Encoder:
    """A network whose token vectors are pooled. Threads may share it.

    `identity` is a hash of its tokenizer and its weights, and `name` finds it again.
    """

    def __init__(self, name: str, files: Files) -> None:
        weights = next(files[each] for each in WEIGHTS if each in files)
        self.name = name
        hashed = [files[TOKENIZER], weights, *(files[each] for each in DENSE if each in files)]
        self.identity = hashlib.sha256(b"".join(map(_digest, hashed))).hexdigest()
        self._last_layer = _last_layer(files)
        self._tokenizer, self._by_first_token = _tokenizer(files[TOKENIZER]), _pools_by_first_token(files)
        if weights.suffix == ".onnx":
            self._network: Callable[[NDArray[np.int64], bool], Vectors] = _Onnx(weights)
        else:
            from solvi_engine.heads.bert import Bert

            bert = Bert(weights, files[CONFIG])
            self._network = lambda ids, alone: bert(ids)
        self.width: int = self._run(self._windows("width", True), alone=False).shape[1]

    def encode(self, texts: Sequence[str], whole: bool = True) -> Vectors:
        """One unit vector for each text, or zeros for an empty text. Unless `whole`, only its first window is read."""
        windows = {text: self._windows(text, whole) for text in set(texts) if text}
        pooled = self._pooled({window for each in windows.values() for window in each})
        vectors = {text: _mean([pooled[window] for window in each]) for text, each in windows.items()}
        vectors[""] = np.zeros(self.width, np.float32)
        return np.array([vectors[text] for text in texts], np.float32).reshape(len(texts), self.width)

    def _windows(self, text: str, whole: bool) -> list[Window]:
        """Of about equal length, each between the tokenizer's own first and last token."""
        most = WINDOW_TOKENS * 16 * (MOST_WINDOWS if whole else 1)
        readable = text[:most].encode(errors="replace").decode()  # The tokenizer refuses lone surrogates.
        ids, room = self._tokenizer.encode(readable).ids, WINDOW_TOKENS - 2
        if len(ids) <= WINDOW_TOKENS:
            return [tuple(ids)]
        inner = ids[1:-1][: room * (MOST_WINDOWS if whole else 1)]
        return [(ids[0], *part.tolist(), ids[-1]) for part in np.array_split(inner, -(-len(inner) // room))]

    def _pooled(self, windows: Collection[Window]) -> dict[Window, Vectors]:
        batches = []  # The windows of a batch have the same length, so nothing is padded.
        for length, group in groupby(sorted(windows, key=lambda window: (len(window), window)), key=len):
            alike, size = list(group), BATCH_TOKENS // max(length, 1)
            batches += [alike[start : start + size] for start in range(0, len(alike), size)]
        if len(batches) > 1:
            with ThreadPoolExecutor(min(_CORES, 8)) as pool:
                done = list(pool.map(lambda batch: self._run(batch, alone=False), batches))
        else:
            done = [self._run(batch, alone=True) for batch in batches]
        return {
            window: vector for pair in zip(batches, done, strict=True) for window, vector in zip(*pair, strict=True)
        }

    def _run(self, windows: list[Window], alone: bool) -> Vectors:
        tokens = self._network(np.array(windows, np.int64), alone)
        pooled = self._last_layer(tokens[:, 0] if self._by_first_token else tokens.mean(axis=1))
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), np.float32)


class _Onnx:
    def __init__(self, model: Path) -> None:
        self._model = model
        self._for_batches = self._session(threads=1)
        self._inputs = [each.name for each in self._for_batches.get_inputs()]

    def __call__(self, ids: NDArray[np.int64], alone: bool) -> Vectors:
        """A batch that is `alone` uses several cores. Many batches run on one thread each instead."""
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        session = self._for_one if alone else self._for_batches
        return np.asarray(session.run(None, {name: given[name] for name in self._inputs})[0])

    @cached_property
    def _for_one(self) -> Any:
        return self._session(threads=min(_CORES, 4))

    def _session(self, threads: int) -> Any:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # The runtime reads this when it starts.
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Threads that spin while idle would starve a busy server.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(str(self._model), options, providers=["CPUExecutionProvider"])


def configured_encoder() -> str:
    """What `SOLVI_ENCODER` names, or ""."""
    setting = os.environ.get("SOLVI_ENCODER", "").strip()
    if setting.lower() == "off":
        raise EncoderError("The sentence encoder is switched off (SOLVI_ENCODER=off).")
    return setting


def get_encoder(progress: Progress = no_progress, name: str = "") -> Encoder:
    """The encoder of this `name`; by default that of `SOLVI_ENCODER`, or the English one. It is downloaded once."""
    default = configured_encoder() or ENGLISH
    name = name or default
    with _loading.setdefault(name, threading.Lock()):
        if name not in _loaded:
            exact, files = find_files(name, progress)
            try:
                _loaded[name] = _loaded[exact] = _loaded.get(exact) or Encoder(exact, files)
            except Exception as error:  # The runtime's errors have no narrower base class.
                raise EncoderError(f"The sentence encoder {name} cannot be loaded: {error}") from error
        return _loaded[name]


def encoder_with(identity: str, name: str) -> Encoder:
    """The encoder that a head was fitted with: that of `SOLVI_ENCODER` if it is the same, or else the one of `name`."""
    for each in filter(None, (configured_encoder(), name)):
        if (encoder := get_encoder(name=each)).identity == identity:
            return encoder
    raise EncoderError(
        f"This system was built with another sentence encoder ({identity[:12]}) than the one at hand "
        f"({encoder.identity[:12]}). Set SOLVI_ENCODER to the folder of that one, or build the system again."
    )


def _mean(vectors: list[Vectors]) -> Vectors:
    if len(vectors) == 1:
        return vectors[0]
    total: Vectors = np.sum(vectors, axis=0)
    return total / np.float32(np.linalg.norm(total))


def _pools_by_first_token(files: Files) -> bool:
    """As the files of sentence-transformers say. Without them, the tokens' vectors are averaged."""
    return POOLING in files and bool(json.loads(files[POOLING].read_bytes()).get("pooling_mode_cls_token"))


def _last_layer(files: Files) -> Callable[[Vectors], Vectors]:
    """What the files of sentence-transformers put after the pooling: a dense layer, or nothing."""
    modules = json.loads(files[MODULES].read_bytes()) if MODULES in files else []
    kinds = [each["type"].rpartition(".")[2] for each in modules]
    others = [kind for kind in kinds if kind not in ("Transformer", "Pooling", "Normalize")]
    if not others:
        return np.asarray
    if others == ["Dense"] and all(each in files for each in DENSE):
        from safetensors.numpy import load_file

        settings, tensors = json.loads(files[DENSE[0]].read_bytes()), load_file(files[DENSE[1]])
        if activation := _ACTIVATIONS.get(settings["activation_function"].rpartition(".")[2]):
            return lambda pooled: activation(pooled @ tensors["linear.weight"].T + tensors.get("linear.bias", 0))
    raise ValueError(f"it has a {others[-1]} layer after its network that cannot be run.")


def _tokenizer(path: Path) -> Any:
    """One that neither pads nor cuts."""
    from tokenizers import Tokenizer

    loaded: Any = Tokenizer.from_file(str(path))
    if hasattr(loaded, "compile"):
        loaded.padding = loaded.truncation = None
        return loaded.compile()
    loaded.no_padding()  # tokenizers before 1.0, which the laya extra needs
    loaded.no_truncation()
    return loaded


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
