"""The calls into llama.cpp that hold weights and state. Only one thread at a time may make them."""

import ctypes
import logging
from collections import deque
from collections.abc import Mapping, Sized
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from backstory.errors import BackstoryError, InvalidArgument
from backstory_inference.llama.vocabulary import Vocabulary
from backstory_inference.scheduling.cores import usable_cores
from backstory_inference.scheduling.scheduler import Limits, S, Sequence
from backstory_inference.settings import InferenceSettings

log = logging.getLogger(__name__)

DEFAULT_SLOTS = 8
_DEFAULT_CONTEXT_TOKENS = 8192
# llama.cpp's faster attention for CPUs takes no fewer than 64 tokens.
_CHUNK_TOKENS = {"cpu": 64, "gpu": 512}
_GGML_LOG_LEVEL_ERROR = 4
_TRIAL_PROMPT_TOKENS = 16
_TRY_ANOTHER = "download it again, or try another model or BACKSTORY_MODEL_DEVICE"

_recent_errors: deque[str] = deque(maxlen=3)


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def _on_log(level: int, text: bytes, _: object) -> None:
    if level == _GGML_LOG_LEVEL_ERROR:
        _recent_errors.append(text.decode(errors="replace").strip())


def choose_device(wanted: str) -> str:
    llama.llama_log_set(_on_log, ctypes.c_void_p())
    llama.llama_backend_init()
    has_gpu = llama.llama_supports_gpu_offload()
    if wanted == "gpu" and not has_gpu:
        raise InvalidArgument(
            "NO_GPU",
            "BACKSTORY_MODEL_DEVICE is gpu, but llama.cpp finds none; check the driver, "
            "and build llama-cpp-python for it as docs/models.md shows",
        )
    return "gpu" if has_gpu and wanted != "cpu" else "cpu"


class Model:
    """A loaded model that has been seen to decode. `repack` lays the weights out for this CPU."""

    def __init__(self, path: Path, device: str, settings: InferenceSettings, repack: bool) -> None:
        self.device, self._path = device, path
        self.max_threads = settings.model_threads or usable_cores()
        options = llama.llama_model_default_params()
        options.n_gpu_layers = -1 if device == "gpu" else 0
        options.use_extra_bufts = repack
        self._model: Any = llama.llama_model_load_from_file(bytes(path), options)
        if not self._model:
            raise _load_failure(f"{path} can't be loaded", "check that it is a whole GGUF file")
        size = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(self._model))
        self._row_type = ctypes.c_float * size

        trained = llama.llama_model_n_ctx_train(self._model)
        self.context_tokens = settings.model_context_tokens or min(trained, _DEFAULT_CONTEXT_TOKENS)
        self.limits = Limits(
            slots=settings.model_slots or DEFAULT_SLOTS,
            kv_tokens=settings.model_kv_tokens or 2 * self.context_tokens,
            chunk_tokens=_CHUNK_TOKENS[device],
        )
        if self.context_tokens > min(trained, self.limits.kv_tokens):
            raise InvalidArgument(
                "BAD_SETTING",
                f"a context of {self.context_tokens} tokens exceeds the model's {trained} or "
                f"BACKSTORY_MODEL_KV_TOKENS; lower BACKSTORY_MODEL_CONTEXT_TOKENS",
            )
        self.context: Any = llama.llama_init_from_model(self._model, self._context_options())
        self._memory: Any = self.context and llama.llama_get_memory(self.context)
        if not self._memory:
            raise _load_failure(
                "the model's KV cache can't be made",
                "use a chat model, or lower BACKSTORY_MODEL_KV_TOKENS",
            )
        self._batch: Any = llama.llama_batch_ext_init(self.context)
        # OpenMP keeps workers for each thread that has decoded, until it ends. With more of them
        # than cores it sleeps at every barrier, which would slow the engine by a quarter or more.
        with ThreadPoolExecutor(1) as passing:
            passing.submit(self._check_decoding).result()

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self._model, self._path)

    def read(self, step: Mapping[S, int]) -> dict[S, int]:
        """Runs one step. Returns the row of logits of each sequence that has no more to read."""
        llama.llama_batch_ext_clear(self._batch)
        rows, position = {}, llama.llama_pos()
        for sequence, count in step.items():
            for position.value in range(sequence.read, sequence.read + count):
                token = sequence.tokens[position.value]
                row = llama.llama_batch_ext_add_token(self._batch, sequence.slot, token)
                llama.llama_batch_ext_set_pos(self._batch, row, ctypes.pointer(position))
            if count == sequence.unread:
                llama.llama_batch_ext_set_output_logits(self._batch, row, True)
                rows[sequence] = row
        if status := llama.llama_process(
            self.context, llama.LLAMA_PROCESS_TYPE_DECODE, self._batch
        ):
            log.error("a step failed", extra={"status": status, "detail": _take_errors()})
            raise BackstoryError("MODEL_FAILED", f"llama.cpp failed with status {status}; retry")
        return rows

    def logits(self, row: int) -> NDArray[np.float32]:
        """A view that the samplers read too."""
        pointer: Any = llama.llama_get_logits_ith(self.context, row)
        # `np.ctypeslib.as_array` takes several times as long.
        return np.frombuffer(self._row_type.from_address(ctypes.addressof(pointer.contents)), "f")

    def use_threads(self, threads: int) -> None:
        llama.llama_set_n_threads(self.context, threads, threads)

    def save(self, slot: int) -> Sized:
        state = np.empty(llama.llama_state_seq_get_size(self.context, slot), np.uint8)
        written = llama.llama_state_seq_get_data(self.context, _bytes(state), len(state), slot)
        return state[:written]

    def restore(self, slot: int, state: Sized) -> bool:
        return bool(llama.llama_state_seq_set_data(self.context, _bytes(state), len(state), slot))

    def truncate(self, slot: int, length: int) -> bool:
        """A recurrent model can't go back, and a sliding window may have lost what is needed."""
        if not llama.llama_memory_seq_rm(self._memory, slot, length, -1):
            return False
        window = llama.llama_model_n_swa(self._model)
        first = llama.llama_memory_seq_pos_min(self._memory, slot)
        return not (window and length) or 0 <= first <= max(length - window, 0)

    def close(self) -> None:
        llama.llama_batch_ext_free(self._batch)
        llama.llama_free(self.context)
        llama.llama_model_free(self._model)

    def _check_decoding(self) -> None:
        """Reads a short prompt and then one token, since each has kernels of its own."""
        sequence = Sequence(tokens=list(range(_TRIAL_PROMPT_TOKENS)), slot=0)
        for _ in range(2):
            try:
                (row,) = self.read({sequence: sequence.unread}).values()
            except BackstoryError:
                raise _load_failure("the model can't read a prompt", _TRY_ANOTHER) from None
            if np.isnan(self.logits(row)).any():
                raise _load_failure("the model's output is not numbers", _TRY_ANOTHER)
            sequence.read = len(sequence.tokens)
            sequence.tokens.append(0)
        self.truncate(sequence.slot, 0)

    def _context_options(self) -> Any:
        options = llama.llama_context_default_params()
        options.n_ctx = self.limits.kv_tokens
        options.n_seq_max = self.limits.slots
        # One pool for all slots: any mix of them is then a single pass over the weights.
        options.kv_unified = True
        options.n_batch = options.n_ubatch = self.limits.step_tokens
        options.n_threads = options.n_threads_batch = self.max_threads
        options.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_AUTO
        options.offload_kqv = options.op_offload = self.device == "gpu"
        return options


def _bytes(state: Any) -> Any:
    return state.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))


def _take_errors() -> str:
    return " ".join(_recent_errors.popleft() for _ in range(len(_recent_errors)))


def _load_failure(cause: str, remedy: str) -> InvalidArgument:
    detail = f" ({errors})" if (errors := _take_errors()) else ""
    return InvalidArgument("MODEL_UNUSABLE", f"{cause}{detail}; {remedy}")
