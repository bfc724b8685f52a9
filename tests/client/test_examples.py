"""Every example, and the README's code, against the real stack."""

import re

import pytest

from tests.harness import ROOT

EXAMPLES = ROOT / "examples"
RUNNERS = {".py": "python", ".sh": "sh", ".js": "node"}
PRINTS = {
    "autogen_agent.py": "Biscuit",
    "curl.sh": "Biscuit",
    "grpcurl.sh": "finish",
    "langgraph_agent.py": "Biscuit",
    "mcp_tools.py": "Biscuit",
    "openai_agents_sdk.py": "Biscuit",
    "openai_chat.py": "Recalled: .*Biscuit",
    "own_model.py": "Recalled: .*Biscuit",
    "node/grpc_chat.js": r"Paris(?s:.*)\[finished",
    "node/openai_chat.js": "Biscuit",
}


def test_no_example_goes_untested():
    files = [*EXAMPLES.glob("*.*"), *EXAMPLES.glob("node/*.js")]
    assert {str(file.relative_to(EXAMPLES)) for file in files} == PRINTS.keys()


@pytest.mark.parametrize("name", PRINTS)
def test_an_example_runs(run, name):
    example = EXAMPLES / name
    assert re.search(PRINTS[name], run(RUNNERS[example.suffix], example).stdout)


@pytest.mark.long
def test_a_client_generated_from_the_protos_chats(run):
    assert "[finished" in run("node", EXAMPLES / "node/grpc_chat.js").stdout


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/assistant.md", "docs/clients.md", "docs/forgetting.md", "docs/memory.md"],
)
def test_the_python_in_the_manual_runs(run, page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert run("python", "-c", "\n".join(blocks)).stdout


@pytest.mark.parametrize(
    ("section", "prints"),
    [
        ("An assistant with memory", r'"used_memories":\[[^]]*Biscuit'),
        ("A support bot with documents", r'"sources":\[[^]]*refunds\.md'),
        ("Memory for a coding agent", r'"additionalContext": .*ship\.sh'),
    ],
)
def test_a_walk_through_in_the_readme_ends_as_it_says(
    run, variables, stack, user, tmp_path, section, prints
):
    variables["XDG_STATE_HOME"] = str(tmp_path)
    text = (ROOT / "README.md").read_text().split(f"## {section}\n")[1].split("\n## ")[0]
    text = text.replace("http://127.0.0.1:8080", stack.http_url)
    text = re.sub(r"\b(ada|ben|demo|help)\b", user, text)
    for language, block in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        printed = run(language, "-c", block).stdout
    assert re.search(prints, printed)
