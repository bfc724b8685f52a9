"""An inference service for what the small model can't do on cue: stall, fail, or pick a tool."""

import json
import threading
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health, health_pb2_grpc

from backstory.errors import BackstoryError, to_trailers
from backstory.serving.call import TENANT_KEY
from backstory.v1 import inference_pb2_grpc
from backstory.v1.inference_pb2 import GenerateRequest, GenerateResponse, GetModelResponse
from backstory.v1.message_pb2 import ToolCall, Usage

CONTEXT_TOKENS = 4096


class Stall(threading.Event):
    """Holds an answer until it is set. `abandoned` is set if the gateway hangs up first."""

    def __init__(self) -> None:
        super().__init__()
        self.reached, self.abandoned = threading.Event(), threading.Event()


def call_of(name: str, **arguments: object) -> ToolCall:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return ToolCall(id=uuid.uuid4().hex[:9], type="function", function=function)


class ScriptedModel(inference_pb2_grpc.InferenceServiceServicer):
    def __init__(self) -> None:
        self.requests: dict[str, list[GenerateRequest]] = defaultdict(list)
        self.tenants: dict[str, str] = {}
        self._answers: dict[str, list[tuple]] = defaultdict(list)
        self._server = grpc.server(ThreadPoolExecutor(32), options=[("grpc.so_reuseport", 0)])
        inference_pb2_grpc.add_InferenceServiceServicer_to_server(self, self._server)
        health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), self._server)
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def stop(self) -> None:
        self._server.stop(None).wait()

    def will(
        self, user: str, *events: str | GenerateResponse | ToolCall | Stall | BackstoryError
    ) -> None:
        """Queues one answer for this user. With none queued, the answer is "Noted."."""
        self._answers[user].append(events)

    def prompt(self, user: str) -> list[tuple[str, str]]:
        return [(message.role, message.content) for message in self.requests[user][-1].messages]

    def GetModel(self, request, context):
        device = "upstream" if request.model else "cpu"
        tokens = CONTEXT_TOKENS * (3 if request.model == "roomy" else 1)
        if request.model in ("handy", "clumsy"):
            return GetModelResponse(name=request.model, context_tokens=tokens, calls_tools=True)
        return GetModelResponse(name="scripted", context_tokens=tokens, device=device)

    def Generate(self, request, context):
        user, reason = request.user_id, "stop"
        self.requests[user].append(request)
        self.tenants[user] = dict(context.invocation_metadata())[TENANT_KEY].decode()
        for event in self._answers[user].pop(0) if self._answers[user] else ("Noted.",):
            if isinstance(event, Stall):
                event.reached.set()
                while not event.wait(0.01):
                    if not context.is_active():
                        event.abandoned.set()
                        return
            elif isinstance(event, BackstoryError):
                context.set_trailing_metadata(to_trailers(event))
                context.abort(event.code, event.message)
            elif isinstance(event, GenerateResponse) and event.HasField("finish"):
                reason = event.finish.reason
            elif isinstance(event, GenerateResponse):
                yield event
            elif isinstance(event, ToolCall):
                reason = "tool_calls"
                yield GenerateResponse(tool_call=event)
            else:
                yield GenerateResponse(text=event)
        usage = Usage(prompt_tokens=10, completion_tokens=2)
        yield GenerateResponse(finish={"reason": reason, "usage": usage})
