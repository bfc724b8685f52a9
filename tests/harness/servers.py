"""One service, or all of `backstory up`, as a context manager."""

import json
import os
import shutil
import signal
import ssl
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Literal, Self

import grpc
import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from backstory.local.postgres import EmbeddedPostgres
from backstory.local.process import Child, reserve_port
from backstory.serving.call import MAX_GRPC_BYTES, PEER_TOKEN_KEY, TENANT_KEY
from tests.harness import calls
from tests.harness.shared import shared_postgres
from tests.harness.waiting import eventually

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BACKSTORY = str(Path(sys.executable).with_name("backstory"))
SERVER_KEY = "the key of every database that the tests share"
# A first start downloads and converts models.
_START_SECONDS = 280


def environment(**settings: object) -> dict[str, str]:
    """This process's variables, less its Backstory settings, plus `settings`."""
    variables = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("BACKSTORY_") or name == "BACKSTORY_CACHE_DIR"
    }
    for name, value in settings.items():
        if value is not None:
            is_json = isinstance(value, bool | list | dict)
            variables[f"BACKSTORY_{name.upper()}"] = json.dumps(value) if is_json else str(value)
    return variables


class Server:
    """A process with a gRPC and an HTTP port. A failed start raises AssertionError with its log."""

    _ready_route = "/readyz"
    _serves_json = True

    def __init__(self, command: list[str], settings: dict[str, Any]) -> None:
        self._held = ExitStack()
        self.folder = Path(tempfile.mkdtemp(prefix="backstory-test-"))
        self._held.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self.command = command
        self.settings = {
            "grpc_port": reserve_port(self._held),
            "http_port": reserve_port(self._held),
            **settings,
        }
        # A certificate names a host, and not an address.
        host = "localhost" if settings.get("tls_ca") else "127.0.0.1"
        self.address = f"{host}:{self.settings['grpc_port']}"
        scheme = "https" if self._serves_json and settings.get("tls_cert") else "http"
        self.http_url = f"{scheme}://{host}:{self.settings['http_port']}"
        self.http = self._held.enter_context(
            httpx.Client(
                base_url=self.http_url,
                timeout=calls.TIMEOUT_SECONDS,
                verify=ssl.create_default_context(cafile=self._authority())
                if scheme == "https"
                else False,
                trust_env=False,
                # A kept connection can be closed by the server just as it is reused.
                limits=httpx.Limits(max_connections=None, keepalive_expiry=1),
            )
        )
        self._child: Child | None = None
        self._channel: grpc.Channel | None = None

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._held.close()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.running

    def start(self, wait: bool = True) -> None:
        with (self.folder / "log").open("ab") as log:
            self._child = Child(
                self.command, env=environment(**self.settings), stdout=log, stderr=log
            )
        deadline = time.monotonic() + _START_SECONDS
        while wait and not self.is_ready():
            if not self.running or time.monotonic() > deadline:
                outcome = "never got ready" if self.running else f"exited with {self.stop()}"
                raise AssertionError(f"{' '.join(self.command[1:])} {outcome}:\n{self.logs()}")
            time.sleep(0.05)

    def is_ready(self) -> bool:
        with suppress(httpx.TransportError):
            return self.http.get(self._ready_route, timeout=10).status_code == 200
        return False

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Stops it as an operator would, and returns its exit status."""
        status = self._child.stop(how, timeout=90)
        if self._channel:
            self._channel.close()
            self._channel = None
        return status

    def kill(self) -> None:
        """`kill -9` of the process and of all that it started."""
        if self._child is None:
            return
        started = []
        if self.running:
            with suppress(psutil.NoSuchProcess):
                started = psutil.Process(self.pid).children(recursive=True)
        self.stop(signal.SIGKILL)
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        eventually(lambda: not any(map(is_alive, started)), interval=0.01)

    def restart(self, **settings: object) -> None:
        """Stops it if it runs, and starts it on the same ports and data, with any new settings."""
        self.stop()
        self.settings |= settings
        self.start()

    def logs(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def metric(self, name: str, /, **labels: str) -> float:
        """The sum of the samples that have this name and these labels: 0 if there is none."""
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def call(
        self,
        method: str,
        requests: Iterable[dict] = (),
        /,
        *,
        tenant: str | None = None,
        api_key: str | None = None,
        **fields: Any,
    ) -> Any:
        """An RPC, in protobuf's JSON mapping. It raises the errors of `backstory.errors`.

        `tenant` is for an inner service, and `api_key` for the gateway. Streams go by gRPC: a
        streamed request takes `requests`, and a streamed response comes back as a list.
        """
        rpc = calls.METHODS[method]
        headers = {"authorization": f"Bearer {api_key}"} if api_key else {}
        if self._serves_json and not (rpc.client_streaming or rpc.server_streaming):
            return calls.call_json(self.http, rpc, fields, headers)
        metadata: list = [*headers.items()]
        for key, value in ((TENANT_KEY, tenant), (PEER_TOKEN_KEY, self.settings.get("peer_token"))):
            if value:
                metadata.append((key, value.encode()))
        sent = requests if rpc.client_streaming else [fields]
        return calls.call_grpc(self.channel, rpc, sent, metadata)

    @property
    def channel(self) -> grpc.Channel:
        if self._channel is None:
            options = [
                ("grpc.max_receive_message_length", MAX_GRPC_BYTES),
                ("grpc.enable_http_proxy", 0),
                # A shared connection would bring its reconnection delay across a restart.
                ("grpc.use_local_subchannel_pool", 1),
            ]
            if self.settings.get("tls_cert"):
                credentials = grpc.ssl_channel_credentials(self._authority().read_bytes())
                self._channel = grpc.secure_channel(self.address, credentials, options)
            else:
                self._channel = grpc.insecure_channel(self.address, options)
        return self._channel

    def _authority(self) -> Path:
        return Path(self.settings.get("tls_ca") or self.settings["tls_cert"])


class Service(Server):
    """One service. `index_cache_mb=0` sets BACKSTORY_INDEX_CACHE_MB, and None leaves one unset.

    Unless told otherwise, the memory service gets a new database and inference the small model.
    """

    def __init__(self, name: Literal["memory", "inference", "gateway"], **settings: Any) -> None:
        if name == "memory" and "database_url" not in settings:
            settings["database_url"] = shared_postgres().new_database()
        if name == "memory":
            settings.setdefault("server_key", SERVER_KEY)
        if name == "inference" and "upstream_url" not in settings:
            settings.setdefault("model", MODEL)
        self._serves_json = name == "gateway"
        super().__init__([sys.executable, "-m", f"backstory_{name}"], settings)

    @property
    def database_url(self) -> str:
        return self.settings["database_url"]


class Stack(Server):
    """`backstory up` with these flags: by default on a new data folder, with the small model."""

    _ready_route = "/health"

    def __init__(self, *flags: object, **settings: Any) -> None:
        given = [str(flag) for flag in flags]
        # One memory process starts sooner. `workers=None` gives the server's own default.
        super().__init__([BACKSTORY, "up", *given], {"workers": 1} | settings)

        def flag(name: str, default: object) -> str:
            if name not in given:
                self.command += [name, str(default)]
            return self.command[self.command.index(name) + 1]

        if "--no-model" not in given:
            flag("--model", settings.get("model", MODEL))
        self.data_dir = Path(flag("--data-dir", self.folder / "data"))
        embedded = EmbeddedPostgres(self.data_dir)
        if not embedded.socket_dir.exists():
            self._held.callback(shutil.rmtree, embedded.socket_dir, ignore_errors=True)
        self.database_url = settings.get("database_url") or embedded.url()
        if "--database-url" in given:
            self.database_url = flag("--database-url", None)
        if self.database_url != embedded.url():
            self.settings.setdefault("server_key", SERVER_KEY)

    def service_pid(self, name: Literal["memory", "inference", "gateway", "postgres"]) -> int:
        """The process id of one part, or 0 while it isn't running."""
        return next(iter(self.service_pids(name)), 0)

    def service_pids(self, name: str) -> list[int]:
        found = []
        for process in psutil.Process(self.pid).children():
            with suppress(psutil.NoSuchProcess):
                if f"backstory_{name}" in process.cmdline() or process.name() == name:
                    found.append(process.pid)
        return found


def is_alive(process: psutil.Process) -> bool:
    try:
        # A killed process shows as a zombie while its other threads still hold its sockets.
        is_zombie = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return process.is_running() and not is_zombie
    except psutil.NoSuchProcess:
        return False
