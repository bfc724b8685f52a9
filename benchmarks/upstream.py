"""An OpenAI-compatible server that answers at once, so that a chat turn's time is Backstory's."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.client import Json
from tests.harness import MODEL

_MODELS = json.dumps({"data": [{"id": MODEL, "max_model_len": 32_768}]})


class _Handler(BaseHTTPRequestHandler):
    answer: Callable[[Json], str]

    def do_GET(self) -> None:
        self._reply(200, _MODELS)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path.endswith("/chat/completions"):
            text = type(self).answer(json.loads(body))
            choices = ({"delta": {"content": text}}, {"delta": {}, "finish_reason": "stop"})
            events = (*(json.dumps({"choices": [choice]}) for choice in choices), "[DONE]")
            self._reply(200, "".join(f"data: {event}\n\n" for event in events))
        else:
            self._reply(404, "")

    def _reply(self, status: int, body: str) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        """Keeps requests out of the benchmark's output."""


@contextmanager
def mock_upstream(answer: Callable[[Json], str] = lambda _: "Noted.") -> Iterator[str]:
    """Yields its URL. It bears the small model's name, so that model's tokenizer counts."""
    handler = type("Handler", (_Handler,), {"answer": answer})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
