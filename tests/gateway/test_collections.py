"""Who may read and write a collection, at every door."""

import httpx
import openai
import pytest

from backstory.errors import NotFound, PermissionDenied, Unauthenticated
from tests.gateway.talk import ROUTES, ask, chat, openai_client, said, write_presets
from tests.gateway.test_credentials import JWT_SETTINGS, SECRET, bearer, token
from tests.harness import Service, calls
from tests.harness.scripted_model import call_of

QUESTION = "What is the door code?"
ANSWER = "The door code is heron."


@pytest.fixture(scope="module")
def guarded(peers, tmp_path_factory):
    """The tenant `acme` has the collections `help`, which a preset names, and `staff`."""
    support = {"memory": {"recall": {"collections": ["help"]}, "tools": ["search_memory"]}}
    agents = write_presets(tmp_path_factory.mktemp("agents"), support=support)
    keys = {"api_keys": "acme:acme-key-0123456, globex:globex-key-01234", "jwt_secret": SECRET}
    settings = peers | JWT_SETTINGS | keys | {"agents": agents, "jwt_tenant_claim": "org"}
    with Service("gateway", **settings) as service:
        for name in ("help", "staff"):
            document = {"name": "doors.md", "content": f"# Front\n{ANSWER}"}
            service.call("PutDocument", api_key="acme-key-0123456", collection=name, **document)
        yield service


def by_grpc(server, credential, method, fields):
    metadata = list(bearer(credential).items())
    return calls.call_grpc(server.channel, calls.METHODS[method], [fields], metadata)


def by_json(server, credential, method, fields):
    return calls.call_json(server.http, calls.METHODS[method], fields, bearer(credential))


def by_mcp(server, credential, user, collection, tool):
    headers = {"x-backstory-user": user, "x-backstory-collections": collection}
    headers |= bearer(credential) | {"accept": "application/json, text/event-stream"}
    params = {"name": tool, "arguments": {"query": QUESTION}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    reply = httpx.post(f"{server.http_url}/mcp", json=body, headers=headers, timeout=60)
    return reply.json()["result"]["content"][0]["text"]


def by_openai(server, credential, user):
    with openai_client(server, credential) as client:
        return client.chat.completions.create(
            model="support", user=user, messages=said(QUESTION), extra_body={"thread_id": "t"}
        )


def reads(user, collection):
    return {
        "GetDocument": {"collection": collection, "name": "doors.md"},
        "ListDocuments": {"collection": collection},
        "Search": {"user_id": user, "query": QUESTION, "collections": [collection]},
        "AssembleContext": {
            "user_id": user,
            "messages": said(QUESTION),
            "recall": {"collections": [collection]},
        },
    }


@pytest.mark.parametrize("door", [by_grpc, by_json])
def test_another_tenant_can_neither_read_nor_delete_a_collection(guarded, user, door):
    stranger = token(user, org="globex", backstory_collections=["help"])
    assert door(guarded, "globex-key-01234", "ListCollections", {})["collections"] == []
    assert not door(guarded, "globex-key-01234", "DeleteCollection", {"collection": "help"})[
        "deleted"
    ]
    for method, fields in reads(user, "help").items():
        assert "doors.md" in str(door(guarded, "acme-key-0123456", method, fields))
        for credential in ("globex-key-01234", stranger):
            with pytest.raises(NotFound, match="no collection 'help'"):
                door(guarded, credential, method, fields)


@pytest.mark.parametrize("tool", ["search_memory", "get_context"])
def test_mcp_reads_what_the_credential_may(guarded, user, tool):
    for allowed in ("acme-key-0123456", token(user, backstory_collections=["help", "staff"])):
        text = by_mcp(guarded, allowed, user, "help, staff", tool)
        assert ANSWER in text
        assert "doors.md: Front" in text
    assert "no collection 'help'" in by_mcp(guarded, "globex-key-01234", user, "help", tool)
    assert "may not read" in by_mcp(guarded, token(user), user, "help", tool)


def test_another_tenant_reads_nothing_through_a_preset(guarded, model, user):
    with pytest.raises(NotFound, match="no collection 'help'"):
        chat(guarded, user, QUESTION, agent="support", api_key="globex-key-01234")
    with pytest.raises(openai.NotFoundError, match="no collection 'help'"):
        by_openai(guarded, "globex-key-01234", user)
    assert not model.requests[user]


@pytest.mark.parametrize("door", [by_grpc, by_json])
def test_a_token_reads_what_its_claim_lists_and_writes_nothing(guarded, user, door):
    credential = token(user, backstory_collections=["help"])
    for method, fields in reads(user, "help").items():
        assert "doors.md" in str(door(guarded, credential, method, fields))
    named = {"collection": "help", "name": "doors.md"}
    refused = reads(user, "staff") | {
        "PutDocument": named | {"content": "Open."},
        "DeleteDocument": named,
        "DeleteCollection": {"collection": "help"},
        "ListCollections": {},
    }
    for method, fields in refused.items():
        with pytest.raises(PermissionDenied):
            door(guarded, credential, method, fields)
    with pytest.raises(Unauthenticated, match="list of names"):
        door(guarded, token(user, backstory_collections="help"), "ListDocuments", {})


def test_a_preset_opens_its_collections_to_its_users(guarded, model, user):
    model.will(user, call_of("search_memory", query="door code"))
    model.will(user, "Heron.")
    reply = by_openai(guarded, token(user), user)
    *_, (_, turn), _, (_, found) = model.prompt(user)
    assert f"[doors.md: Front]\n> {ANSWER}" in turn
    assert f'[document "doors.md: Front"] "{ANSWER}"' in found
    source = {"collection": "help", "name": "doors.md", "heading": "Front", "metadata": {}}
    assert reply.sources == [source]


def test_an_explained_answer_quotes_a_document_only_while_that_version_stands(guarded, user):
    def put(content):
        fields = {"collection": "help", "name": f"{user}.md", "content": content}
        guarded.call("PutDocument", api_key="acme-key-0123456", **fields)

    def recalled():
        fields = {"message_id": turn["finish"]["message_id"]}
        return by_grpc(guarded, token(user), "ExplainAnswer", fields)["report"]["recalled"]

    put("# Bikes\nThe bike shed opens with the word otter.")
    turn = chat(
        guarded, user, "What opens the bike shed?", agent="support", api_key="acme-key-0123456"
    )
    assert "otter" in str(recalled()) and recalled() == turn["report"]["recalled"]
    put("Nothing is kept here.")
    assert "otter" not in str(recalled())


@pytest.mark.parametrize("route", ROUTES)
def test_an_openai_request_names_collections_as_far_as_its_credential_allows(guarded, user, route):
    def cited(credential, **fields):
        with openai_client(guarded, credential) as client:
            reply = ask(client, route, user, QUESTION, "support", remember=False, **fields)
        return {source["collection"] for source in reply.sources}

    for naming in (
        {"collections": ["staff"]},
        {"recall": {"collections": ["staff"]}},
        {"headers": {"X-Backstory-Collections": "staff"}},
    ):
        for allowed in ("acme-key-0123456", token(user, backstory_collections=["staff"])):
            assert cited(allowed, **naming) == {"staff"}
        with pytest.raises(openai.PermissionDeniedError, match="may not read"):
            cited(token(user), **naming)
    assert cited(token(user), collections=["help"]) == {"help"}
    assert cited(token(user), collections=[]) == set()


def test_an_explained_answer_shows_a_token_only_what_it_may_read(guarded, user):
    with openai_client(guarded, "acme-key-0123456") as client:
        answer = ask(client, "responses", user, QUESTION, collections=["staff"]).message_id
    for claim, is_shown in (([], False), (["staff"], True)):
        credential = token(user, backstory_collections=claim)
        explained = by_json(guarded, credential, "ExplainAnswer", {"message_id": answer})
        assert (ANSWER in str(explained), explained["gone"]) == (is_shown, not is_shown)
