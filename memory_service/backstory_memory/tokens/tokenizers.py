"""Finds a tokenizer by name: the served model's, a tiktoken encoding, or the estimate."""

import asyncio
import logging
import math
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field

import tiktoken
import tokenizers

from backstory.errors import InvalidArgument, Unavailable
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
# While a tokenizer can't be had, callers wait for the first seconds of an attempt to load it.
_WAIT_SECONDS, _RETRY_SECONDS = 3, 60
# The inference service may restart with another model, so a tokenizer that was last confirmed
# this long ago is confirmed again before it is used. Callers wait no longer than this for that.
_CONFIRM_SECONDS = 1
_POLL_SECONDS = 0.25
# A vocabulary takes megabytes, and a name without one next to nothing. Each kind has its own
# limit, so that bad names never push out a good one.
_MOST_VOCABULARIES, _MOST_OTHER_NAMES = 16, 256
# tiktoken can panic on a huge unbroken run. Counting in pieces errs a token high at each cut.
_TIKTOKEN_PIECE = 20_000


@dataclass(slots=True)
class _Entry:
    tokenizer: Tokenizer | None = None
    digest: str = ""
    # The latest attempt to load or confirm it, when that began, and when the next is due.
    task: asyncio.Task[None] = field(init=False)
    began: float = 0
    due: float = -math.inf


class Tokenizers:
    def __init__(self, inference: Peer | None, *, exact: bool) -> None:
        self._inference = inference
        self._default = MODEL if exact else ESTIMATE
        self._estimate = Tokenizer(ESTIMATE, estimate_tokens, _TYPICAL_OVERHEAD)
        # The most recently used comes last.
        self._entries: dict[str, _Entry] = {}
        if inference and exact:
            self._use(MODEL)

    def at_hand(self) -> Tokenizer:
        """The default if it has been loaded, else the estimate."""
        entry = self._entries.get(self._default)
        return (entry and entry.tokenizer) or self._estimate

    async def get(self, name: str) -> Tokenizer:
        """The estimate stands in for a tokenizer that can't be had."""
        name = name or self._default
        is_model = name.partition(":")[0] == MODEL
        if name == ESTIMATE or (is_model and self._inference is None):
            return self._estimate
        if not is_model and name not in (encodings := tiktoken.list_encoding_names()):
            raise InvalidArgument(
                "BAD_TOKENIZER",
                f"there is no tokenizer {name[:80]!r}; "
                f"use {MODEL}, {MODEL}:NAME, {ESTIMATE} or one of {', '.join(encodings)}",
            )
        entry = self._use(name)
        for seconds in (_CONFIRM_SECONDS, _WAIT_SECONDS):
            if not entry.task.done() and (left := entry.began + seconds - time.monotonic()) > 0:
                await asyncio.wait([entry.task], timeout=left)
            if entry.tokenizer:
                return entry.tokenizer
        return self._estimate

    def close(self) -> None:
        for entry in self._entries.values():
            entry.task.cancel()

    def _use(self, name: str) -> _Entry:
        entry = self._entries[name] = self._entries.pop(name, _Entry())
        if (now := time.monotonic()) >= entry.due:
            entry.began, entry.due = now, math.inf
            entry.task = asyncio.create_task(self._load(name, entry))
            self._evict()
        return entry

    def _evict(self) -> None:
        good = [n for n, e in self._entries.items() if e.tokenizer and e.tokenizer.name != ESTIMATE]
        others = [name for name in self._entries if name not in good]
        for name in {*good[:-_MOST_VOCABULARIES], *others[:-_MOST_OTHER_NAMES]} - {MODEL}:
            self._entries.pop(name).task.cancel()

    async def _load(self, name: str, entry: _Entry) -> None:
        try:
            if name.partition(":")[0] == MODEL:
                await self._fetch(name, entry)
                entry.due = time.monotonic() + _CONFIRM_SECONDS
            else:
                entry.tokenizer = await _load_encoding(name)
        except Exception:
            entry.tokenizer, entry.digest, entry.due = None, "", time.monotonic() + _RETRY_SECONDS
            log.warning(
                "tokenizer unavailable; estimating", extra={"tokenizer": name}, exc_info=True
            )

    async def _fetch(self, name: str, entry: _Entry) -> None:
        assert self._inference
        request = GetTokenizerRequest(model=name.partition(":")[2], known_digest=entry.digest)
        while True:
            try:
                reply = await self._inference.unary(
                    "GetTokenizer", request, GetTokenizerResponse, Call()
                )
                break
            except Unavailable:
                if entry.tokenizer:
                    return
                await asyncio.sleep(_POLL_SECONDS)
        if not entry.tokenizer or reply.digest != entry.digest:
            entry.tokenizer, entry.began = None, time.monotonic()
            entry.tokenizer = await asyncio.to_thread(_model_tokenizer, name, reply)
            entry.digest = reply.digest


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
