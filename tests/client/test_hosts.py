"""Each plugin in its real host, installed by the manual's commands, with a scripted model.

A host has a home folder of its own, no tools, channels or update checks, and only loopback.
"""

import json
import os
import re
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from backstory.local import conda
from backstory.paths import cache_dir
from tests.client.npm import packed, succeeds
from tests.harness import ROOT

pytestmark = [pytest.mark.long, pytest.mark.timeout(1200)]

HOSTS = cache_dir() / "hosts"
WORD = "The gate's code word is heron."
QUESTION = "What is the gate's code word?"
ONLY_LOOPBACK_PY = """
import sys

def check(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        raise OSError("only loopback")
    if event == "socket.connect" and arguments[1][0] != "127.0.0.1":
        raise OSError("only loopback")

sys.addaudithook(check)
"""
ONLY_LOOPBACK_JS = """
const { Socket } = require("node:net");
const connect = Socket.prototype.connect;
Socket.prototype.connect = function (...given) {
  if (given.flat()[0].host !== "127.0.0.1") throw new Error("only loopback");
  return connect.apply(this, given);
};
"""


class Model(BaseHTTPRequestHandler):
    """Searches memory when it is told to, and otherwise says "Noted."."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        messages = body.get("messages", [])
        self.server.prompts.append(messages)
        delta, reason = {"role": "assistant", "content": "Noted."}, "stop"
        if "Look it up" in str(messages) and all(one["role"] != "tool" for one in messages):
            function = {"name": "backstory_search_memory", "arguments": '{"query": "code word"}'}
            call = {"index": 0, "id": "c1", "type": "function", "function": function}
            delta, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
        part = "delta" if body.get("stream") else "message"
        reply = json.dumps({"choices": [{"index": 0, part: delta, "finish_reason": reason}]})
        self.send_response(200)
        kind = "text/event-stream" if body.get("stream") else "application/json"
        self.send_header("Content-Type", kind)
        self.end_headers()
        text = f"data: {reply}\n\ndata: [DONE]\n\n" if body.get("stream") else reply
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def model():
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        server.prompts, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def manuals_commands(section):
    page = (ROOT / "docs/personal-agents.md").read_text().split(f"## {section}\n")[1]
    return re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines()


def openclaw(home, model):
    node, folder = conda.install(HOSTS / "node", ["nodejs 24.*"]), HOSTS / "openclaw"
    path = f"{folder / 'node_modules/.bin'}:{node}:/usr/bin:/bin"
    if not (folder / "node_modules/.bin/openclaw").exists():
        folder.mkdir(exist_ok=True)
        install = "npm", "install", "--prefix=.", "--ignore-scripts", "openclaw@2026.9.6"
        succeeds(folder, *install, env=os.environ | {"PATH": path})
    (home / "loopback.cjs").write_text(ONLY_LOOPBACK_JS)
    variables = {"HOME": str(home), "TMPDIR": str(home), "PATH": path}
    variables["NODE_OPTIONS"] = f"--require {home / 'loopback.cjs'}"
    provider = {"baseUrl": model.url, "apiKey": "unused", "api": "openai-completions"}
    provider["models"] = [{"id": "model", "name": "model", "contextWindow": 128_000}]
    settings = {
        "update": {"checkOnStart": False},
        "models": {"catalogRefresh": {"enabled": False}, "providers": {"scripted": provider}},
        "agents": {"defaults": {"model": "scripted/model", "skipBootstrap": True}},
        "memory": {"search": {"enabled": False}},
        "plugins": {"allow": ["backstory"], "slots": {"memory": "none"}},
        "tools": {"allow": ["backstory_search_memory"], "toolSearch": False},
    }
    (home / ".openclaw").mkdir()
    (home / ".openclaw/openclaw.json").write_text(json.dumps(settings))
    packed(home)
    for command in manuals_commands("OpenClaw"):
        succeeds(home, "sh", "-c", command, env=variables)
    return variables, 'openclaw agent --local --session-id "s$$" --message "$0"'


def hermes(home, model):
    folder = HOSTS / "hermes"
    if not (folder / "bin/hermes").exists():
        succeeds(home, sys.executable, "-m", "venv", folder)
        succeeds(home, folder / "bin/pip", "install", "hermes-agent==0.19.0")
    (home / "sitecustomize.py").write_text(ONLY_LOOPBACK_PY)
    path = {"PATH": f"{folder / 'bin'}:/usr/bin:/bin"}
    variables = {"HOME": str(home), "PYTHONPATH": str(home), **path}
    provider = {"provider": "custom", "base_url": model.url, "api_key": "unused"}
    settings = {
        "model": {**provider, "default": "model", "context_length": 128_000},
        "model_catalog": {"enabled": False},
        "curator": {"enabled": False},
        "agent": {"environment_probe": False},
        "auxiliary": {"title_generation": {"enabled": False}},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "memory": {"memory_enabled": False, "user_profile_enabled": False},
    }
    (home / ".hermes").mkdir()
    (home / ".hermes/config.yaml").write_text(json.dumps(settings))
    # No setting turns its update check off, but a recent result does.
    checked = {"ts": time.time(), "behind": 0, "ver": "0.19.0"}
    (home / ".hermes/.update_check").write_text(json.dumps(checked))
    install, *commands = manuals_commands("Hermes")
    succeeds(ROOT, "sh", "-c", install, env=os.environ | path)
    for command in commands:
        succeeds(home, "sh", "-c", command, env=variables)
    return variables, 'hermes chat --toolsets memory --query "$0"'


@pytest.mark.parametrize(("host", "owner"), [(openclaw, "main"), (hermes, "default")])
def test_one_session_stores_and_the_next_recalls(host, owner, model, stack, client, tmp_path):
    variables, command = host(tmp_path, model)

    def session(text, url=stack.http_url):
        model.prompts.clear()
        env = variables | {"BACKSTORY_URL": url}
        printed = succeeds(tmp_path, "sh", "-c", f"{command} 2>&1", text, env=env)
        assert "Noted." in printed
        return printed

    user, agent = f"{host.__name__}:{owner}:main", host.__name__
    session(WORD)
    session(f"{QUESTION} Look it up.")
    assert "heron" in str(model.prompts[0])
    assert "heron" in str([one for one in model.prompts[-1] if one["role"] == "tool"])
    said = [
        [one.content for one in client.messages(user, thread.thread_id, agent=agent)]
        for thread in client.threads(user, agent=agent)
    ]
    assert said[1:] == [[WORD, "Noted."]]
    assert said[0][0] == f"{QUESTION} Look it up." and "heron" not in str(said[0])

    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        printed = session(QUESTION, f"http://127.0.0.1:{refusing.getsockname()[1]}")
    assert "without memory" in printed and "not working" in str(model.prompts)
