import json
import struct
from urllib.parse import quote

import pytest
from google.protobuf import json_format
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from backstory.v1.message_pb2 import Message
from backstory_gateway.web import proto_json
from tests.gateway.talk import contents, said, stored
from tests.harness.calls import METHODS

MEMORY = "/backstory.v1.MemoryService"


def append(gateway, user, message: str):
    body = f'{{"user_id": "{user}", "thread_id": "t", "messages": [{message}]}}'
    return gateway.http.post(f"{MEMORY}/AppendMessages", content=body)


def test_either_case_goes_in_and_snake_case_with_defaults_comes_out(gateway, user):
    gateway.call("AppendMessages", userId=user, thread_id="t", messages=said("Zoë 🦩"))
    reply = gateway.call("ListMessages", user_id=user, threadId="t")
    assert reply["next_page_token"] == ""
    assert {"content": "Zoë 🦩", "tool_calls": []}.items() <= reply["messages"][0].items()


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ('"contnet": "x"', "contnet"),
        ('"content": 7', "content"),
        ('"content": "a\\u0000"', "U+0000"),
        ('"content": "a\\ud83d"', "messages[0].content holds a lone surrogate"),
        ('"metadata": {"\\udc00": 1}', "a key of messages[0].metadata"),
        ('"metadata": {"a": 1e999}', "finite"),
        ('"metadata": {"a": NaN}', "finite"),
        ('"metadata": {"a": 1' + "0" * 400 + "}", "too large"),
        ('"created_at": "2024-03-15T09:30:00"', "created_at must be a time with its zone"),
        ('"created_at": "2024-03-15"', "created_at must be a time with its zone"),
        ('"created_at": 1710495000', "created_at must be a time with its zone"),
        ('"created_at": "0001-01-01T00:00:00+14:00"', "created_at"),
        ('"created_at": "9999-12-31T23:59:59-14:00"', "created_at"),
        ('"tool_calls": [7]', "tool_calls"),
        ('"content": "x",', "not JSON"),
    ],
)
def test_bad_input_is_refused_by_name(gateway, user, fields, named):
    response = append(gateway, user, f'{{"role": "user", {fields}}}')
    assert response.status_code == 400
    assert named in response.json()["error"]["message"]
    assert not contents(gateway, user)


@pytest.mark.parametrize("body", [b"[]", b"null", b"\xff", b"user_id=a"])
def test_a_body_that_is_no_json_object_is_refused(gateway, body):
    response = gateway.http.post(f"{MEMORY}/Search", content=body)
    assert (response.status_code, response.json()["error"]["reason"]) == (400, "BAD_JSON")


def test_an_offset_is_kept_as_its_instant(gateway, user):
    append(gateway, user, '{"role":"user","content":"x","created_at":"2024-03-15T09:30:00+02:00"}')
    assert stored(gateway, user)[0]["created_at"] == "2024-03-15T07:30:00Z"


def test_the_deepest_json_that_is_accepted_can_be_read_back(gateway, user):
    def nested(levels):
        return '{"a":' * levels + "1" + "}" * levels

    message = '{"role": "user", "content": "deep", "metadata": %s}'
    assert append(gateway, user, message % nested(29)).status_code == 200
    assert stored(gateway, user)[0]["metadata"] == json.loads(nested(29))
    assert gateway.call("Search", user_id=user, query="deep")["hits"]
    assert gateway.call("AssembleContext", user_id=user, thread_id="t", messages=said("x"))
    for levels in (30, 100_000):
        error = append(gateway, user, message % nested(levels)).json()["error"]
        assert "BACKSTORY_MAX_JSON_DEPTH" in error["message"]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("POST", f"{MEMORY}/Guess", 404),
        ("GET", f"{MEMORY}/Search", 405),
        ("POST", "/backstory.v1.TurnService/BeginTurn", 404),
    ],
)
def test_an_unknown_route_says_what_routes_look_like(gateway, method, path, status):
    response = gateway.http.request(method, path)
    assert (response.status_code, response.json()["error"]["reason"]) == (status, "ROUTE_NOT_FOUND")


def test_an_export_streams_out_and_in_as_json_lines(gateway, user):
    gateway.call("AppendMessages", user_id=user, thread_id="t", messages=said("One", "Two"))
    export = gateway.http.post(f"{MEMORY}/ExportUser", json={"user_id": user})
    lines = [line for reply in export.iter_lines() for line in json.loads(reply)["lines"]]
    body = [json.dumps({"user_id": f"{user}-copy", "lines": [line]}) + "\r\n" for line in lines]

    broken = gateway.http.post(f"{MEMORY}/ImportUser", content=body[0] + "{oops\n")
    assert broken.json()["error"]["reason"] == "BAD_JSON"
    pieces = (piece.encode() for line in body for piece in (line[:9], line[9:]))
    assert gateway.http.post(f"{MEMORY}/ImportUser", content=pieces).json()["messages"] == 2
    assert contents(gateway, f"{user}-copy") == ["One", "Two"]


def test_memories_are_listed_and_deleted_by_encoded_ids(gateway, user):
    users = [user, f"{user}/b", f"{user}%2Fb", f"{user} ü\n."]
    for owner in users:
        gateway.call("PutFact", user_id=owner, type="fact", key="path:a/b%", value=repr(owner))

    for owner in users:
        path = f"/memories/{quote(owner, safe='')}"
        (fact,) = gateway.http.get(path).json()["memories"]
        assert (fact["type"], fact["key"], fact["value"]) == ("fact", "path:a/b%", repr(owner))
        fact_path = f"{path}/fact/{quote(fact['key'], safe='')}"
        assert gateway.http.delete(fact_path).json()["deleted"] == 1
        assert gateway.http.delete(fact_path).status_code == 404
        assert gateway.http.get(path).json() == {"memories": []}


@pytest.mark.parametrize("path", ["", "u", "u/fact", "/fact/key", "u/fact/", "%ff/fact/key"])
def test_a_delete_without_every_id_is_refused(gateway, path):
    assert gateway.http.delete(f"/memories/{path}").status_code == 400


def test_grpc_has_health_and_reflects_only_the_public_services(gateway):
    reply = health_pb2_grpc.HealthStub(gateway.channel).Check(health_pb2.HealthCheckRequest())
    assert reply.status == reply.SERVING
    services = ProtoReflectionDescriptorDatabase(gateway.channel).get_services()
    assert {name for name in services if name.startswith("backstory")} == {
        "backstory.v1.ChatService",
        "backstory.v1.MemoryService",
    }


@pytest.mark.parametrize("seconds", [-30_000_000_000, -1, 0, 1_710_495_000, 220_000_000_000])
def test_times_print_as_protobufs_own_printer_has_them(seconds):
    for nanos in (0, 1, 1000, 120_000, 5_000_000, 500_000_000, 999_999_999):
        message = Message(created_at={"seconds": seconds, "nanos": nanos})
        assert proto_json.as_dict(message)["created_at"] == message.created_at.ToJsonString()


def filled(message):
    """The message with something in every field."""
    if message.DESCRIPTOR.name == "Struct":
        message.update({"a": [1, 2.5, None, {"b": True}]})
        return message
    for field in message.DESCRIPTOR.fields:
        target = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            target["key"] = sample(field.message_type.fields_by_name["value"])
        elif field.message_type:
            filled(target.add() if hasattr(target, "add") else target)
        elif hasattr(target, "append"):
            target.append(sample(field))
        else:
            setattr(message, field.name, sample(field))
    return message


def sample(field):
    if field.type == field.TYPE_BYTES:
        return b"\xff\xfe"
    return {field.CPPTYPE_STRING: "é", field.CPPTYPE_FLOAT: 0.1}.get(field.cpp_type, 1)


@pytest.mark.parametrize("fill", [filled, lambda message: message], ids=["full", "empty"])
def test_every_response_prints_as_protobufs_own_printer_has_it(fill):
    def as_float32(text):
        return struct.pack("f", float(text))

    for method in METHODS.values():
        message = fill(GetMessageClass(method.output_type)())
        expected = json_format.MessageToJson(
            message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
        )
        printed = json.loads(proto_json.dump(message), parse_float=as_float32)
        assert printed == json.loads(expected, parse_float=as_float32)
