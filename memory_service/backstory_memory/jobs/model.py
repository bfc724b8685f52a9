"""Asks the language model on behalf of background work."""

import asyncio
import time
from contextlib import aclosing
from dataclasses import dataclass
from typing import NamedTuple

from backstory.serving.call import Call, current_run_id, new_run_id
from backstory.serving.peer import Peer
from backstory.v1.inference_pb2 import GenerateRequest, GenerateResponse, Sampling
from backstory.v1.message_pb2 import Message
from backstory_memory.jobs import metrics
from backstory_memory.jobs.runner import JobSettings
from backstory_memory.models.tokens.estimate import estimate_tokens
from backstory_memory.storage.database import Database
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.usage import add_spending, spent_today
from backstory_memory.text.sealing import without_sealed

# For a second try, after a model has spent the answer's tokens on reasoning.
REASONING_TOKENS = 2500


class Answer(NamedTuple):
    text: str
    cut_off: bool
    reasoning: str

    @property
    def was_still_reasoning(self) -> bool:
        """Some providers keep the reasoning to themselves, and then nothing arrives at all."""
        return self.cut_off and bool(self.reasoning or not self.text.strip())


@dataclass(frozen=True, slots=True)
class JobModel:
    inference: Peer
    database: Database
    settings: JobSettings

    async def has_allowance(self, owner: Owner) -> bool:
        """The last call of a day can pass the cap, so that no batch is too large to be sent."""
        if await spent_today(self.database, owner.tenant) < self.settings.job_tokens_per_day:
            return True
        metrics.CAP_REACHED.inc()
        return False

    async def ask(
        self,
        owner: Owner,
        kind: str,
        instructions: str,
        text: str,
        *,
        max_tokens: int,
        timeout: float,
        json_schema: str = "",
    ) -> Answer:
        """Waits behind chat requests. `instructions` must hold nothing of the user's."""
        request = GenerateRequest(
            model=self.settings.job_model,
            messages=[
                Message(role="system", content=instructions),
                Message(role="user", content=without_sealed(text)),
            ],
            sampling=Sampling(max_tokens=max_tokens),
            json_schema=json_schema,
            background=True,
            user_id=owner.user_id,
            shared_prompt=instructions,
        )
        call = Call(owner.tenant, current_run_id.get() or new_run_id(), time.monotonic() + timeout)
        pieces, thoughts, finish = [], [], GenerateResponse.Finish()
        events = self.inference.stream("Generate", request, GenerateResponse, call)
        try:
            async with aclosing(events):
                async for event in events:
                    pieces.append(event.text)
                    thoughts.append(event.reasoning)
                    finish = event.finish
        finally:
            # An answer that broke off reports nothing, and has been paid for all the same.
            tokens = finish.usage.prompt_tokens + finish.usage.completion_tokens
            if pieces and not tokens:
                tokens = estimate_tokens("".join([instructions, text, *pieces, *thoughts]))
            metrics.TOKENS.labels(kind).inc(tokens)
            await asyncio.shield(add_spending(self.database, owner.tenant, kind, tokens))
        return Answer("".join(pieces), finish.reason == "length", "".join(thoughts))
