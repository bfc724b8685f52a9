"""Starts the parts of Backstory, wires them together, and keeps them running."""

import errno
import http.client
import logging
import os
import secrets
import signal
import socket
import ssl
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NoReturn

from pydantic import Field, SecretStr

from backstory.errors import BackstoryError, FailedPrecondition, InvalidArgument
from backstory.local.data_folder import DataFolder
from backstory.local.machine import default_workers
from backstory.local.output import say
from backstory.local.postgres import EmbeddedPostgres
from backstory.local.process import reserve_port
from backstory.local.service import ServiceProcess, answers_ok
from backstory.serving.settings import PREFIX, ServerSettings

_POLL_SECONDS = 0.1
_REMINDER_SECONDS = 20
_LONGEST_RESTART_DELAY_SECONDS = 30

Part = ServiceProcess | EmbeddedPostgres


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "backstory"


class LocalSettings(ServerSettings):
    """What `backstory up` reads itself. The address, ports and certificate are the gateway's."""

    data_dir: Path = Field(
        default_factory=_default_data_dir,
        description="Where `backstory up` keeps its embedded Postgres and the server's key.",
    )
    database_url: SecretStr | None = Field(
        None, description="A Postgres to use in place of the embedded one."
    )
    workers: int = Field(
        default_factory=default_workers,
        ge=1,
        le=64,
        description="Memory processes, each with its own cache and connections. By default one "
        "for each core and 4 GB of memory, up to 4.",
    )


def run_stack(settings: LocalSettings, with_model: bool) -> None:
    """Runs until SIGINT or SIGTERM. Raises if a part fails to start."""
    logging.basicConfig(format="%(message)s", stream=sys.stdout)
    logging.getLogger("backstory").setLevel(logging.INFO)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    folder = DataFolder(settings.data_dir)
    # A second Ctrl-C cuts the orderly stop short; the parts then end with this process.
    with suppress(KeyboardInterrupt):
        while True:
            if settings.database_url is None and folder.is_borrowed():
                say("Waiting for a backup or a restore to end")
                while folder.is_borrowed():
                    time.sleep(_POLL_SECONDS)
            with ExitStack() as held:
                stack = _Stack(settings, folder, with_model, held)
                held.callback(stack.stop)
                try:
                    stack.start()
                    stack.supervise()
                except KeyboardInterrupt:
                    say("Stopping")
                    return


def _interrupt(*_: object) -> NoReturn:
    raise KeyboardInterrupt


class _Stack:
    def __init__(
        self, settings: LocalSettings, folder: DataFolder, with_model: bool, held: ExitStack
    ) -> None:
        self._settings = settings
        self._folder = folder
        self._postgres = None
        if settings.database_url is None:
            folder.lock(held)
            # Postgres's default of 100 connections is enough for four workers.
            room = {"max_connections": str(25 * max(settings.workers, 4))}
            self._postgres = EmbeddedPostgres(folder.path, room)

        self._workers = ["memory", *(f"memory {n}" for n in range(2, settings.workers + 1))]
        inner = [*self._workers, "inference"] if with_model else self._workers
        # While the gateway's ports are held, no inner service can be given one of them.
        with _listening_on_ports(settings):
            grpc_ports = {name: reserve_port(held) for name in inner}
            self._http_ports = {name: reserve_port(held) for name in inner}
        workers = ",".join(f"127.0.0.1:{grpc_ports[name]}" for name in self._workers)
        shared = {
            "peer_token": secrets.token_urlsafe(32),
            "memory_address": f"ipv4:{workers}",
            "inference_address": f"127.0.0.1:{grpc_ports['inference']}" if with_model else "",
            "tls_ca": "",  # the inner hops never leave this machine
        }
        if self._postgres:
            shared["database_url"] = self._postgres.url()
        if not os.environ.get(f"{PREFIX}SERVER_KEY"):
            shared["server_key"] = folder.ensure_key()
        metrics = ",".join(f"http://127.0.0.1:{p}/metrics" for p in self._http_ports.values())
        self._services = {"gateway": self._service("gateway", shared | {"metrics_urls": metrics})}
        for name in inner:
            ports = {"grpc_port": str(grpc_ports[name]), "http_port": str(self._http_ports[name])}
            private = {"host": "127.0.0.1", "tls_cert": "", "tls_key": "", **ports}
            self._services[name] = self._service(name, shared | private)

    def _service(self, name: str, settings: Mapping[str, str]) -> ServiceProcess:
        variables = {PREFIX + key.upper(): value for key, value in settings.items()}
        return ServiceProcess(name, os.environ | variables, self._settings.drain_seconds)

    def start(self) -> None:
        say("Starting Backstory")
        # The others load while Postgres is installed and recovers.
        for service in self._services.values():
            if service.name not in self._workers:
                service.start()
        if self._postgres:
            self._postgres.start()
        for name in self._workers:
            self._services[name].start()

        remind_at = time.monotonic() + _REMINDER_SECONDS
        while waiting_for := self._first_not_ready():
            for name, service in self._services.items():
                if not service.running:
                    raise FailedPrecondition(
                        "START_FAILED", f"{name} could not start: {service.why_it_ended()}"
                    )
            if time.monotonic() > remind_at:
                remind_at += _REMINDER_SECONDS
                say(f"Waiting for {waiting_for} to be ready")
            time.sleep(_POLL_SECONDS)
        say(self._welcome())

    def supervise(self) -> None:
        """Restarts a part that dies: at once, then ever more slowly if it keeps dying.

        Returns when a restore asks for the embedded database.
        """
        parts: dict[str, Part] = {"Postgres": self._postgres} if self._postgres else {}
        parts |= self._services
        delays, due = dict.fromkeys(parts, 0.0), dict.fromkeys(parts, 0.0)
        while not (self._postgres and self._folder.is_borrowed()):
            time.sleep(_POLL_SECONDS)
            for name, part in parts.items():
                now = time.monotonic()
                if part.running or now < due[name]:
                    continue
                if now > due[name] + _LONGEST_RESTART_DELAY_SECONDS:
                    delays[name] = 0
                delays[name] = min(2 * delays[name] or 1, _LONGEST_RESTART_DELAY_SECONDS)
                due[name] = now + delays[name]
                say(f"Restarting {name}: {part.why_it_ended()}")
                try:
                    part.start()
                except (BackstoryError, OSError) as error:
                    say(str(error))

    def stop(self) -> None:
        # The gateway goes first, so that running turns can still finish and be stored.
        for service in self._services.values():
            service.stop()
        if self._postgres:
            self._postgres.stop()

    @property
    def _host(self) -> str:
        """Where this machine reaches the gateway."""
        return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._settings.host, self._settings.host)

    def _first_not_ready(self) -> str | None:
        for name, port in self._http_ports.items():
            if not answers_ok(http.client.HTTPConnection("127.0.0.1", port, timeout=5), "/readyz"):
                return name
        port = self._settings.http_port
        gateway = http.client.HTTPConnection(self._host, port, timeout=5)
        if self._settings.tls_cert:
            # The certificate names the public host, and only a status is read.
            unchecked = ssl.create_default_context()
            unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
            gateway = http.client.HTTPSConnection(self._host, port, timeout=5, context=unchecked)
        return None if answers_ok(gateway, "/health") else "gateway"

    def _welcome(self) -> str:
        settings = self._settings
        host = f"[{self._host}]" if ":" in self._host else self._host
        url = f"{'https' if settings.tls_cert else 'http'}://{host}:{settings.http_port}"
        address = f"{host}:{settings.grpc_port}"
        rows = {"Console": url, "gRPC": address}
        if "inference" in self._services:
            rows["OpenAI API"] = f"{url}/v1"
        if self._postgres:
            rows |= {"Data": str(self._folder.path), "Postgres": self._postgres.url()}
        lines = [f"  {label:<11} {value}" for label, value in rows.items()]
        return "\n".join(["", "Backstory is ready. Ctrl-C stops it.", *lines, ""])


def _listening_on_ports(settings: LocalSettings) -> ExitStack:
    """Finds a taken port now, and not after a model's download."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    with ExitStack() as trials:
        for flag, port in ("--http-port", settings.http_port), ("--grpc-port", settings.grpc_port):
            try:
                trials.enter_context(socket.create_server((settings.host, port), family=family))
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    problem = f"port {port} is in use; stop what is using it, or change {flag}"
                    raise InvalidArgument("PORT_TAKEN", problem) from None
                raise InvalidArgument(
                    "BAD_SETTING",
                    f"can't listen on {settings.host}: {error.strerror}; change --host or {flag}",
                ) from None
        return trials.pop_all()
