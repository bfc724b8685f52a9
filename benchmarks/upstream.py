"""An OpenAI-compatible server that answers at once, so that a chat turn's time is Backstory's."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness import MODEL

_MODELS = json.dumps({"data": [{"id": MODEL, "max_model_len": 32_768}]})
_CHOICES = ({"delta": {"content": "Noted."}}, {"delta": {}, "finish_reason": "stop"})
_EVENTS = (*(json.dumps({"choices": [choice]}) for choice in _CHOICES), "[DONE]")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self._reply(200, _MODELS)

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        if self.path.endswith("/chat/completions"):
            self._reply(200, "".join(f"data: {event}\n\n" for event in _EVENTS))
        else:
            self._reply(404, "")

    def _reply(self, status: int, body: str) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        """Keeps requests out of the benchmark's output."""


@contextmanager
def mock_upstream() -> Iterator[str]:
    """Yields its URL. It bears the small model's name, so that model's tokenizer counts."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
