"""The baselines for generation: a bare loop over llama.cpp, and llama-cpp-python's server."""

import ctypes
import sys
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import llama_cpp as llama
import numpy as np

from backstory_inference.llama.model import choose_device
from backstory_inference.scheduling.cores import usable_cores
from tests.harness.outside import http_server


def bare_loop_rate(weights: Path, prompts: Sequence[Sequence[int]], steps: int) -> float:
    """Tokens a second for greedy decoding of all prompts in one batch, reading them included."""
    settings = llama.llama_model_default_params()
    settings.n_gpu_layers = -1 if choose_device("auto") == "gpu" else 0
    model = llama.llama_model_load_from_file(bytes(weights), settings)
    options = llama.llama_context_default_params()
    options.n_ctx, options.n_seq_max, options.kv_unified = 4096, len(prompts), True
    options.n_threads = options.n_threads_batch = usable_cores()
    context = llama.llama_init_from_model(model, options)
    size = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
    batch = llama.llama_batch_ext_init(context)
    unread, read = [list(prompt) for prompt in prompts], [0] * len(prompts)

    started = time.perf_counter()
    for _ in range(steps):
        llama.llama_batch_ext_clear(batch)
        rows = []
        for slot, tokens in enumerate(unread):
            for token in tokens:
                row = llama.llama_batch_ext_add_token(batch, slot, token)
                llama.llama_batch_ext_set_pos(
                    batch, row, ctypes.pointer(llama.llama_pos(read[slot]))
                )
                read[slot] += 1
            llama.llama_batch_ext_set_output_logits(batch, row, True)
            rows.append(row)
        if llama.llama_process(context, llama.LLAMA_PROCESS_TYPE_DECODE, batch):
            raise RuntimeError("llama.cpp failed")
        logits = (llama.llama_get_logits_ith(context, row) for row in rows)
        unread = [[int(np.ctypeslib.as_array(pointer, (size,)).argmax())] for pointer in logits]
    seconds = time.perf_counter() - started

    llama.llama_batch_ext_free(batch)
    llama.llama_free(context)
    llama.llama_model_free(model)
    return steps * len(prompts) / seconds


def packaged_server(weights: Path) -> AbstractContextManager[str]:
    """Gives its URL. It is told not to cut a stream off when another request arrives."""
    threads = usable_cores()
    flags = (
        "--n_ctx 4096 --interrupt_requests false --logits_all false --verbose false "
        f"--n_threads {threads} --n_threads_batch {threads}"
    )
    command = sys.executable, "-m", "llama_cpp.server", "--model", weights, *flags.split()
    return http_server(*command, ready_route="/v1/models")
