"""What tools take and give is recalled as it was, with the call that it belongs to."""

import base64
import json
import random

import pytest

from tests.memory.person import said, text_of

SLOW = {"retrieval": {"index_cache": False}}


def call(name, call_id="c1", **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"id": call_id, "function": function}]}


def result(content, call_id="c1"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def orders(count):
    chance = random.Random(7)
    return [
        {
            "id": f"ORD-{1000 + number}",
            "customer": chance.choice(["Ana Graz", "Ben Cork", "Dr. Chen"]),
            "items": [{"sku": f"K{chance.randrange(99)}", "count": chance.randrange(1, 9)}],
            "status": chance.choice(["shipped", "pending", "cancelled", "returned"]),
        }
        for number in range(count)
    ]


@pytest.mark.parametrize(("indent", "step"), [(None, 1), (2, 10)])
def test_each_of_200_records_comes_back_whole(person, indent, step):
    records = orders(200)
    listed = json.dumps({"orders": records}, indent=indent)
    person.append("List my orders", call("list_orders", year=2026), result(listed))
    # The first questions come while most of the records still wait for their vectors.
    known = {"".join(json.dumps(one).split()): one for one in records}
    for number, record in list(enumerate(records))[::step]:
        context = person.context(f"What is the status of order {record['id']}?", token_budget=2048)
        shown = [hit["text"].partition("\n") for hit in context["report"]["recalled"]]
        whole = {path: known["".join(text.split())] for path, _, text in shown if "$" in path}
        assert whole[f"$.orders[{number}]"] == record
        assert f'result of list_orders({{"year": 2026}}): $.orders[{number}]' in text_of(context)


def test_a_record_that_does_not_fit_is_not_shown_in_part(person):
    record = {"id": "ORD-7", "note": "Leave it at the door. " * 30, "status": "cancelled"}
    person.append(result(json.dumps([record, *orders(3)])))
    assert "ORD-7" not in text_of(person.context("The door?", recall={"max_tokens": 120}))
    assert json.dumps(record) in text_of(person.context("The door?"))


def test_rows_come_under_their_header_and_functions_whole(person):
    table = "id,customer,status\n" + "\n".join(f"A{n},Mr. N{n},state{n}" for n in range(40))
    function = "def fee_{0}(order):\n    rate  = {0}\n\n    return order.total * rate".format
    person.append(result(table), result("\n\n\n".join(map(function, range(40)))))
    for options in ({}, SLOW):
        rows = person.search("A27", **options)[0].split("\n")
        assert rows[0] == "id,customer,status" and "A27,Mr. N27,state27" in rows
        assert function(31) in person.search("fee_31", **options)[0]


def test_escaped_text_is_found_by_its_words(person):
    person.append(result(json.dumps([{"city": "Zürich"}, {"city": "北京"}])), "Anything else?")
    assert "Z\\u00fcrich" in person.search("Zürich", retrieval={"hybrid": False})[0]


def test_a_call_is_found_by_its_arguments_and_named_by_its_result(person):
    command = "cd api\nalembic upgrade head"
    (called,) = person.append(call("bash", command=command))
    person.append(call("bash", "c2", command="ls"))
    person.append(result("Running migration 4f2a"), result("setup.py", "c2"))
    shown = f"bash({json.dumps({'command': command})})"
    for options in ({}, SLOW):
        hits = person.hits("alembic upgrade head", **options)
        assert {hit["message_id"]: hit["text"] for hit in hits[:2]}[called] == shown
        assert person.hits("migration 4f2a", **options)[0]["call"] == shown
    assert person.hits("setup.py")[0]["call"] == 'bash({"command": "ls"})'


def test_long_arguments_are_found_by_any_part(person):
    source = "\n\n".join(f"def step_{n}(x):\n    y = x + {n}\n    return y" for n in range(99))
    person.append(call("write", path="steps.py", content=source))
    (text,) = person.search("step_77")
    assert "steps.py" in text and r"def step_77(x):\n    y = x + 77\n    return y" in text


def everything(person):
    hits = [hit for options in ({}, SLOW) for hit in person.hits("weather Leeds rain", **options)]
    return json.dumps(hits) + text_of(person.context("Weather?", thread_id="main"))


def test_a_deleted_call_is_gone_from_its_result(person):
    called, _ = person.append(call("weather", city="Leeds"), result("Rain all day"))
    person.warm()
    person.call("DeleteMessage", message_id=called)
    assert "Rain all day" in everything(person) and "Leeds" not in everything(person)
    assert person.sql("SELECT count(*) FROM passages WHERE {mine} AND call <> ''") == "0"
    person.await_jobs()
    assert "Rain all day" in everything(person) and "Leeds" not in everything(person)


def test_what_is_forgotten_is_in_no_call(person):
    person.tell("I live in Leeds.", thread_id="earlier")
    person.append(
        "Note it", call("add_note", "c0", text="I live in Leeds"), result("Saved", "c0"), "Done."
    )
    _, called, *_ = person.append(
        "Will it rain?", call("weather", city="Leeds"), result("Rain all day"), "Yes."
    )
    person.call("Forget", text="I live in Leeds.")
    assert "live in Leeds" not in str(person.hits("Saved note"))
    assert "Leeds" in person.hits("Rain all day")[0]["call"]
    person.call("Forget", message_id=called)
    assert "Rain all day" in everything(person) and "Leeds" not in everything(person)


def test_a_blob_is_stored_and_not_embedded(person):
    blob = base64.b64encode(random.Random(1).randbytes(150_000)).decode()
    text = f"Here is the logo: data:image/png;base64,{blob} It should be teal."
    person.append(text)
    assert person.said() == [text]
    assert person.sql("SELECT sum(finish - start) < 50 FROM passages WHERE {mine}") == "t"
    assert person.search("teal") == ["It should be teal."]


def test_text_in_blocks_is_searched_and_counted(person):
    use = {"type": "tool_use", "id": "t1", "name": "bash", "input": {"command": "alembic heads"}}
    thinking = {"type": "thinking", "thinking": "Perhaps the walrus branch.", "signature": "x"}
    output = [{"type": "text", "text": "Revision frobnicate is current. " * 8}]
    answer = said("", parts=[{"type": "tool_result", "tool_use_id": "t1", "content": output}])
    turn = ["Which revision?", {"role": "assistant", "parts": [thinking, use]}, answer]
    person.append(*turn, redaction={"thinking": False})
    assert person.search("walrus")[0] == thinking["thinking"]
    assert 'bash({"command": "alembic heads"})' in person.search("alembic heads")[:2]
    assert 'result of bash({"command": "alembic heads"}): Revision frobnicate' in text_of(
        person.context("Is frobnicate current?")
    )
    plain = [turn[0], call("bash", command="alembic heads"), result(output[0]["text"])]
    counts = [
        person.context(*one, recall={"max_tokens": 0})["token_count"] for one in (plain, turn)
    ]
    assert counts[0] < counts[1] < counts[0] + 40


def test_a_history_that_was_cut_as_prose_is_cut_again(person):
    person.append(call("list_orders"), result(json.dumps(orders(20))))
    person.sql(
        "DELETE FROM passages WHERE {mine} AND (part > 0 OR start = finish);"
        "UPDATE passages SET heading = '', call = '' WHERE {mine};"
        "INSERT INTO jobs (tenant, user_id, kind, key, payload, run_at)"
        " SELECT tenant, user_id, 'recut', '', '{}', now() FROM owners WHERE {mine}"
    )
    person.await_jobs()
    hit = person.hits("ORD-1013")[0]
    assert (hit["call"], hit["text"]) == ("list_orders({})", f"$[13]\n{json.dumps(orders(20)[13])}")
    assert "list_orders({})" in person.search("list_orders")
