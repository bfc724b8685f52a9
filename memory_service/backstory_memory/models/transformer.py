"""Loads a small transformer encoder, for embedding or reranking, and runs it on one text."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer

from backstory.errors import FailedPrecondition

Forward = Callable[[NDArray[np.int64], NDArray[np.int64]], NDArray[np.float32]]

_WEIGHT_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx", "model.safetensors")
# No tokenizer packs more characters than this into a token of ordinary text.
_CHARACTERS_PER_TOKEN = 16


class Transformer:
    """Texts run one at a time, each on its caller's thread.

    Batches are no faster on a CPU, and a quantised model's output would depend on the batch.
    """

    def __init__(self, model: str) -> None:
        self.tokenizer = Tokenizer.from_file(find_file(model, "tokenizer.json")).compile()
        weights = find_file(model, *_WEIGHT_FILES)
        if weights.suffix == ".onnx":
            self._forward = _onnx_forward(weights)
        else:
            self._forward = _numpy_forward(weights, find_file(model, "config.json"))

    def ids(self, text: str) -> list[int]:
        """With the two tokens that frame every text."""
        return list(self._encode(text).ids)

    def means(self, texts: Sequence[str], tokens: slice) -> NDArray[np.float32]:
        """The mean output of each one's `tokens`. For short texts, which batches do speed up."""
        ids = list(map(self.ids, texts))
        means: dict[int, NDArray[np.float32]] = {}
        for length in set(map(len, ids)):
            alike = [at for at, one in enumerate(ids) if len(one) == length]
            batch = np.array([ids[at] for at in alike], np.int64)
            states = self._forward(batch, 0 * batch)[:, tokens]
            means.update(zip(alike, states.mean(axis=1), strict=True))
        return np.array([means[at] for at in range(len(texts))])

    def run(
        self, *texts: str, max_tokens: int, tokenised: Event | None = None
    ) -> tuple[list[int], NDArray[np.float32]]:
        """Return the token ids of a text or a pair, and the model's output for them."""
        heads = [text[: max_tokens * _CHARACTERS_PER_TOKEN] for text in texts]
        encoding = self._encode(heads if len(heads) > 1 else heads[0])
        inputs = np.array([encoding.ids, encoding.type_ids], np.int64)
        if inputs.shape[1] > max_tokens:
            inputs = np.hstack([inputs[:, : max_tokens - 1], inputs[:, -1:]])
        if tokenised:
            tokenised.set()
        return inputs[0].tolist(), self._forward(inputs[:1], inputs[1:])[0]

    def _encode(self, text: str | list[str]) -> Encoding:
        return self.tokenizer.encode(
            text, encode_special_tokens=True, padding=None, truncation=None
        )


def pools_by_first_token(model: str) -> bool:
    """As the model's configuration for Sentence Transformers says. Without one it is the mean."""
    try:
        config = json.loads(find_file(model, "1_Pooling/config.json").read_bytes())
    except FailedPrecondition:
        return False
    # Older files have a flag for each way, such as `pooling_mode_cls_token`.
    flagged = [key.split("_")[2] for key in config if "pooling_mode_" in key and config[key]]
    mode = config.get("pooling_mode") or "+".join(flagged)
    if mode not in ("mean", "cls"):
        raise FailedPrecondition(
            "MODEL_UNSUPPORTED",
            f"{model} pools by {mode}, and only the mean and the first token work here; run it on "
            "an embeddings server, and set BACKSTORY_EMBEDDING_URL",
        )
    return bool(mode == "cls")


def _onnx_forward(path: Path) -> Forward:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [wanted.name for wanted in session.get_inputs()]

    def forward(ids: NDArray[np.int64], types: NDArray[np.int64]) -> NDArray[np.float32]:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": types}
        return np.asarray(session.run(None, {name: inputs[name] for name in names})[0])

    return forward


def _numpy_forward(weights: Path, config: Path) -> Forward:
    try:
        from backstory_memory.models.bert import Bert
    except ModuleNotFoundError:
        raise FailedPrecondition(
            "EXTRA_MISSING",
            f"{weights} needs the safetensors package; run: pip install 'backstory[rerank]'",
        ) from None
    return Bert(weights, json.loads(config.read_bytes()))


def find_file(model: str, *names: str) -> Path:
    """The first of these files that the model has. The hub is asked only if none is on disk."""
    folder = Path(model).expanduser()
    cause = "not there"
    if folder.is_dir():
        for name in names:
            if (folder / name).is_file():
                return folder / name
    else:
        for local_files_only in (True, False):
            for name in names:
                try:
                    return Path(hf_hub_download(model, name, local_files_only=local_files_only))
                except (HfHubHTTPError, LocalEntryNotFoundError, OSError, ValueError) as failure:
                    cause = str(failure).strip().partition("\n")[0]
    raise FailedPrecondition(
        "MODEL_NOT_FOUND",
        f"can't get {' or '.join(names)} of {model} ({cause}); check the name and the network, "
        "or name a folder that holds the model",
    )
