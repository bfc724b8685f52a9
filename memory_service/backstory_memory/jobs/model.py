"""Asks the language model on behalf of background work."""

import time
from contextlib import aclosing
from dataclasses import dataclass
from typing import NamedTuple

from backstory.serving.call import Call, current_run_id, new_run_id
from backstory.serving.peer import Peer
from backstory.v1.inference_pb2 import GenerateRequest, GenerateResponse, Sampling
from backstory.v1.message_pb2 import Message
from backstory_memory.storage.owners import Owner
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
    # `JobSettings.job_model`.
    name: str

    async def ask(
        self,
        owner: Owner,
        instructions: str,
        text: str,
        *,
        max_tokens: int,
        timeout: float,
        json_schema: str = "",
    ) -> Answer:
        """Waits behind chat requests. `instructions` must hold nothing of the user's."""
        request = GenerateRequest(
            model=self.name,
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
        pieces, thoughts, cut_off = [], [], False
        events = self.inference.stream("Generate", request, GenerateResponse, call)
        async with aclosing(events):
            async for event in events:
                pieces.append(event.text)
                thoughts.append(event.reasoning)
                cut_off = event.finish.reason == "length"
        return Answer("".join(pieces), cut_off, "".join(thoughts))
