"""Runs a BERT (Devlin et al. 2019), RoBERTa or DistilBERT network from its safetensors file, with NumPy alone."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Vectors = NDArray[np.float32]

# The kinds of network that share BERT's layers. RoBERTa's positions start after its padding token.
_COUNTS_PADDING = {"bert": False, "distilbert": False, "roberta": True, "xlm-roberta": True, "camembert": True}
# DistilBERT has no token types, and other names for its settings and for the parts of a layer.
_DISTILLED = {
    "activation": "hidden_act",
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "transformer": "encoder",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "lin1": "intermediate.dense",
    "lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
}
_WRAPPERS = ("bert", "roberta", "distilbert", "ffn")
_ERF = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)  # Abramowitz and Stegun, 7.1.26
_WORDS = "embeddings.word_embeddings.weight"


class Bert:
    """Threads may share it. The table of words, which is most of a multilingual model, stays on the disk."""

    def __init__(self, weights: Path, config: Path) -> None:
        settings = {_as_in_bert(name): value for name, value in json.loads(config.read_bytes()).items()}
        kind = settings.get("model_type")
        usual = settings.get("hidden_act") == "gelu" and settings.get("position_embedding_type") in (None, "absolute")
        if kind not in _COUNTS_PADDING or not usual:
            raise ValueError(
                f"its network ({kind}) is not a plain {', '.join(_COUNTS_PADDING)}. Export it as onnx/model.onnx."
            )
        self._first_position = settings["pad_token_id"] + 1 if _COUNTS_PADDING[kind] else 0
        self._layers, self._heads = settings["num_hidden_layers"], settings["num_attention_heads"]
        self._epsilon = np.float32(settings.get("layer_norm_eps", 1e-12))
        file: Any = safe_open(weights, "numpy")
        names = {_as_in_bert(name): name for name in file.keys()}  # noqa: SIM118
        self._words = file.get_slice(names.pop(_WORDS))
        self._tensors: dict[str, Vectors] = {
            name: file.get_tensor(stored).astype(np.float32, copy=False)
            for name, stored in names.items()
            if name.startswith(("embeddings.", "encoder."))
        }

    def __call__(self, ids: NDArray[np.int64]) -> Vectors:
        """The last layer's vectors, as (texts, tokens, width), for texts of one length."""
        texts, tokens = ids.shape
        words = np.array([self._words[token : token + 1] for token in ids.ravel().tolist()], np.float32)
        places = self._tensors["embeddings.position_embeddings.weight"][self._first_position :][:tokens]
        types = self._tensors.get("embeddings.token_type_embeddings.weight", np.zeros(1, np.float32))
        state = words.reshape(texts, tokens, -1) + places + types[0]
        state = self._normed("embeddings", state.reshape(texts * tokens, -1))
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            attended = self._dense(f"{layer}.attention.output.dense", self._attend(layer, state, texts))
            state = self._normed(f"{layer}.attention.output", state + attended)
            inner = _gelu(self._dense(f"{layer}.intermediate.dense", state))
            state = self._normed(f"{layer}.output", state + self._dense(f"{layer}.output.dense", inner))
        return state.reshape(texts, tokens, -1)

    def _attend(self, layer: str, state: Vectors, texts: int) -> Vectors:
        size = state.shape[1] // self._heads
        query, key, value = (
            self._dense(f"{layer}.attention.self.{part}", state).reshape(texts, -1, self._heads, size).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        weights = query @ key.mT * np.float32(size**-0.5)
        weights = np.exp(weights - weights.max(axis=-1, keepdims=True))
        mixed: Vectors = weights @ value / weights.sum(axis=-1, keepdims=True)
        return mixed.swapaxes(1, 2).reshape(state.shape)

    def _dense(self, name: str, state: Vectors) -> Vectors:
        return state @ self._tensors[f"{name}.weight"].T + self._tensors[f"{name}.bias"]

    def _normed(self, name: str, state: Vectors) -> Vectors:
        centred = state - state.mean(axis=-1, keepdims=True)
        scaled: Vectors = centred / np.sqrt((centred**2).mean(axis=-1, keepdims=True) + self._epsilon)
        return scaled * self._tensors[f"{name}.LayerNorm.weight"] + self._tensors[f"{name}.LayerNorm.bias"]


def _as_in_bert(name: str) -> str:
    return ".".join(_DISTILLED.get(part, part) for part in name.split(".") if part not in _WRAPPERS)


def _gelu(values: Vectors) -> Vectors:
    """Exact to single precision. With SciPy's `erf`, this step took as long as all the others together."""
    size = np.abs(values)
    t = 1 / (1 + 0.3275911 * 0.5**0.5 * size)
    tail = np.zeros_like(values)
    for coefficient in _ERF:
        tail += coefficient / 2
        tail *= t
    tail *= np.exp(np.maximum(-0.5 * size * size, -40))  # Smaller numbers would be slow, and change nothing.
    return np.asarray(np.maximum(values, 0) - size * tail, np.float32)
