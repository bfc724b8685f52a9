"""Finds a tokenizer by name: the served model's, a repository's, tiktoken's, or the estimate."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass, field

import tiktoken
import tokenizers

from backstory.errors import InvalidArgument, Unavailable
from backstory.serving.call import Call
from backstory.serving.peer import Peer
from backstory.v1.inference_pb2 import GetTokenizerRequest, GetTokenizerResponse, TemplateOverhead
from backstory_memory.models.tokens.estimate import estimate_tokens
from backstory_memory.models.tokens.tokenizer import Tokenizer
from backstory_memory.models.transformer import find_file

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
    def __init__(self, inference: Peer | None, default: str, repositories: Collection[str]) -> None:
        self._inference = inference
        self._default = default
        # Only the operator decides what is downloaded.
        self._repositories = {name for name in (default, *repositories) if _is_repository(name)}
        self._estimate = Tokenizer(ESTIMATE, estimate_tokens, _TYPICAL_OVERHEAD)
        # The most recently used comes last.
        self._entries: dict[str, _Entry] = {}
        if self._needs_loading(default):
            self._use(default)

    def at_hand(self) -> Tokenizer:
        """The default if it has been loaded, else the estimate."""
        entry = self._entries.get(self._default)
        return (entry and entry.tokenizer) or self._estimate

    async def get(self, name: str) -> Tokenizer:
        """The estimate stands in for a tokenizer that can't be had."""
        name = name or self._default
        if not self._needs_loading(name):
            return self._estimate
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

    def _needs_loading(self, name: str) -> bool:
        """False where the estimate counts. Refuses a name that isn't known."""
        if name == ESTIMATE or _is_model(name):
            return name != ESTIMATE and self._inference is not None
        if name in self._repositories or name in tiktoken.list_encoding_names():
            return True
        known = [*sorted(self._repositories), *tiktoken.list_encoding_names()]
        raise InvalidArgument(
            "BAD_TOKENIZER",
            f"there is no tokenizer {name[:80]!r}; use {MODEL}, {MODEL}:NAME, {ESTIMATE} or one of "
            f"{', '.join(known)}, or add a repository to BACKSTORY_ALLOWED_TOKENIZERS",
        )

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
        for name in {*good[:-_MOST_VOCABULARIES], *others[:-_MOST_OTHER_NAMES]} - {self._default}:
            self._entries.pop(name).task.cancel()

    async def _load(self, name: str, entry: _Entry) -> None:
        try:
            if _is_model(name):
                await self._fetch(name, entry)
                entry.due = time.monotonic() + _CONFIRM_SECONDS
            else:
                load = _load_repository if name in self._repositories else _load_encoding
                entry.tokenizer = await _downloading(load, name)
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


def _is_model(name: str) -> bool:
    return name.partition(":")[0] == MODEL


def _is_repository(name: str) -> bool:
    return "/" in name and not _is_model(name)


def _model_tokenizer(name: str, reply: GetTokenizerResponse) -> Tokenizer:
    overhead = TemplateOverhead()
    overhead.CopyFrom(reply.overhead if reply.overhead.ByteSize() else _TYPICAL_OVERHEAD)
    if not reply.tokenizer_json:
        return Tokenizer(ESTIMATE, estimate_tokens, overhead)
    return _from_json(name, reply.tokenizer_json, overhead)


def _from_json(name: str, tokenizer_json: str, overhead: TemplateOverhead) -> Tokenizer:
    compiled = tokenizers.Tokenizer.from_str(tokenizer_json).compile()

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


async def _downloading(load: Callable[[str], Tokenizer], name: str) -> Tokenizer:
    # A download may have no timeout, so it gets a thread that can't hold up the exit.
    loading: Future[Tokenizer] = Future()

    def download() -> None:
        loading.set_running_or_notify_cancel()
        try:
            loading.set_result(load(name))
        except Exception as failure:
            loading.set_exception(failure)

    threading.Thread(target=download, name="tokenizer", daemon=True).start()
    return await asyncio.wrap_future(loading)


def _load_repository(name: str) -> Tokenizer:
    return _from_json(name, find_file(name, "tokenizer.json").read_text("utf-8"), _TYPICAL_OVERHEAD)


def _load_encoding(name: str) -> Tokenizer:
    encoding = tiktoken.get_encoding(name)

    def count(text: str) -> int:
        pieces = (text[at : at + _TIKTOKEN_PIECE] for at in range(0, len(text), _TIKTOKEN_PIECE))
        return sum(len(encoding.encode(piece, disallowed_special=())) for piece in pieces)

    return Tokenizer(name, count, _TYPICAL_OVERHEAD)
