#!/bin/sh
# Every RPC is also a JSON route.
set -eu
user=${BACKSTORY_USER:-ada}

memory() {
    curl --silent --show-error --fail-with-body --header 'Content-Type: application/json' \
        --data @- "${BACKSTORY_URL:-http://127.0.0.1:8080}/backstory.v1.MemoryService/$1"
    echo
}

memory AppendMessages <<JSON
{"user_id": "$user", "thread_id": "curl", "messages": [{"role": "user", "content": "My dog is called Biscuit."}]}
JSON
memory Search <<JSON
{"user_id": "$user", "query": "What is my dog called?", "limit": 1}
JSON
