#!/bin/sh
# A streamed chat with no proto file: grpcurl learns the contract by reflection.
set -eu
address=${BACKSTORY_GRPC:-127.0.0.1:50051}

grpcurl -plaintext "$address" list
grpcurl -plaintext -d @ "$address" backstory.v1.ChatService/Chat <<JSON
{"user_id": "${BACKSTORY_USER:-ada}", "thread_id": "grpcurl", "text": "What is the capital of France?"}
JSON
