"""An OpenAI-compatible server that answers at once, so that a chat turn's time is Backstory's."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.client import Json
from tests.harness import MODEL

_MODELS = json.dumps({"data": [{"id": MODEL, "max_model_len": 32_768}]})

# From a request to its answer, whole or in pieces. A ConnectionError breaks the answer off.
Answer = Callable[[Json], str | Iterable[str]]


class _Handler(BaseHTTPRequestHandler):
    answer: Answer

    def do_GET(self) -> None:
        self._reply(200, _MODELS)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path.endswith("/chat/completions"):
            with suppress(ConnectionError):
                self._stream(type(self).answer(json.loads(body)))
        else:
            self._reply(404, "")

    def _stream(self, answer: str | Iterable[str]) -> None:
        self._reply(200, "")
        for piece in [answer] if isinstance(answer, str) else answer:
            self.wfile.write(_event(delta={"content": piece}))
        self.wfile.write(_event(delta={}, finish_reason="stop") + b"data: [DONE]\n\n")

    def _reply(self, status: int, body: str) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        """Keeps requests out of the benchmark's output."""


def _event(**choice: object) -> bytes:
    return f"data: {json.dumps({'choices': [choice]})}\n\n".encode()


@contextmanager
def mock_upstream(answer: Answer = lambda _: "Noted.") -> Iterator[str]:
    """Yields its URL. It bears the small model's name, so that model's tokenizer counts."""
    handler = type("Handler", (_Handler,), {"answer": answer})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
