import pytest

from tests.gateway.talk import openai_client, write_presets
from tests.harness import Service
from tests.harness.scripted_model import ScriptedModel

PRESETS = {
    "hasty": {"timeout_seconds": 5},
    "guessing": {"aliases": ["gpt-4o", "org/model"], "memory": {"default_thread": "auto"}},
    "twin": {"memory": {"agent": "default"}},
    "amnesiac": {"memory": {"recall": {"max_tokens": 0}}},
    "insular": {
        "memory": {
            "recall": {"filter": {"agents": ["insular"]}},
            "tools": ["search_memory", "forget"],
        }
    },
    "narrow": {
        "memory": {
            "thread_window": {"max_context_tokens": 60},
            "summary": {"enabled": False},
            "recall": {"max_tokens": 0},
        }
    },
    "folding": {
        "memory": {"thread_window": {"max_context_tokens": 400}, "summary": {"keep_messages": 2}}
    },
    "verbatim": {"memory": {"redaction": {"phone_numbers": False}, "extract_facts": False}},
    "tuned": {
        "model": "large",
        "sampling": {"temperature": 0.5, "top_k": 7, "stop": ["END"], "max_tokens": 96},
        "memory": {"tokenizer": "estimate", "recall": {"retrieval": {"index_cache": False}}},
    },
    "roomy": {"model": "roomy", "memory": {"tokenizer": "estimate"}},
    "discreet": {"memory": {"tools": ["search_memory", "remember", "forget"]}},
    "handy": {
        "model": "handy",
        "memory": {"tokenizer": "estimate", "optional_tools": ["forget", "unforget"]},
    },
    "clumsy": {
        "model": "clumsy",
        "memory": {"tokenizer": "estimate", "optional_tools": ["forget"]},
    },
    "coloradan": {"time_zone": "America/Denver"},
    "scribe": {
        "memory": {
            "tools": ["add_note", "read_notes", "search_memory", "fetch_reference"],
            "max_tool_steps": 2,
        }
    },
}


@pytest.fixture(scope="session")
def model():
    scripted = ScriptedModel()
    yield scripted
    scripted.stop()


@pytest.fixture(scope="session")
def peers(memory, model, tmp_path_factory) -> dict:
    """The settings of a gateway before the real memory service and the scripted model."""
    agents = write_presets(tmp_path_factory.mktemp("agents"), **PRESETS)
    return {"memory_address": memory.address, "inference_address": model.address, "agents": agents}


@pytest.fixture(scope="session")
def gateway(peers):
    with Service("gateway", **peers, allowed_origins="https://app.example") as service:
        yield service


@pytest.fixture
def client(gateway):
    with openai_client(gateway) as connected:
        yield connected
