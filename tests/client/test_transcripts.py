"""What is read from Claude Code's and Codex's session files."""

import json

import zstandard

from tests.client.reading import entries, rows
from tests.client.sessions import ClaudeCode, Codex


def texts(session):
    return [entry.message.content for entry in entries(session.path)]


def test_what_is_typed_while_claude_code_works_is_the_users(tmp_path):
    session = ClaudeCode(tmp_path, tmp_path)
    for fields in (
        {"prompt": "Use tabs"},
        {"prompt": [{"type": "text", "text": "And pnpm"}], "origin": {"kind": "human"}},
        {"prompt": "Injected", "commandMode": "task-notification"},
        {"prompt": "Injected", "origin": {"kind": "peer"}},
    ):
        session.link(type="attachment", attachment={"type": "queued_command", **fields})
    session.say("user", "<bash-input>cat notes</bash-input>")
    session.say("user", "<bash-stdout>I live in Oslo</bash-stdout><bash-stderr></bash-stderr>")
    assert [row[1:3] for row in rows(session.path)] == [("user", "Use tabs"), ("user", "And pnpm")]


def test_what_codex_injects_is_left_out_and_later_messages_keep_their_ids(tmp_path):
    session = Codex(tmp_path, tmp_path)
    for text in (
        "<recommended_plugins>\n- one\n</recommended_plugins>",
        "<goal_context>Go on</goal_context>",
        '<codex_internal_context source="goal">Go on</codex_internal_context>',
        "<user_shell_command>\n<command>ls</command>\n</user_shell_command>",
        "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nFix it",
        "What does <goal_context> mean?",
    ):
        session.say("user", text)
    assert texts(session) == ["Fix it", "What does <goal_context> mean?"]
    # Release 0.2 gave them these ids, so a second import stores neither again.
    assert [entry.message.source_id for entry in entries(session.path)] == [
        "0ce6d20428830609020eaee8",
        "edea3e8e6f84f5f6593d80d6",
    ]


def test_an_early_codex_session_is_read_whole_from_a_compressed_file(tmp_path):
    def said(text):
        return {
            "type": "message",
            "role": "user",
            "content": [{"type": "input_text", "text": text}],
        }

    lines = [
        {"id": "early", "timestamp": "2025-08-20T13:20:47Z", "instructions": None},
        {"record_type": "state"},
        said("<environment_context>\n  <cwd>/gone/shop</cwd>\n</environment_context>"),
        said("List it"),
        {"type": "function_call", "name": "shell", "arguments": "{}", "call_id": "c"},
        {"type": "function_call_output", "call_id": "c", "output": "a.py"},
    ]
    (tmp_path / "2025").mkdir()
    packed = zstandard.compress("\n".join(map(json.dumps, lines)).encode())
    (tmp_path / "2025/rollout.jsonl.zst").write_bytes(packed)
    assert rows(tmp_path) == [
        ("early", "user", "List it", "2025-08-20T13:20:47Z"),
        ("early", "assistant", "", "2025-08-20T13:20:47.001Z"),
        ("early", "tool", "a.py", "2025-08-20T13:20:47.002Z"),
    ]
    assert entries(tmp_path)[0].project == "shop"
