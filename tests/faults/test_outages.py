"""Requests while Postgres is frozen, down, read-only or out of disk."""

import time
from concurrent.futures import ThreadPoolExecutor, wait

import grpc
import pytest

from backstory.errors import DeadlineExceeded, Unavailable, from_rpc_error
from backstory.v1.facts_pb2 import ListFactsRequest
from backstory.v1.memory_pb2_grpc import MemoryServiceStub
from tests.gateway.talk import WAIT_SECONDS, chat, contents, write_presets
from tests.harness import Postgres, Service, eventually
from tests.harness.scripted_model import ScriptedModel, Stall
from tests.memory.person import Person

# Longer than the gateway's leases.
LEASE_LAPSES_SECONDS = 7


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="module")
def memory(postgres):
    with Service("memory", database_url=postgres.new_database()) as service:
        yield service


@pytest.fixture(scope="module")
def model():
    scripted = ScriptedModel()
    yield scripted
    scripted.stop()


@pytest.fixture(scope="module")
def running_gateway(memory, model, tmp_path_factory):
    hasty = {"timeout_seconds": 4, "memory": {"agent": "default"}}
    agents = write_presets(tmp_path_factory.mktemp("agents"), hasty=hasty)
    peers = {"memory_address": memory.address, "inference_address": model.address}
    with Service("gateway", **peers, agents=agents, request_timeout_seconds=3) as service:
        yield service


@pytest.fixture
def gateway(running_gateway):
    eventually(lambda: running_gateway.http.get("/health").status_code == 200, timeout=30)
    return running_gateway


def test_a_frozen_postgres_fails_each_request_by_its_deadline(postgres, memory, gateway, user):
    """Only an error that the memory service sent in time can name Postgres."""
    person = Person(gateway, user)
    eventually(lambda: person.call("PutFact", type="fact", key="pet", value="cat"))
    with ThreadPoolExecutor(32) as pool, postgres.frozen():
        # More than the pool has connections.
        calls = [pool.submit(person.facts) for _ in range(12)]
        calls.append(pool.submit(person.append, "Hello?", request_id="r1"))
        calls.append(pool.submit(chat, gateway, user, "Hi", agent="hasty"))
        with pytest.raises(grpc.RpcError) as direct:
            MemoryServiceStub(memory.channel).ListFacts(ListFactsRequest(user_id=user), timeout=3)
        for error in [from_rpc_error(direct.value), *(c.exception(WAIT_SECONDS) for c in calls)]:
            assert isinstance(error, DeadlineExceeded | Unavailable) and "Postgres" in str(error)
    assert eventually(person.facts) == {"pet": "cat"}
    eventually(lambda: person.append("Hello?", request_id="r1"))
    assert person.said() == ["Hello?"]
    assert chat(gateway, user, "Hi again")["text"] == "Noted."


def test_a_turn_that_finds_postgres_frozen_gets_a_503_and_not_its_deadline(postgres, gateway, user):
    request = {"model": "default", "user": user, "messages": [{"role": "user", "content": "Hi"}]}
    with postgres.frozen():
        response = gateway.http.post("/v1/chat/completions", json=request)
    assert (response.status_code, response.json()["error"]["code"]) == (503, "database_unavailable")


@pytest.mark.parametrize(
    "seconds", [LEASE_LAPSES_SECONDS, pytest.param(130, marks=pytest.mark.long)]
)
def test_an_answer_is_stored_when_postgres_thaws(postgres, gateway, model, user, seconds):
    model.will(user, "Half", stall := Stall(), " and half")
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(chat, gateway, user, "Hi", agent="hasty")
        assert stall.reached.wait(WAIT_SECONDS)
        with postgres.frozen():
            stall.set()
            assert turn.exception(WAIT_SECONDS).reason == "ANSWER_PENDING"
            time.sleep(seconds)
    eventually(lambda: chat(gateway, user, "Go on"))
    assert contents(gateway, user) == ["Hi", "Half and half", "Go on", "Noted."]


def test_a_slow_answer_keeps_its_thread(gateway, model, user):
    model.will(user, "Slow", stall := Stall())
    with ThreadPoolExecutor() as pool:
        pool.submit(chat, gateway, user, "First?")
        assert stall.reached.wait(WAIT_SECONDS)
        second = pool.submit(chat, gateway, user, "Second?")
        waited = not wait([second], timeout=LEASE_LAPSES_SECONDS + 3).done
        stall.set()
    assert waited and contents(gateway, user) == ["First?", "Slow", "Second?", "Noted."]


def test_a_turn_that_commits_after_its_caller_gave_up_leaves_the_thread_free(memory, gateway, user):
    admin = Person(memory, user)
    admin.append("Hi", "Hello", thread_id="t")
    sleeping = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with ThreadPoolExecutor() as pool:
        pool.submit(admin.sql, "SELECT FROM owners WHERE {mine} FOR UPDATE; SELECT pg_sleep(60)")
        eventually(lambda: admin.sql(sleeping))
        with pytest.raises(DeadlineExceeded):
            chat(gateway, user, "Late?", agent="hasty")
        admin.sql(f"SELECT pg_cancel_backend(({sleeping}))")
    eventually(lambda: chat(gateway, user, "Next?", agent="hasty"), timeout=30)
    assert contents(gateway, user) == ["Hi", "Hello", "Late?", "Next?", "Noted."]


def test_the_thread_of_a_gateway_that_died_is_soon_free(gateway, model, user):
    model.will(user, stall := Stall())
    peers = {key: gateway.settings[key] for key in ("memory_address", "inference_address")}
    with ThreadPoolExecutor() as pool, Service("gateway", **peers) as doomed:
        pool.submit(chat, doomed, user, "First?")
        assert stall.reached.wait(WAIT_SECONDS)
    eventually(lambda: chat(gateway, user, "Second?", agent="hasty"), timeout=30)


# No test can fill a disk, so a trigger raises what Postgres raises on one.
FILL_DISK = """
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
CREATE TRIGGER full_disk BEFORE INSERT ON messages EXECUTE FUNCTION refuse()
"""


def assert_only_writes_fail(gateway, person, cause):
    with pytest.raises(Unavailable, match=cause):
        person.append("After")
    eventually(lambda: gateway.http.get("/health").json()["parts"]["memory"] == "writes fail")
    assert gateway.http.get("/health").status_code == 503
    assert gateway.is_ready() and person.search("Before") == ["Before"]


def test_the_probe_for_a_full_disk_needs_new_space(postgres, memory):
    spilled = "SELECT sum(temp_bytes) FROM pg_stat_database"
    before = int(postgres.sql(spilled))
    eventually(lambda: int(postgres.sql(spilled)) > before + 100_000, timeout=40)


def test_health_says_when_the_disk_is_full(memory, gateway, user):
    person, admin = Person(gateway, user), Person(memory, user)
    person.append("Before")
    admin.sql(FILL_DISK)
    try:
        assert_only_writes_fail(gateway, person, "full disk")
    finally:
        admin.sql("DROP FUNCTION refuse CASCADE")


def test_health_says_when_postgres_is_read_only_before_anyone_writes(postgres, gateway, user):
    def set_read_only(value):
        postgres.sql(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        postgres.sql("SELECT pg_reload_conf()")

    person = Person(gateway, user)
    person.append("Before")
    set_read_only("on")
    try:
        eventually(lambda: gateway.http.get("/health").status_code == 503)
        assert_only_writes_fail(gateway, person, "read-only")
    finally:
        set_read_only("off")
