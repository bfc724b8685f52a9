"""Runs in a peer's own environment: the shared embedder, and the loop that stores and asks."""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

JOB = json.loads(Path(sys.argv[1]).read_text())
DIMENSIONS = 384
Item = dict[str, Any]

_options = onnxruntime.SessionOptions()
_options.intra_op_num_threads = 1
_session = onnxruntime.InferenceSession(JOB["weights"], _options)
_tokenizer = Tokenizer.from_file(JOB["tokenizer"])
_tokenizer.no_padding()
_tokenizer.enable_truncation(256)


def embed(text: str) -> list[float]:
    ids = np.array([_tokenizer.encode(text).ids])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    total = _session.run(None, inputs)[0][0].sum(axis=0)
    return list((total / np.linalg.norm(total)).tolist())


def run(store: Callable[[str, list[Item]], None], find: Callable[[str, str], list[int]]) -> None:
    """`find` gives the numbers of the best items."""
    results = []
    for conversation in JOB["conversations"]:
        user, started = conversation["user"], time.perf_counter()
        store(user, conversation["items"])
        stored, answers = time.perf_counter() - started, []
        for question in conversation["questions"]:
            started = time.perf_counter()
            answers.append((find(user, question), time.perf_counter() - started))
        results.append({"store_seconds": stored, "answers": answers})
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    mib = peak / (2**20 if sys.platform == "darwin" else 2**10)
    Path(sys.argv[2]).write_text(json.dumps({"conversations": results, "peak_mib": mib}))
