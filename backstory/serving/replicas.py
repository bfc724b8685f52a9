"""The replicas behind an address, and the order in which a call tries them."""

import asyncio
import hashlib
import os
import re
import socket
from contextlib import suppress
from typing import Any, cast

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from backstory.serving.call import MAX_GRPC_BYTES

_OPTIONS: list[tuple[str, object]] = [
    ("grpc.max_receive_message_length", MAX_GRPC_BYTES),
    # For an address that only gRPC can resolve.
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.enable_http_proxy", 0),
    # A restarted peer should be found in a moment; the default backs off to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # A peer whose machine vanished closes no connection.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
]
_NAME = re.compile(
    r"(?:dns:(?:///)?)?(?P<authority>(?P<host>[\w.-]*[a-zA-Z][\w.-]*):(?P<port>\d+))"
)
_LIST = re.compile(r"(?P<scheme>ipv[46]):(?P<addresses>.+)")
_WATCH_SECONDS = _CONNECT_SECONDS = 1
HEALTH_SECONDS = 2


class Replica:
    def __init__(self, target: str, channel: grpc.aio.Channel) -> None:
        self.target = target.encode()
        self.channel = channel
        self.stubs: dict[str, Any] = {}
        self.is_well = True
        self.running_calls = 0

    async def connects(self) -> bool:
        states = grpc.ChannelConnectivity
        if self.channel.get_state() is states.READY:
            return True
        with suppress(TimeoutError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                while (state := self.channel.get_state(True)) in (states.IDLE, states.CONNECTING):
                    await self.channel.wait_for_state_change(state)
        return self.channel.get_state() is states.READY

    async def is_serving(self, timeout: float = HEALTH_SECONDS, service: str = "") -> bool:
        check = cast(Any, health_pb2_grpc.HealthStub(self.channel)).Check
        try:
            reply = await check(health_pb2.HealthCheckRequest(service=service), timeout=timeout)
        except grpc.aio.AioRpcError:
            return False
        return bool(reply.status == health_pb2.HealthCheckResponse.SERVING)


class Replicas:
    """Those that DNS gives for a name, or that an `ipv4:` or `ipv6:` address lists."""

    def __init__(self, address: str, credentials: grpc.ChannelCredentials | None) -> None:
        self._address = address
        self._name = _NAME.fullmatch(address)
        self._credentials = credentials
        self._current: dict[str, Replica] = {}
        # No longer named. Each is closed when its last call has ended.
        self._leaving: list[Replica] = []
        self._watcher: asyncio.Task[None] | None = None

    async def ranked(self, key: bytes = b"") -> list[Replica]:
        """By rendezvous hashing, so that a replica which comes or goes moves only its own keys.

        Those that are unwell come last. Without a key the order is random.
        """
        if not self._current:
            await self._resolve()
            self._watcher = self._watcher or asyncio.create_task(self._watch())
        replicas = list(self._current.values())
        if len(replicas) > 1:
            key = key or os.urandom(8)
            replicas.sort(key=lambda r: (not r.is_well, hashlib.blake2b(r.target + key).digest()))
        return replicas

    async def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        for replica in (*self._current.values(), *self._leaving):
            await replica.channel.close()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            for replica in [r for r in self._leaving if not r.running_calls]:
                self._leaving.remove(replica)
                await replica.channel.close()
            await self._resolve()
            if len(replicas := list(self._current.values())) > 1:
                states = await asyncio.gather(*(replica.is_serving() for replica in replicas))
                for replica, is_well in zip(replicas, states, strict=True):
                    replica.is_well = is_well

    async def _resolve(self) -> None:
        """While DNS names none, the last that it named stay."""
        if targets := await self._targets():
            known = self._current
            self._current = {t: known.pop(t) if t in known else self._open(t) for t in targets}
            self._leaving += known.values()

    async def _targets(self) -> set[str]:
        if listed := _LIST.fullmatch(self._address):
            return {f"{listed['scheme']}:{one}" for one in listed["addresses"].split(",")}
        if not self._name:
            return {self._address}
        try:
            found = await asyncio.get_running_loop().getaddrinfo(
                self._name["host"], self._name["port"], type=socket.SOCK_STREAM
            )
        except (OSError, UnicodeError):
            return set()
        return {
            ("ipv6:[{}]:{}" if family == socket.AF_INET6 else "ipv4:{}:{}").format(*place)
            for family, *_, place in found
        }

    def _open(self, target: str) -> Replica:
        # A certificate names the service, and not the replica's address.
        named = [("grpc.default_authority", self._name["authority"])] if self._name else []
        options = [*_OPTIONS, *named]
        if self._credentials:
            return Replica(target, grpc.aio.secure_channel(target, self._credentials, options))
        return Replica(target, grpc.aio.insecure_channel(target, options))
