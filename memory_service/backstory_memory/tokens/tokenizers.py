"""Finds a tokenizer by name: the served model's, a tiktoken encoding, or the estimate."""

import asyncio
import logging
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass

import tiktoken
import tokenizers

from backstory.errors import BackstoryError, InvalidArgument, Unavailable
from backstory.serving.call import Call
from backstory.serving.peer import Peer
from backstory.v1.inference_pb2 import GetTokenizerRequest, GetTokenizerResponse, TemplateOverhead
from backstory_memory.tokens.estimate import estimate_tokens
from backstory_memory.tokens.tokenizer import Tokenizer

log = logging.getLogger(__name__)

ESTIMATE, MODEL = "estimate", "model"
# Generous for ChatML, Llama 3 and OpenAI's format, where the template is unknown.
_TYPICAL_OVERHEAD = TemplateOverhead(
    prompt=8,
    message={"system": 6, "user": 6, "assistant": 6, "tool": 20},
    tools=120,
    tool=4,
    tool_call=20,
)
# While a tokenizer can't be had, callers wait for it this long, and only once in a while.
_WAIT_SECONDS, _RETRY_SECONDS = 3, 60
_POLL_SECONDS = 0.25
_MAX_LOADED = 16
# tiktoken can panic on a huge unbroken run. Counting in pieces errs a token high at each cut.
_TIKTOKEN_PIECE = 20_000


@dataclass(slots=True)
class _Load:
    task: asyncio.Task[Tokenizer | None]
    waited_from: float = -_RETRY_SECONDS


class Tokenizers:
    def __init__(self, inference: Peer | None, *, exact: bool) -> None:
        self._inference = inference
        self._default = MODEL if exact else ESTIMATE
        self._estimate = Tokenizer(ESTIMATE, estimate_tokens, _TYPICAL_OVERHEAD)
        self._loaded = {ESTIMATE: self._estimate}
        self._loads: dict[str, _Load] = {}
        if inference and exact:
            self._loads[MODEL] = _Load(asyncio.create_task(self._load(MODEL)))

    def at_hand(self) -> Tokenizer:
        """The default if it has been loaded, else the estimate."""
        return self._loaded.get(self._default, self._estimate)

    async def get(self, name: str) -> Tokenizer:
        """The estimate stands in for a tokenizer that can't be had."""
        name = name or self._default
        if tokenizer := self._loaded.get(name):
            return tokenizer
        if name.partition(":")[0] == MODEL:
            if self._inference is None:
                return self._estimate
        elif name not in (encodings := tiktoken.list_encoding_names()):
            raise InvalidArgument(
                "BAD_TOKENIZER",
                f"there is no tokenizer {name[:80]!r}; "
                f"use {MODEL}, {MODEL}:NAME, {ESTIMATE} or one of {', '.join(encodings)}",
            )
        load, now = self._loads.get(name), time.monotonic()
        if load is None and len(self._loads) >= _MAX_LOADED:
            return self._estimate
        if load is None or now - load.waited_from > _RETRY_SECONDS:
            running = load.task if load and not load.task.done() else None
            load = self._loads[name] = _Load(running or asyncio.create_task(self._load(name)), now)
        if (patience := load.waited_from + _WAIT_SECONDS - now) > 0:
            await asyncio.wait([load.task], timeout=patience)
        return self._loaded.get(name, self._estimate)

    def close(self) -> None:
        for load in self._loads.values():
            load.task.cancel()

    async def _load(self, name: str) -> Tokenizer | None:
        try:
            kind, _, model = name.partition(":")
            tokenizer = await (self._fetch(name, model) if kind == MODEL else _load_encoding(name))
        except Exception:
            log.warning(
                "tokenizer unavailable; estimating", extra={"tokenizer": name}, exc_info=True
            )
            return None
        self._loaded[name] = tokenizer
        return tokenizer

    async def _fetch(self, name: str, model: str) -> Tokenizer:
        assert self._inference
        while True:
            try:
                request = GetTokenizerRequest(model=model)
                reply = await self._inference.unary(
                    "GetTokenizer", request, GetTokenizerResponse, Call()
                )
                return await asyncio.to_thread(_model_tokenizer, name, reply)
            except BackstoryError as error:
                if not isinstance(error, Unavailable):
                    raise
                await asyncio.sleep(_POLL_SECONDS)


def _model_tokenizer(name: str, reply: GetTokenizerResponse) -> Tokenizer:
    overhead = TemplateOverhead()
    overhead.CopyFrom(reply.overhead if reply.overhead.ByteSize() else _TYPICAL_OVERHEAD)
    if not reply.tokenizer_json:
        return Tokenizer(ESTIMATE, estimate_tokens, overhead)
    compiled = tokenizers.Tokenizer.from_str(reply.tokenizer_json).compile()

    def count(text: str) -> int:
        return len(
            compiled.encode(
                text,
                add_special_tokens=False,
                encode_special_tokens=True,
                padding=None,
                truncation=None,
            )
        )

    return Tokenizer(name, count, overhead)


async def _load_encoding(name: str) -> Tokenizer:
    # The download has no timeout, so it gets a thread that can't hold up the exit.
    loading: Future[tiktoken.Encoding] = Future()

    def download() -> None:
        loading.set_running_or_notify_cancel()
        try:
            loading.set_result(tiktoken.get_encoding(name))
        except Exception as failure:
            loading.set_exception(failure)

    threading.Thread(target=download, name="tiktoken", daemon=True).start()
    encoding = await asyncio.wrap_future(loading)

    def count(text: str) -> int:
        pieces = (text[at : at + _TIKTOKEN_PIECE] for at in range(0, len(text), _TIKTOKEN_PIECE))
        return sum(len(encoding.encode(piece, disallowed_special=())) for piece in pieces)

    return Tokenizer(name, count, _TYPICAL_OVERHEAD)
