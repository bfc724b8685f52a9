"""The audit log and usage, as a tenant's administrator sees them."""

import json
import subprocess

import pytest

from backstory.errors import BackstoryError, InvalidArgument, PermissionDenied, Unauthenticated
from tests.gateway.talk import chat, contents, said
from tests.gateway.test_credentials import JWT_SETTINGS, SECRET, bearer, token
from tests.harness import BACKSTORY, Service, environment, eventually, run_sql

ADMIN, READER, EXPIRED, OTHER, METERED = (f"a-key-for-the-audit-{n}" for n in range(5))
KEYS = (
    f"audited:{ADMIN} name=root scope=admin",
    f"audited:{READER} name=support scope=read",
    f"audited:{EXPIRED} name=old scope=admin expires=2001-01-01",
    f"unrelated:{OTHER}",
    f"metered:{METERED}",
)


@pytest.fixture(scope="module")
def audited(peers):
    tokens = JWT_SETTINGS | {"jwt_secret": SECRET, "jwt_tenant_claim": "org"}
    with Service("gateway", **peers, **tokens, api_keys=",".join(KEYS)) as service:
        yield service


def events(server, key=ADMIN, **fields):
    return server.call("ListAuditEvents", api_key=key, **fields)["events"]


def command(server, key, *arguments):
    variables = environment(url=server.http_url, api_key=key)
    return subprocess.check_output([BACKSTORY, *arguments], env=variables, text=True)


def test_the_log_says_who_took_what_out_holds_no_text_and_outlives_the_user(audited, memory, user):
    def call(method, credential=ADMIN, **fields):
        return audited.call(method, api_key=credential, user_id=user, **fields)

    texts = said("I keep bees in Leeds.", "Noted.", "I play the oboe.")
    ids = call("AppendMessages", thread_id="t", messages=texts)["message_ids"]
    call("PutFact", type="preference", key="marzipan", value="adores marzipan")
    call("Search", query="bees")
    call("Forget", text="I keep bees in Leeds.", dry_run=True)
    call("Forget", text="I keep bees in Leeds.")
    audited.http.delete(f"/memories/{user}/preference/marzipan", headers=bearer(ADMIN))
    call("DeleteMessage", message_id=ids[2])
    call("ExportUser", token(user, org="audited"))
    call("DeleteThread", thread_id="t")
    with pytest.raises(InvalidArgument):
        call("ApplyRetention")
    call("EraseUser")

    found = events(audited, user_id=user)[::-1]
    assert [(e["action"], e["actor"], e["target"], e["outcome"]) for e in found] == [
        ("Forget", "key:root", {}, "OK"),
        ("DeleteFact", "key:root", {"type": "preference"}, "OK"),
        ("DeleteMessage", "key:root", {"message_id": ids[2]}, "OK"),
        ("ExportUser", f"user:{user}", {}, "OK"),
        ("DeleteThread", "key:root", {"thread_id": "t"}, "OK"),
        ("ApplyRetention", "key:root", {}, "BAD_MAX_AGE"),
        ("EraseUser", "key:root", {}, "OK"),
    ]
    table = run_sql("TABLE backstory.audit_events", memory.database_url)
    assert user in table
    assert not any(word in table for word in ("bees", "oboe", "marzipan", ADMIN))
    assert events(audited, OTHER, user_id=user) == []

    assert events(audited, user_id=user, since=found[-2]["time"]) == found[:-3:-1]
    first = audited.call("ListAuditEvents", api_key=ADMIN, user_id=user, page_size=4)
    rest = events(audited, user_id=user, page_token=first["next_page_token"])
    assert first["events"] + rest == found[::-1]

    flags = "audit", "--user", user, "--action", "EraseUser"
    assert command(audited, ADMIN, *flags).endswith(f" key:root EraseUser user='{user}' OK\n")
    assert json.loads(command(audited, ADMIN, *flags, "--json"))["id"] == found[-1]["id"]


def test_changes_to_documents_are_recorded(audited, user):
    named = {"collection": user, "name": "doors.md"}
    audited.call("PutDocument", api_key=ADMIN, content="The shed is locked.", **named)
    audited.call("DeleteDocument", api_key=ADMIN, **named)
    audited.call("DeleteCollection", api_key=ADMIN, collection=user)
    assert [(e["action"], e["target"]) for e in events(audited) if user in str(e["target"])] == [
        ("DeleteCollection", {"collection": user}),
        ("DeleteDocument", named),
        ("PutDocument", named),
    ]


def test_an_id_that_cannot_be_stored_is_refused_as_before(audited):
    for user_id, reason in (("a\0b", "NUL_IN_TEXT"), ("é" * 9000, "ID_TOO_LONG")):
        with pytest.raises(InvalidArgument) as refusal:
            audited.call("EraseUser", api_key=ADMIN, user_id=user_id)
        assert refusal.value.reason == reason == events(audited, action="EraseUser")[0]["outcome"]


def test_refusals_are_counted_in_few_events(audited, user):
    for attempt in range(50):
        for key in (f"a-wrong-key-{attempt}", EXPIRED):
            with pytest.raises(Unauthenticated):
                audited.call("ListAgents", api_key=key)
        with pytest.raises(PermissionDenied):
            audited.call("EraseUser", api_key=READER, user_id=user)

    def counts(actor, outcome, key=ADMIN):
        found = events(audited, key, page_size=1000)
        return [e["count"] for e in found if (e["actor"], e["outcome"]) == (actor, outcome)]

    for refused in (("key:old", "CREDENTIAL_EXPIRED"), ("key:support", "SCOPE_TOO_NARROW")):
        eventually(lambda refused=refused: sum(counts(*refused)) == 50)
        assert len(counts(*refused)) <= 2
        assert counts(*refused, OTHER) == []
    # Other tests' wrong keys name no tenant either, and are seen here too.
    eventually(lambda: sum(counts("anonymous", "CREDENTIAL_INVALID", OTHER)) >= 50)
    assert "a-wrong-key" not in str(events(audited))


def test_nothing_is_erased_while_it_cannot_be_recorded(audited, memory, user):
    chat(audited, user, "Hi", api_key=ADMIN)
    table = "ALTER TABLE backstory.audit_events"
    run_sql(f"{table} ADD CONSTRAINT broken CHECK (subject <> '{user}')", memory.database_url)
    try:
        with pytest.raises(BackstoryError):
            audited.call("EraseUser", api_key=ADMIN, user_id=user)
    finally:
        run_sql(f"{table} DROP CONSTRAINT broken", memory.database_url)
    assert contents(audited, user, api_key=ADMIN) == ["Hi", "Noted."]


def test_events_past_the_retention_are_deleted(audited, memory, user):
    for age in (29, 31):
        audited.call("DeleteThread", api_key=ADMIN, user_id=user, thread_id=str(age))
    run_sql(
        "UPDATE backstory.audit_events SET time = time - (target->>'thread_id' || 'd')::interval"
        f" WHERE subject = '{user}'",
        memory.database_url,
    )
    with Service("memory", database_url=memory.database_url, audit_retention_days=30):
        eventually(lambda: len(events(audited, user_id=user)) == 1)
    assert events(audited, user_id=user)[0]["target"] == {"thread_id": "29"}


def test_usage_counts_one_tenants_data_and_tokens(audited, user):
    def usage():
        return {name: int(n) for name, n in audited.call("GetUsage", api_key=METERED).items()}

    assert not any(usage().values())
    chat(audited, user, "Hi", api_key=ADMIN)
    chat(audited, user, "Hi", api_key=METERED)
    body = {"user": f"{user}-2", "messages": said("Hello")}
    audited.http.post("/v1/chat/completions", json=body, headers=bearer(METERED))
    audited.call("PutDocument", api_key=METERED, collection="c", name="n", content="Shed")

    # The scripted model reports 10 tokens in and 2 out for each answer.
    spent = {"chat_tokens_in": 20, "chat_tokens_out": 4, "job_tokens": 0}
    size = len("Hi" + "Hello" + "Noted." * 2 + "n\n\nShed")  # A passage begins with its name.
    eventually(lambda: usage()["chat_tokens_in"] == 20)
    assert usage() == {"users": 2, "messages": 4, "bytes": size, **spent}
    assert "users 2, messages 4" in command(audited, METERED, "usage")
    with pytest.raises(InvalidArgument, match="days"):
        audited.call("GetUsage", api_key=METERED, days=-1)


def test_the_usage_metric_names_few_tenants_and_counts_them_all(memory, user):
    for number in range(25):
        fields = {"user_id": user, "thread_id": "t", "messages": said("Hi")}
        memory.call("AppendMessages", tenant=f"{user}-{number}", **fields)
    total = "SELECT sum(message_count) FROM backstory.owners WHERE user_id NOT LIKE 'backstory:%'"
    stored = int(run_sql(f"{total} AND NOT erasing", memory.database_url))
    # A replica measures when it starts.
    with Service("memory", database_url=memory.database_url) as replica:
        name = "backstory_memory_tenant_usage"
        eventually(lambda: replica.metric(name, measure="messages") == stored)
        assert replica.http.get("/metrics").text.count('measure="messages"') == 21
