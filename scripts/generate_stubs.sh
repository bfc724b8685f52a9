#!/bin/sh
# Writes the Python stubs of protos/ under the folder $1, as backstory/v1/*.
set -eu
protoc=".venv/bin/python -m grpc_tools.protoc -Iprotos"
$protoc --python_out="$1" --pyi_out="$1" protos/backstory/v1/*.proto
# A file with no service would get an empty _grpc module.
grep -l '^service ' protos/backstory/v1/*.proto | xargs $protoc --grpc_python_out="$1"
