"""Runs in a peer's own environment: the shared embedder, and the loop that stores and asks."""

import json
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

JOB = json.loads(Path(sys.argv[1]).read_text())
DIMENSIONS = 384
Item = dict[str, Any]

_options = onnxruntime.SessionOptions()
_options.intra_op_num_threads = JOB["threads"]
_options.add_session_config_entry("session.intra_op.allow_spinning", "0")
_session = onnxruntime.InferenceSession(JOB["weights"], _options)
_tokenizer = Tokenizer.from_file(JOB["tokenizer"])
_tokenizer.no_padding()
_tokenizer.enable_truncation(256)


def embed(text: str) -> list[float]:
    ids = np.array([_tokenizer.encode(text).ids])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    total = _session.run(None, inputs)[0][0].sum(axis=0)
    return list((total / np.linalg.norm(total)).tolist())


def run(store: Callable[[str, list[Item]], None], find: Callable[[str, Item], list[int]]) -> None:
    """`find` gives the numbers of the best items for a step's question."""
    results = []
    for number, steps in enumerate(JOB["conversations"]):
        user, stored, answers = f"user-{number}", 0.0, []
        for step in steps:
            started = time.perf_counter()
            store(user, step["items"])
            asked = time.perf_counter()
            answers.append((find(user, step), time.perf_counter() - asked))
            stored += asked - started
        results.append({"store_seconds": stored, "answers": answers})
    # The last user's questions again, from several callers at once.
    started = time.perf_counter()
    with ThreadPoolExecutor(JOB["callers"]) as callers:
        rate = len(list(callers.map(partial(find, user), steps))) / (time.perf_counter() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    mib = peak / (2**20 if sys.platform == "darwin" else 2**10)
    Path(sys.argv[2]).write_text(
        json.dumps({"conversations": results, "peak_mib": mib, "rate": rate})
    )
