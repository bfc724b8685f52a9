import subprocess
import sys
from typing import get_args

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from backstory.errors import InvalidArgument, NotFound
from backstory.tools import AGENT_TOOLS
from backstory.v1.inference_pb2 import GetModelResponse, Sampling
from backstory_gateway.agents import preset
from backstory_gateway.agents.catalogue import Catalogue
from backstory_gateway.chat.context import begin_request, keys_set
from backstory_gateway.chat.request import TurnRequest
from tests.gateway.talk import write_presets
from tests.harness import environment

SCHEMA = preset.Preset.model_json_schema()


def request_of(agent, device="cpu"):
    turn = TurnRequest(agent=agent, user_id="u", thread_id="t", messages=[])
    return begin_request(turn, GetModelResponse(context_tokens=4096, device=device), 96, [])


@pytest.mark.parametrize("cap", [None, 0, 50])
def test_a_preset_caps_the_profile_or_turns_it_off(tmp_path, cap):
    agents = write_presets(tmp_path, capped={"memory": {"profile": {"max_tokens": cap}}})
    options = request_of(Catalogue(agents).find("capped")).context.profile
    assert (options.max_tokens if options.HasField("max_tokens") else None) == cap


def test_a_preset_can_name_every_agent_tool():
    assert set(get_args(preset.MemoryTool)) == {*AGENT_TOOLS, "remember", "forget", "unforget"}


def test_a_folder_adds_to_the_built_in_agents_and_can_replace_them(tmp_path):
    agents = Catalogue(write_presets(tmp_path, default={}, coach={"aliases": ["gpt-4o"]}))
    assert [agent.name for agent in agents] == ["coach", "default", "stateless"]
    assert agents.find("").prompt == "You are default."
    assert agents.find("gpt-4o").name == "coach"
    with pytest.raises(NotFound, match="coach, default, stateless, gpt-4o"):
        agents.find("Coach")


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"temprature": 1}, "temprature"),
        ({"memory_policy": "forever"}, "memory_policy"),
        ({"memory": {"thread_window": {"max_context_tokens": 0}}}, "window.max_context_tokens"),
        ({"memory": {"recall": {"max_tokens": "256"}}}, "memory.recall.max_tokens"),
        ({"memory": {"tools": ["shell"]}}, "memory.tools.0"),
        ({"memory": {"agent": "backstory:x"}}, "memory.agent"),
        ({"memory_policy": "none", "memory": {"tools": ["add_note"]}}, "memory: has no effect"),
        ({"prompt_file": "absent.md"}, "prompt_file.*absent.md"),
        ({"aliases": ["stateless"]}, "aliases"),
    ],
)
def test_a_bad_preset_is_refused_by_file_and_key(tmp_path, keys, named):
    with pytest.raises(InvalidArgument, match=rf"coach\.agent\.json: .*{named}"):
        Catalogue(write_presets(tmp_path, coach=keys))


def test_a_bad_preset_stops_the_start(tmp_path):
    agents = write_presets(tmp_path, coach={"colour": "red"})
    started = subprocess.run(
        [sys.executable, "-m", "backstory_gateway"],
        env=environment(memory_address="unused", agents=agents),
        capture_output=True,
        text=True,
    )
    assert started.returncode == 78
    assert "coach.agent.json: colour: unknown key" in started.stderr


def test_a_folder_without_presets_is_taken_for_a_mistake(tmp_path):
    (tmp_path / "coach.json").write_text("{}")
    with pytest.raises(InvalidArgument, match=r"NAME\.agent\.json"):
        Catalogue(tmp_path)


def test_a_preset_saved_with_a_byte_order_mark_loads(tmp_path):
    file = write_presets(tmp_path, coach={}) / "coach.agent.json"
    file.write_text(file.read_text(), encoding="utf-8-sig")
    assert Catalogue(tmp_path).find("coach").remembers


def test_the_recall_cap_follows_the_device_unless_it_is_set(tmp_path):
    agents = Catalogue(write_presets(tmp_path, off={"memory": {"recall": {"max_tokens": 0}}}))
    caps = [
        request_of(agents.find(name), device).context.recall.max_tokens
        for name, device in [("default", "cpu"), ("default", "gpu"), ("off", "gpu")]
    ]
    assert caps == [256, 1024, 0]


def test_an_upstream_model_is_counted_with_its_own_tokenizer(tmp_path):
    agent = Catalogue(write_presets(tmp_path, big={"model": "large"})).find("big")
    assert request_of(agent).context.tokenizer == "model:large"


ANY_VALUE = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)
PLAUSIBLE = st.sampled_from([True, False, 0, 1, 0.5, 2**31, "auto", ["user"], {"a": 1}, "\0"])


def key_paths(schema, path=()):
    for key, value in schema["properties"].items():
        yield (*path, key)
        if "$ref" in value:
            yield from key_paths(SCHEMA["$defs"][value["$ref"].rpartition("/")[2]], (*path, key))


@settings(
    max_examples=400,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    st.sampled_from(list(key_paths(SCHEMA))),
    PLAUSIBLE | ANY_VALUE,
    st.none() | st.tuples(st.integers(0, 60), st.binary(max_size=2)),
)
def test_any_file_is_refused_by_name_or_gives_a_usable_agent(tmp_path, path, value, damage):
    for key in reversed(path):
        value = {key: value}
    file = write_presets(tmp_path, fuzzed=value) / "fuzzed.agent.json"
    if damage:
        at, inserted = damage
        file.write_bytes(file.read_bytes()[:at] + inserted + file.read_bytes()[at:])
    try:
        agent = Catalogue(tmp_path).find("fuzzed")
    except InvalidArgument as refusal:
        assert "fuzzed.agent.json" in refusal.message
    else:
        assert request_of(agent).context.token_budget == 4000
        assert Sampling(**keys_set(agent.preset.sampling)).max_tokens > 0
