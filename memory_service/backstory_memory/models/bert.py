"""BERT (Devlin et al., 2018) and RoBERTa in NumPy, for models that have no ONNX weights."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import deserialize

from backstory.errors import FailedPrecondition

Floats = NDArray[np.float32]


class Bert:
    """Gives each text of a batch a vector for each token or, with a classifier, its logits."""

    def __init__(self, weights: Path, config: dict[str, Any]) -> None:
        kind = config.get("model_type")
        if kind not in ("bert", "roberta", "xlm-roberta") or config.get("hidden_act") != "gelu":
            raise FailedPrecondition(
                "MODEL_UNSUPPORTED",
                f"{weights.parent} holds a {kind} model, and only BERT and RoBERTa run "
                "from safetensors; use an ONNX export of it",
            )
        self._weights = {
            name.removeprefix("bert.").removeprefix("roberta."): _floats(**tensor)
            for name, tensor in deserialize(weights.read_bytes())  # type: ignore[no-untyped-call]
            if "F" in tensor["dtype"]
        }
        # RoBERTa's positions start after the id of its padding.
        unused = 0 if kind == "bert" else config["pad_token_id"] + 1
        self._positions = self._weights["embeddings.position_embeddings.weight"][unused:]
        self._layers: int = config["num_hidden_layers"]
        self._heads: int = config["num_attention_heads"]
        self._epsilon: float = config["layer_norm_eps"]

    def __call__(self, ids: NDArray[np.int64], types: NDArray[np.int64]) -> Floats:
        states = self._normalise(
            "embeddings",
            self._weights["embeddings.word_embeddings.weight"][ids]
            + self._positions[: ids.shape[1]]
            + self._weights["embeddings.token_type_embeddings.weight"][types],
        )
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            attended = self._attend(f"{layer}.attention.self", states)
            states = self._add_output(f"{layer}.attention.output", attended, states)
            widened = _gelu(self._linear(f"{layer}.intermediate.dense", states))
            states = self._add_output(f"{layer}.output", widened, states)
        if "classifier.weight" in self._weights:
            return self._linear("classifier", np.tanh(self._linear("pooler.dense", states[:, 0])))
        return states

    def _attend(self, name: str, states: Floats) -> Floats:
        query, key, value = (
            self._linear(f"{name}.{part}", states)
            .reshape(*states.shape[:2], self._heads, -1)
            .swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed: Floats = shares @ value / shares.sum(axis=-1, keepdims=True)
        return mixed.swapaxes(1, 2).reshape(states.shape)

    def _add_output(self, name: str, update: Floats, states: Floats) -> Floats:
        return self._normalise(name, self._linear(f"{name}.dense", update) + states)

    def _linear(self, name: str, states: Floats) -> Floats:
        # As one matrix, or NumPy would read the weights again for each text.
        lines = states.reshape(-1, states.shape[-1]) @ self._weights[f"{name}.weight"].T
        result: Floats = lines.reshape(*states.shape[:-1], -1) + self._weights[f"{name}.bias"]
        return result

    def _normalise(self, name: str, states: Floats) -> Floats:
        centred = states - states.mean(axis=-1, keepdims=True)
        scaled = centred / np.sqrt(centred.var(axis=-1, keepdims=True) + self._epsilon)
        gain, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        result: Floats = scaled * gain + bias
        return result


def _floats(data: bytes, dtype: str, shape: list[int]) -> Floats:
    """NumPy has no bfloat16, which is the upper half of a float32."""
    if dtype == "BF16":
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(shape)
    values = np.frombuffer(data, f"<f{int(dtype[1:]) // 8}")
    return values.astype(np.float32, copy=False).reshape(shape)


def _gelu(x: Floats) -> Floats:
    """The tanh approximation (Hendrycks and Gimpel, 2016): NumPy has no error function."""
    result: Floats = 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))
    return result
