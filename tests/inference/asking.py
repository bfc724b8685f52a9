"""How the tests speak to an inference service."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import grpc
import pytest
from google.protobuf.json_format import ParseDict

from backstory.errors import BackstoryError
from backstory.v1.inference_pb2 import GenerateRequest
from backstory.v1.inference_pb2_grpc import InferenceServiceStub
from tests.harness import Service, eventually

FRANCE = "What's the capital of France?"
# The model goes on with this until it is stopped.
ENDLESS = "Continue: " + "la " * 12
WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "The weather in a city.",
        "parameters": {
            "type": "object",
            "properties": {"city": {"enum": ["Paris", "Oslo"]}},
            "required": ["city"],
        },
    },
}


@dataclass
class Answer:
    text: str
    reasoning: str
    calls: list[dict]
    reason: str
    usage: dict[str, int]


def said(*texts: str, system: str = "Be brief.") -> list[dict]:
    roles = ("user", "assistant")
    turns = [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]
    return [{"role": "system", "content": system}, *turns]


def request(prompt: str | list[dict], **options) -> dict:
    """Greedy and short, unless told otherwise. `options` are fields of the request or sampling."""
    sampling = {"temperature": 0, "max_tokens": 8}
    for name in options.keys() & GenerateRequest().sampling.DESCRIPTOR.fields_by_name.keys():
        sampling[name] = options.pop(name)
    messages = said(prompt) if isinstance(prompt, str) else prompt
    return {"messages": messages, "sampling": sampling, **options}


def ask(service: Service, prompt: str | list[dict], **options) -> Answer:
    *events, last = service.call("Generate", **request(prompt, **options))
    return Answer(
        text="".join(event.get("text", "") for event in events),
        reasoning="".join(event.get("reasoning", "") for event in events),
        calls=[event["tool_call"] for event in events if "tool_call" in event],
        **last["finish"],
    )


def refusal(service: Service, prompt: str | list[dict], **options) -> BackstoryError:
    with pytest.raises(BackstoryError) as raised:
        ask(service, prompt, **options)
    return raised.value


@contextmanager
def stream(
    service: Service, prompt: str | list[dict], timeout: float = 180, **options
) -> Iterator[grpc.Call]:
    """A running call, which is cancelled on the way out."""
    sent = ParseDict(request(prompt, **options), GenerateRequest())
    call = InferenceServiceStub(service.channel).Generate(sent, timeout=timeout)
    try:
        yield call
    finally:
        call.cancel()


def metric(service: Service, name: str, **labels: str) -> float:
    return service.metric(f"backstory_inference_{name}", **labels)


def wait_until_idle(service: Service) -> None:
    gauges = ("running_requests", "waiting_requests", "kv_tokens")
    eventually(lambda: not any(metric(service, gauge) for gauge in gauges))
