"""The loop in which the gateway runs an agent's memory tools."""

from backstory.errors import InvalidArgument
from tests.gateway.talk import chat, said, stored
from tests.harness.scripted_model import call_of

WEATHER = {"type": "function", "function": {"name": "weather"}}


def notes(gateway, user):
    return gateway.call("GetNotes", user_id=user, agent="scribe")["notes"]["content"]


def offered(request):
    return [tool.function.name for tool in request.tools]


def test_the_model_reads_a_tools_result_and_the_client_sees_only_the_answer(gateway, model, user):
    chat(gateway, user, "My locker code word is heron", "earlier")
    model.will(user, "Looking. ", call_of("search_memory", query="locker code"))
    model.will(user, "Heron.")
    turn = chat(gateway, user, "Look it up", agent="scribe")

    assert turn["text"] == "Looking. Heron."
    assert turn["finish"]["usage"]["completion_tokens"] == 4
    role, result = model.prompt(user)[-1]
    assert role == "tool"
    assert "heron" in result
    roles = [message["role"] for message in stored(gateway, user, agent="scribe")]
    assert roles == ["user", "assistant", "tool", "assistant"]


def test_the_search_tool_cannot_see_past_the_presets_filter(gateway, model, user):
    chat(gateway, user, "My locker code word is heron")
    model.will(user, call_of("search_memory", query="locker code"))
    chat(gateway, user, "Look it up", agent="insular")
    assert model.prompt(user)[-1][0] == "tool"
    assert "heron" not in str(model.prompt(user))


def test_the_user_is_never_an_argument(gateway, model, user):
    model.will(user, call_of("add_note", text="Planted", user_id=f"{user}-other"))
    chat(gateway, user, "Hi", agent="scribe")
    assert model.prompt(user)[-1][1].startswith("Error")
    assert notes(gateway, user) == notes(gateway, f"{user}-other") == ""


def test_a_tool_that_the_preset_lacks_is_not_run(gateway, model, user):
    model.will(user, call_of("edit_notes", text="Overwritten"))
    assert chat(gateway, user, "Hi", agent="scribe")["text"] == "Noted."
    assert notes(gateway, user) == ""


def test_the_steps_are_bounded(gateway, model, user):
    for step in range(5):
        model.will(user, call_of("add_note", text=f"Note {step}"))
    assert chat(gateway, user, "Hi", agent="scribe")["finish"]["reason"] == "stop"
    assert [bool(request.tools) for request in model.requests[user]] == [True, True, False]
    assert notes(gateway, user).split() == ["Note", "0", "Note", "1"]


def test_memory_tools_run_beside_the_clients_and_do_not_branch(client, gateway, model, user):
    request = {"model": "scribe", "user": user, "metadata": {"thread_id": "t"}, "tools": [WEATHER]}
    model.will(user, call_of("add_note", text="Lives in Oslo"), call_of("weather"))
    history = said("Weather here in Oslo?")
    history.append(client.chat.completions.create(messages=history, **request).choices[0].message)
    (call,) = history[-1].tool_calls
    assert call.function.name == "weather"
    assert "Oslo" in notes(gateway, user)

    history.append({"role": "tool", "tool_call_id": call.id, "content": "Rain"})
    model.will(user, "Checking. ", call_of("read_notes"))
    history.append(client.chat.completions.create(messages=history, **request).choices[0].message)
    client.chat.completions.create(messages=[*history, *said("Thanks")], **request)
    thread = {"user_id": user, "agent": "scribe", "thread_id": "t"}
    assert len(gateway.call("ListBranches", **thread)["branches"]) == 1


def test_a_forced_memory_tool_is_forced_once(client, model, user):
    model.will(user, call_of("add_note", text="Captain"))
    client.chat.completions.create(
        model="scribe",
        messages=said("Call me Captain."),
        tool_choice={"type": "function", "function": {"name": "add_note"}},
        extra_body={"user_id": user, "thread_id": "t"},
    )
    assert [request.required_tool for request in model.requests[user]] == ["add_note", ""]


def test_a_request_that_stores_nothing_gets_only_the_tools_that_read(client, model, user):
    client.chat.completions.create(
        model="scribe", messages=said("Hi"), user=user, extra_body={"remember": False}
    )
    assert offered(model.requests[user][0]) == ["read_notes", "search_memory", "fetch_reference"]


def test_an_agent_forgets_and_the_turn_that_does_so_keeps_nothing(gateway, model, user):
    chat(gateway, user, "I live in Leeds. My son is Kit.", "earlier")
    model.will(user, call_of("search_memory", query="where I live"))
    model.will(user, call_of("forget", text="I live in Leeds"))
    model.will(user, "I no longer know that you live in Leeds.")
    chat(gateway, user, "Forget where I live", agent="discreet")
    assert 'user: "I live in Leeds."' in model.prompt(user)[-1][1]

    for thread_id in ("t", "next"):
        chat(gateway, user, "Where do my son and I live?", thread_id, agent="discreet")
        prompt = str(model.requests[user][-1])
        assert "Kit" in prompt
        assert "Leeds" not in prompt
    assert "Leeds" not in str(gateway.call("Search", user_id=user, query="Leeds", limit=50))


def test_the_forget_tool_lists_nothing_from_past_the_presets_filter(gateway, model, user):
    chat(gateway, user, "My locker code word is heron")
    model.will(user, call_of("forget", text="My locker code word is heron"))
    chat(gateway, user, "Forget that bird", agent="insular")
    assert model.prompt(user)[-1][1].endswith(". Sentences: 1. Facts: 0.")


def test_the_default_agent_forgets_and_restores_where_the_model_calls_tools(gateway, model, user):
    chat(gateway, user, "My locker code is 4471", "earlier")
    assert offered(model.requests[user][-1]) == []
    (said,) = gateway.call("Search", user_id=user, query="4471", limit=1)["hits"]
    model.will(user, call_of("forget", text="my locker code"))
    model.will(user, call_of("forget", id=said["message_id"], text=said["text"]))
    chat(gateway, user, "Please forget my locker code", agent="handy")
    first, second = (text for role, text in model.prompt(user) if role == "tool")
    assert f'[id {said["message_id"]}] user: "My locker code is 4471"' in first
    assert second.startswith("Forgotten") and "4471" in second
    assert "4471" not in str(gateway.call("Search", user_id=user, query="locker code 4471"))
    model.will(user, call_of("unforget"))
    chat(gateway, user, "Undo that", agent="handy")
    assert "4471" in str(gateway.call("Search", user_id=user, query="locker code"))


def test_a_model_that_refuses_optional_tools_answers_without_them(gateway, model, user):
    model.will(user, InvalidArgument("UPSTREAM_REFUSED", "this model does not support tools"))
    for text in ("Hello", "Hello again"):
        chat(gateway, user, text, agent="clumsy")
    assert [offered(request) for request in model.requests[user]] == [["forget"], [], []]


def test_an_agent_remembers(gateway, model, user):
    model.will(user, call_of("remember", text="My bike is a Brompton"))
    chat(gateway, user, "Note my bike", agent="discreet")
    hits = gateway.call("Search", user_id=user, query="Brompton")["hits"]
    assert hits[0]["text"] == "My bike is a Brompton"
