"""The three services, sending their traces to a collector that the test plays."""

import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from backstory.v1.memory_pb2_grpc import MemoryServiceStub
from backstory.v1.search_pb2 import SearchRequest
from tests.harness import Stack, eventually
from tests.inference.providers import providers

PARENT = "00f067aa0ba902b7"


@pytest.fixture(scope="module")
def traced():
    bodies = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    def spans(trace_id):
        """As pairs of a service's name and a span."""
        return [
            (attributes(sent.resource)["service.name"].removeprefix("backstory-"), span)
            for body in list(bodies)
            for sent in ExportTraceServiceRequest.FromString(body).resource_spans
            for span in sent.scope_spans[0].spans
            if span.trace_id.hex() == trace_id
        ]

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Collector) as collector,
        providers() as (upstream, _),
        pytest.MonkeyPatch.context() as patch,
    ):
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        patch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{collector.server_port}")
        patch.setenv("OTEL_BSP_SCHEDULE_DELAY", "50")
        flags = "--upstream", upstream, "--model", "claude"
        with Stack(*flags, model_context_tokens=8192) as stack:
            patch.undo()
            yield SimpleNamespace(stack=stack, spans=spans, bodies=bodies)
        collector.shutdown()


def attributes(holder):
    return {pair.key: pair.value.string_value or pair.value.int_value for pair in holder.attributes}


def new_trace(flags="01"):
    trace_id = uuid.uuid4().hex
    return trace_id, {"traceparent": f"00-{trace_id}-{PARENT}-{flags}"}


@pytest.mark.parametrize("stream", [False, True])
def test_a_chat_turn_is_one_trace_through_three_services(traced, user, stream):
    trace_id, headers = new_trace()
    said = [{"role": "user", "content": "My heron is called Quillon"}]
    body = {"user": user, "thread_id": "thread-marsh", "messages": said, "stream": stream}
    reply = traced.stack.http.post("/v1/chat/completions", json=body, headers=headers)
    assert reply.status_code == 200
    expected = {
        ("gateway", "POST /v1/chat/completions"),
        *(("memory", f"backstory.v1.TurnService.{rpc}") for rpc in ("BeginTurn", "FinishTurn")),
        *(("memory", stage) for stage in ("redact", "Postgres", "embed", "rank", "pack")),
        *(("inference", stage) for stage in ("first token", "decode")),
        ("inference", "backstory.v1.InferenceService.Generate"),
    }
    eventually(lambda: expected <= {(name, span.name) for name, span in traced.spans(trace_id)})

    spans = [span for _, span in traced.spans(trace_id)]
    (root,) = [span for span in spans if span.parent_span_id not in {s.span_id for s in spans}]
    assert root.parent_span_id.hex() == PARENT
    assert attributes(root)["backstory.run_id"] == reply.headers["x-request-id"]
    for private in ("heron", "Quillon", "marsh", user):
        assert private.encode() not in b"".join(traced.bodies)


def test_a_failure_gives_its_reason_and_not_its_message(traced, user):
    trace_id, headers = new_trace()
    asked = {"user_id": user, "thread_id": "t", "messages": [{"role": "kestrel"}]}
    path = "/backstory.v1.MemoryService/AppendMessages"
    assert "kestrel" in traced.stack.http.post(path, json=asked, headers=headers).text
    eventually(lambda: len([s for _, s in traced.spans(trace_id) if "Append" in s.name]) == 2)
    assert {attributes(span)["error.type"] for _, span in traced.spans(trace_id)} == {"BAD_ROLE"}
    assert b"kestrel" not in b"".join(traced.bodies)


def test_grpc_and_mcp_callers_decide_what_is_traced(traced, user):
    search = MemoryServiceStub(traced.stack.channel).Search
    (unsampled, off), (by_grpc, on), (by_mcp, headers) = new_trace("00"), new_trace(), new_trace()
    for metadata in (off, {"traceparent": "nonsense"}, on):
        search(SearchRequest(user_id=user, query="heron"), metadata=tuple(metadata.items()))
    call = {"name": "search_memory", "arguments": {"query": "heron"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    headers |= {"x-backstory-user": user, "accept": "application/json, text/event-stream"}
    traced.stack.http.post("/mcp", json=message, headers=headers).raise_for_status()
    for trace_id in (by_grpc, by_mcp):
        eventually(lambda t=trace_id: {s for s, _ in traced.spans(t)} == {"gateway", "memory"})
    assert not traced.spans(unsampled)


@pytest.mark.parametrize(
    ("variables", "warns"),
    [
        ({}, False),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_SDK_DISABLED": "true"}, False),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, True),
    ],
)
def test_tracing_that_is_off_loads_nothing(variables, warns):
    program = (
        "import sys; from backstory.serving.tracing import configure_tracing;"
        "configure_tracing('memory'); assert 'opentelemetry' not in sys.modules"
    )
    command = [sys.executable, "-c", program]
    ended = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    assert ("cannot trace" in ended.stderr) == warns
