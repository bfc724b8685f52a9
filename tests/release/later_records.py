"""The kinds of record that format 2 added, which the stored data of 0.1.0 can't hold."""

import json

from tests.memory.person import Person, said, text_of

ORDERS = [{"id": f"A{n}", "status": "lost" if n == 7 else "sent"} for n in range(40)]
CALL = {"id": "c1", "type": "function", "function": {"name": "orders", "arguments": "{}"}}


def store(memory):
    bea = Person(memory, "bea")
    evening = said("My dentist is Dr Okafor.", created_at="2025-03-02T03:00:00Z")
    bea.append(evening, thread_id="teeth", time_zone="America/Denver")
    bea.append("I'm allergic to eggs. My pool locker word is heron.", thread_id="aside")
    bea.append(
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": json.dumps(ORDERS)},
        thread_id="tools",
    )
    # Enough to seal a segment. Repeats keep the dump small.
    for _ in range(3):
        bea.append(*(f"Parcel {n % 5} left" for n in range(700)), thread_id="parcels")
    bea.await_jobs()
    bea.call("Forget", text="My pool locker word is heron")
    bea.call("EditProfile", key="name", value="Beatriz", pinned=True)
    begun = bea.begin("Who is my dentist?", thread_id="asked")
    bea.finish(begun, "Dr Okafor.", record=begun["record"])
    memory.call("PutDocument", collection="help", name="refunds.md", content="# Refunds\n30 days.")
    bea.await_jobs()
    assert bea.sql("SELECT count(*) FROM segments WHERE {mine}") != "0"
    return bea


def check_exported(bea):
    prompt = text_of(bea.context("Who is my dentist?", thread_id="new"))
    assert all(words in prompt for words in ("Beatriz", "eggs", "Okafor", "1 Mar 2025"))
    assert "heron" not in str(bea.search("pool locker word"))
    assert '{"id": "A7", "status": "lost"}' in bea.search("A7")[0]
    assert bea.search("Parcel 3")[0] == "Parcel 3 left"


def check_stored(memory):
    bea = Person(memory, "bea")
    check_exported(bea)
    answer = bea.transcript("asked")[-1]["id"]
    assert "Okafor" in str(bea.call("ExplainAnswer", message_id=answer)["report"]["recalled"])
    best = bea.hits("How long do refunds take?", collections=["help"])[0]
    assert best["document"]["name"] == "refunds.md" and "30 days" in best["text"]
