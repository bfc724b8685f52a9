"""Chat templates of the kinds that larger models bring."""

import re
from pathlib import Path

from google.protobuf.json_format import ParseDict

from backstory.v1.inference_pb2 import GenerateRequest
from backstory_inference.prompt.template import ChatTemplate, TemplateSource
from tests.inference.asking import WEATHER, said

WITH_TOOLS = Path(__file__).with_name("tools.jinja").read_text()
STRICT = """\
{% for message in messages %}
{% if message.role != ['user', 'assistant'][loop.index0 % 2] %}
{{ raise_exception('roles must alternate') }}
{% endif %}
[{{ message.role }}]{{ message.content }}{% endfor %}"""
CALL = {"id": "c1", "function": {"name": "get_weather", "arguments": '{"city": "Oslo"}'}}
TOOL_LOOP = [
    *said("Weather in {{ 7 * 7 }}?"),
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "Sunny"},
]


def render(jinja):
    request = ParseDict({"messages": TOOL_LOOP, "tools": [WEATHER]}, GenerateRequest())
    return str(ChatTemplate(TemplateSource(jinja)).render(request.messages, request.tools))


def test_a_template_that_knows_tools_writes_them_its_own_way():
    prompt = render(WITH_TOOLS)
    assert "<|im_start|>tool\nSunny" in prompt and "You may call" not in prompt
    assert '"arguments": {"city": "Oslo"}' in prompt and "{{ 7 * 7 }}" in prompt


def test_a_template_that_takes_only_alternating_turns_is_given_everything_so():
    _, asked, called, returned = re.split(r"\[user\]|\[assistant\]", render(STRICT))
    assert "Be brief." in asked and "get_weather" in asked and "Weather in" in asked
    assert "Oslo" in called and "Sunny" in returned
