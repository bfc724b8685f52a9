"""An RPC by its name, with dictionaries in and out, by gRPC or by the JSON routes."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import grpc
import httpx
from google.protobuf import json_format
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message_factory import GetMessageClass

from backstory.errors import InvalidArgument, from_json, from_rpc_error
from backstory.v1 import chat_pb2, inference_pb2, memory_pb2, turn_pb2

TIMEOUT_SECONDS = 180
METHODS = {
    method.name: method
    for module in (chat_pb2, inference_pb2, memory_pb2, turn_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}


def route(method: MethodDescriptor) -> str:
    return f"/{method.containing_service.full_name}/{method.name}"


def call_json(
    http: httpx.Client, method: MethodDescriptor, fields: dict, headers: Mapping[str, str]
) -> dict:
    headers = {"content-type": "application/json", **headers}
    response = http.post(route(method), content=json.dumps(fields), headers=headers)
    if response.is_error:
        raise from_json(response.json())
    return response.json()


def call_grpc(
    channel: grpc.Channel, method: MethodDescriptor, requests: Iterable[dict], metadata: list
) -> Any:
    """A streamed response comes back as a list."""
    request_type, response_type = map(GetMessageClass, (method.input_type, method.output_type))
    try:
        sent = [json_format.ParseDict(fields, request_type()) for fields in requests]
    except json_format.ParseError as error:
        raise InvalidArgument("BAD_REQUEST", str(error)) from None
    rpc = channel.stream_stream(
        route(method), request_type.SerializeToString, response_type.FromString
    )
    try:
        responses = [
            json_format.MessageToDict(
                response,
                preserving_proto_field_name=True,
                always_print_fields_with_no_presence=True,
            )
            for response in rpc(iter(sent), timeout=TIMEOUT_SECONDS, metadata=metadata)
        ]
    except grpc.RpcError as failure:
        raise from_rpc_error(failure) from None
    return responses if method.server_streaming else responses[0]
