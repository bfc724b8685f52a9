"""One completion from an upstream, asked for again in other forms while it is refused."""

import asyncio
import hashlib
import json
import logging
import re
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from backstory.errors import BackstoryError, InvalidArgument, ResourceExhausted, Unavailable
from backstory.v1.inference_pb2 import GenerateRequest, GenerateResponse
from backstory.v1.message_pb2 import Message, Usage
from backstory_inference import metrics
from backstory_inference.upstream.chunks import ChunkReader
from backstory_inference.upstream.client import Json, UpstreamClient
from backstory_inference.upstream.conversation import lighter_forms, without_earlier_parts
from backstory_inference.upstream.discovery import UpstreamModel
from backstory_inference.upstream.quirks import Quirk, adapted, find_quirk, quirks_of
from backstory_inference.upstream.wire import call_as_json_body, completion_body

log = logging.getLogger(__name__)

_ATTEMPTS = 3
# A longer `Retry-After` is passed on to the caller.
_LONGEST_WAIT_SECONDS = 2
# Where no usage is reported, spending is metered by this. Most text has more.
_BYTES_PER_TOKEN = 3
# Upstreams word an overflow in too many ways to read its size, so this share is asked to go.
_OVERFLOW_SHARE = 0.25


@dataclass
class Exchange:
    client: UpstreamClient
    model: UpstreamModel
    request: GenerateRequest
    tenant: str
    pace: metrics.Pace
    prompt_tokens: int

    async def events(self, *, call_as_json: bool = False) -> AsyncGenerator[GenerateResponse, None]:
        """Tries again only while nothing has been given to the caller."""
        quirks, lighter = quirks_of(self.request), lighter_forms(self.request.messages)
        taken = {quirk.name for quirk in quirks} & self.model.quirks
        messages: Sequence[Message] = self.request.messages
        attempts_left, has_begun = _ATTEMPTS, False
        while messages:
            body = self._body(messages)
            body = adapted(call_as_json_body(body) if call_as_json else body, quirks, taken)
            try:
                async with aclosing(self._ask(body)) as events:
                    async for event in events:
                        # Some filter a prompt by giving an empty answer.
                        is_filtered = not has_begun and event.finish.reason == "content_filter"
                        if is_filtered and (messages := next(lighter, ())):
                            break
                        if not has_begun:
                            self._remember([quirk for quirk in quirks if quirk.name in taken])
                        has_begun = True
                        yield event
                if has_begun:
                    return
            except InvalidArgument as refusal:
                if has_begun or refusal.reason == "CONTEXT_OVERFLOW":
                    raise self._explained(refusal) from None
                if quirk := find_quirk(refusal.message, body, quirks, taken):
                    taken.add(quirk.name)
                elif not (messages := next(lighter, ())):
                    raise self._explained(refusal) from None
            except (ResourceExhausted, Unavailable) as error:
                attempts_left, wait = attempts_left - 1, error.retry_after
                # vLLM answers 500 to a picture that it can't fetch, as after a link has expired.
                bare = without_earlier_parts(messages)
                if error.details.get("upstream_status") == "500" and bare != list(messages):
                    # The failure may be a passing one, so the same is tried again first.
                    messages, wait = bare if attempts_left == 1 else messages, wait or 0
                if has_begun or not attempts_left or wait is None or wait > _LONGEST_WAIT_SECONDS:
                    raise
                await asyncio.sleep(wait)

    def _body(self, messages: Sequence[Message]) -> Json:
        body = completion_body(self.request, messages, self.model.name, self.model.guard)
        if self.model.takes_cache_salt:
            # Or the speed and the usage of an answer would show what another user has written.
            owner = json.dumps([self.tenant, self.request.user_id])
            body["cache_salt"] = hashlib.sha256(owner.encode()).hexdigest()
        return body

    async def _ask(self, body: Json) -> AsyncGenerator[GenerateResponse, None]:
        reader, broken = ChunkReader(), self.client.refusals.broken
        async with aclosing(self.client.stream(body)) as chunks:
            async for chunk in chunks:
                try:
                    events = reader.read(chunk)
                except (AttributeError, LookupError, TypeError, ValueError):
                    raise broken("sent a chunk that isn't in OpenAI's form") from None
                if events:
                    self.pace.token(time.monotonic())
                for event in events:
                    yield event
        if not reader.reason:
            raise broken("ended its stream before the answer's end")
        if reader.has_failed:
            raise broken(f"gave up in mid-answer, with the finish reason {reader.reason[:100]!r}")
        for event in reader.finish(self._usage(body, reader)):
            yield event

    def _usage(self, body: Json, reader: ChunkReader) -> Usage:
        usage = reader.usage
        if not usage.prompt_tokens:
            # A picture's bytes say nothing about its tokens, so content in parts counts as we did.
            texts = [one for one in body["messages"] if not isinstance(one["content"], list)]
            sent = json.dumps([texts, body.get("tools")], ensure_ascii=False).encode()
            guess = 0 if self.model.prompts else len(sent) // _BYTES_PER_TOKEN
            usage.prompt_tokens = max(self.prompt_tokens, guess)
        usage.completion_tokens = usage.completion_tokens or -(-reader.size // _BYTES_PER_TOKEN)
        return usage

    def _remember(self, cures: list[Quirk]) -> None:
        """Later requests needn't meet the same refusals."""
        for quirk in cures:
            if quirk.lasts and quirk.name not in self.model.quirks:
                self.model.quirks.add(quirk.name)
                detail = f"after a refusal, {self.model.name} is sent {quirk.name}"
                log.info("request adapted", extra={"detail": detail})

    def _explained(self, refusal: InvalidArgument) -> BackstoryError:
        if refusal.reason == "CONTEXT_OVERFLOW":
            excess = int(self.prompt_tokens * _OVERFLOW_SHARE)
            return InvalidArgument(refusal.reason, refusal.message, excess_tokens=excess)
        # These are not dropped, since one may say where a user's text is allowed to go.
        for name in self.request.extra_body.fields:
            if re.search(rf"""['"`.]{re.escape(name)}\b|\b{re.escape(name)}:""", refusal.message):
                cause = refusal.message.rpartition(";")[0]
                return Unavailable(
                    "UPSTREAM_MISCONFIGURED", f"{cause}; correct {name} in the preset's extra_body"
                )
        return refusal
