"""`backstory up` while things go wrong around it."""

import os
import signal
import socket
from contextlib import suppress

import psutil
import pytest

from tests.harness import Stack, eventually
from tests.harness.servers import is_alive
from tests.ops.steps import CODE_WORD, answer, recalled, refusal, remember


@pytest.fixture(scope="module")
def shared_stack():
    with Stack("--no-model") as running:
        yield running


@pytest.fixture
def up(shared_stack):
    if not shared_stack.running:
        shared_stack.start()
    return shared_stack


def descendants(stack: Stack) -> list[psutil.Process]:
    return psutil.Process(stack.pid).children(recursive=True)


def test_it_says_where_it_listens_and_keeps_its_data(up):
    eventually(lambda: "Backstory is ready" in up.logs())
    for place in (up.http_url, up.address, up.data_dir, up.database_url):
        assert str(place) in up.logs()
    assert up.data_dir.stat().st_mode & 0o077 == 0


def test_everything_listens_on_loopback_and_postgres_on_no_port(up, postgres):
    listeners = {
        connection.laddr.ip.removeprefix("::ffff:")
        for process in descendants(up)
        if process.uids().real == os.getuid()
        for connection in process.net_connections("tcp")
        if connection.status == psutil.CONN_LISTEN
    }
    assert listeners == {"127.0.0.1"}
    assert postgres.sql("SHOW listen_addresses", up.database_url) == ""


def test_a_data_folder_in_use_is_refused_and_left_running(up, postgres):
    message = refusal("--no-model", "--data-dir", up.data_dir)

    assert f"in use by another `backstory up` (process {up.pid})" in message
    assert postgres.sql("SELECT 1", up.database_url) == "1"


@pytest.mark.parametrize("part", ["gateway", "memory", "postgres"])
def test_a_part_that_dies_is_restarted_with_nothing_lost(up, user, part):
    eventually(lambda: "Backstory is ready" in up.logs())
    remember(up, user)
    killed = up.service_pid(part)

    os.kill(killed, signal.SIGKILL)

    eventually(lambda: up.service_pid(part) not in (0, killed) and up.is_ready())
    eventually(lambda: remember(up, user, "It is on the second floor", request_id="again") is None)
    assert CODE_WORD in recalled(up, user)
    assert f"restarting {part}" in up.logs().lower()


def test_workers_share_the_users_and_stand_in_for_each_other():
    with Stack("--no-model", "--workers", 2) as stack:
        eventually(lambda: "Backstory is ready" in stack.logs())
        users = [f"user-{number}" for number in range(24)]

        def searches():
            name = "backstory_memory_rpcs_total"
            return [stack.metric(name, method="Search", worker=worker) for worker in "12"]

        eventually(lambda: [recalled(stack, user) for user in users] and all(searches()))
        for user in users:
            remember(stack, user)
        before = searches()
        for _ in range(5):
            recalled(stack, users[0])
        assert sorted(now - then for now, then in zip(searches(), before, strict=True)) == [0, 5]

        _, killed = stack.service_pids("memory")
        os.kill(killed, signal.SIGKILL)
        eventually(lambda: "Restarting memory" in stack.logs())
        assert all(recalled(stack, user) == [CODE_WORD] for user in users)
        eventually(lambda: len({*stack.service_pids("memory")} - {killed}) == 2)


def test_no_workers_is_refused():
    assert "BACKSTORY_WORKERS" in refusal("--no-model", "--workers", 0)


def test_a_user_who_is_not_root_runs_another_beside_it(up, user):
    other = Stack("--no-model")
    if os.geteuid() == 0:
        # Unlike `su`, this keeps the way to a Python that lies in root's home.
        other.command[:0] = ["unshare", "--map-user=1000", "--map-group=1000"]
    with other:
        remember(other, user)
        assert recalled(other, user) == [CODE_WORD]
        assert recalled(up, user) == []

        started = descendants(other)
        assert other.stop(signal.SIGINT) == 0
        assert not any(map(is_alive, started))
    assert up.is_ready()


def test_sigterm_stops_all_that_it_started(up):
    started = descendants(up)

    assert up.stop(signal.SIGTERM) == 0

    assert not any(map(is_alive, started))
    assert "database system is shut down" in (up.data_dir / "postgres.log").read_text()


def test_nothing_outlives_a_killed_supervisor(up):
    started = descendants(up)

    up.stop(signal.SIGKILL)

    eventually(lambda: not any(map(is_alive, started)))


def test_it_comes_back_offline_after_kill_9_of_everything(user, monkeypatch):
    with Stack() as stack, socket.create_server(("127.0.0.1", 0)) as proxy:
        remember(stack, user)
        # Frozen first, so that no process can react to another's end.
        everything = [psutil.Process(stack.pid), *descendants(stack)]
        for how in (signal.SIGSTOP, signal.SIGKILL):
            for process in everything:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(how)
        stack.kill()
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)

        stack.start()

        assert recalled(stack, user) == [CODE_WORD]
        assert "Paris" in answer(stack, f"{user}-chat")
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
