"""Writes a BERT embedder as a GGUF file, so that llama-server can serve it."""

import json
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file


def write_bert_gguf(model: str, target: Path) -> Path:
    config = json.loads(Path(hf_hub_download(model, "config.json")).read_bytes())
    tokenizer = json.loads(Path(hf_hub_download(model, "tokenizer.json")).read_bytes())
    numbers, layers = tokenizer["model"]["vocab"], config["num_hidden_layers"]
    writer = gguf.GGUFWriter(target, "bert")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_tokenizer_model("bert")
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_token_list([_spelled(token) for token in sorted(numbers, key=numbers.get)])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, layers)
    for name, tensor in load_file(hf_hub_download(model, "model.safetensors")).items():
        if known := names.get_name(name, try_suffixes=(".weight", ".bias")):
            writer.add_tensor(known, tensor.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return target


def _spelled(token: str) -> str:
    """llama.cpp marks the pieces that begin a word, where BERT marks the others."""
    if token.startswith("[") and token.endswith("]"):
        return token
    return token[2:] if token.startswith("##") else f"▁{token}"
