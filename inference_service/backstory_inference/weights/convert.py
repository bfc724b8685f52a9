"""Converts a Llama-architecture safetensors model to an 8-bit GGUF file, without PyTorch."""

import json
import logging
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from backstory.errors import InvalidArgument
from backstory_inference.prompt.template import read_template_source

log = logging.getLogger(__name__)

Json = dict[str, Any]
Weights = NDArray[np.float32]

_Q8_0 = gguf.GGMLQuantizationType.Q8_0
_STORED_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def check_convertible(folder: Path) -> Json:
    """Returns the model's configuration."""
    config = _read_json(folder / "config.json")
    if config.get("model_type") != "llama":
        raise _unsupported(f"its architecture is {config.get('model_type')}, not llama")
    if config.get("quantization_config"):
        raise _unsupported("its weights are already quantised")
    if (kind := _rope(config).get("rope_type", "default")) not in ("default", "llama3"):
        raise _unsupported(f"it scales positions by {kind}")
    return config


def convert(folder: Path, target: Path) -> None:
    config = check_convertible(folder)
    shards = sorted(folder.glob("*.safetensors"))
    if not shards:
        raise _unsupported("it has no safetensors files")
    log.info("converting", extra={"detail": f"safetensors to {target.name}, once"})
    # Another process may be converting the same model.
    partial = target.with_suffix(f".{os.getpid()}.partial")
    writer = gguf.GGUFWriter(partial, "llama", use_temp_file=True)
    try:
        _add_shape(writer, config)
        _add_vocabulary(writer, folder, config)
        _add_weights(writer, shards, config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        partial.replace(target)
    except (KeyError, ValueError) as damage:
        raise _unsupported(f"its files are incomplete ({damage!r})") from None
    finally:
        partial.unlink(missing_ok=True)


def _add_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    heads, rope = config["num_attention_heads"], _rope(config)
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    base = rope.get("rope_theta", 10_000)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(base)
    if rope.get("rope_type") == "llama3":
        # Llama 3.1 slows its long wavelengths by `factor`, with a ramp from the short ones.
        wavelengths = 2 * math.pi * base ** (np.arange(0, head_size, 2) / head_size)
        turns = rope["original_max_position_embeddings"] / wavelengths
        ramp = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        divisors = 1 / ((1 - ramp) / rope["factor"] + ramp)
        writer.add_tensor("rope_freqs.weight", divisors.astype(np.float32))


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    tokenizer = _read_json(folder / "tokenizer.json")
    options = _read_json(folder / "tokenizer_config.json")
    model = tokenizer["model"]
    tokens = [f"[PAD{number}]" for number in range(config["vocab_size"])]
    types = [gguf.TokenType.UNUSED] * len(tokens)
    for text, number in model["vocab"].items():
        is_byte = model.get("byte_fallback") and len(text) == 6 and text.startswith("<0x")
        tokens[number] = text
        types[number] = gguf.TokenType.BYTE if is_byte else gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        if added["id"] < len(tokens):
            kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
            tokens[added["id"]], types[added["id"]] = added["content"], kind
    writer.add_token_list(tokens)
    writer.add_token_types(types)

    merges = [pair.split(" ") if isinstance(pair, str) else pair for pair in model["merges"]]
    if model.get("byte_fallback"):
        # llama.cpp's SentencePiece merges the pair that scores highest, so a rank will do.
        ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(merges)))}
        writer.add_tokenizer_model("llama")
        writer.add_token_scores([-float(ranks.get(text, len(merges))) for text in tokens])
    else:
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(_word_splitter(json.dumps(tokenizer["pre_tokenizer"])))
        writer.add_token_merges([" ".join(pair) for pair in merges])

    source = read_template_source(folder)
    writer.add_chat_template(source.jinja)
    writer.add_add_bos_token(bool(options.get("add_bos_token")))
    if source.bos:
        writer.add_bos_token_id(tokens.index(source.bos))
    writer.add_eos_token_id(tokens.index(source.eos))


def _word_splitter(pre_tokenizer: str) -> str:
    """llama.cpp's name for the rule that splits text before merging."""
    if "{1,3}" in pre_tokenizer:
        return "llama-bpe"
    if '"Split"' in pre_tokenizer:
        raise _unsupported("its tokenizer splits words in an unknown way")
    return "smollm" if '"Digits"' in pre_tokenizer else "gpt-2"


def _add_weights(writer: gguf.GGUFWriter, shards: list[Path], config: Json) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = config["num_attention_heads"]
    rotated = {"q_proj": heads, "k_proj": config.get("num_key_value_heads", heads)}
    for shard in shards:
        for name, weights in _read_tensors(shard):
            if name.endswith("inv_freq"):
                continue
            gguf_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
            if gguf_name is None:
                raise _unsupported(f"it has an unknown tensor, {name}")
            if count := rotated.get(name.split(".")[-2]):
                # Transformers rotates the two halves of a head, and llama.cpp adjacent pairs.
                halves = weights.reshape(count, 2, -1, *weights.shape[1:])
                weights = halves.swapaxes(1, 2).reshape(weights.shape)
            if weights.ndim == 2 and weights.shape[1] % gguf.GGML_QUANT_SIZES[_Q8_0][0] == 0:
                writer.add_tensor(gguf_name, gguf.quantize(weights, _Q8_0), raw_dtype=_Q8_0)
            else:
                writer.add_tensor(gguf_name, weights)


def _read_tensors(shard: Path) -> Iterator[tuple[str, Weights]]:
    """Read by hand because NumPy, and so the `safetensors` loader for it, lacks bfloat16."""
    data = np.memmap(shard, mode="r")
    body = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:body].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        start, end = entry["data_offsets"]
        values = np.frombuffer(data[body + start : body + end], _STORED_TYPES[entry["dtype"]])
        if entry["dtype"] == "BF16":
            values = (values.astype(np.uint32) << 16).view(np.float32)
        yield name, values.astype(np.float32, copy=False).reshape(entry["shape"])


def _rope(config: Json) -> Json:
    rope = {**config, **(config.get("rope_scaling") or config.get("rope_parameters") or {})}
    return {"rope_type": rope.get("type", "default"), **rope}


def _read_json(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        raise _unsupported(f"it has no readable {path.name}") from None


def _unsupported(cause: str) -> InvalidArgument:
    return InvalidArgument(
        "MODEL_UNSUPPORTED", f"this model can't be converted: {cause}; use a GGUF version of it"
    )
