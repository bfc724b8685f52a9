"""Answers the events of one session of a coding agent."""

import json
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from backstory.coding.outbox import Outbox
from backstory.coding.relevance import likely_to_help
from backstory.coding.repositories import Repository
from backstory.coding.server import HookError, Server
from backstory.coding.state import drop_old_sessions, load, save, state_folder
from backstory.coding.transcripts import RECALL_HEADING, Json, digest, own_words, said
from backstory.projects import project_label, speaker_label
from backstory.storable import text_of

_STORING_EVENTS = ("Stop", "Interrupt", "PreCompact", "SessionEnd")
_TOOL_EVENTS = ("PostToolUse", "PostToolUseFailure")
# Claude Code cuts a context at this many characters, and Codex at about as many bytes.
_MOST_BYTES = 10_000
# Notes get a quarter of this.
_START_BUDGET = 6000
_PROFILE_TOKENS = 1500
_RECALL_TOKENS = 1000
_RECALL_BYTES = 4000
_PROMPT_END_LINES = 2
_PROMPT_END_CHARACTERS = 2000
_PROMPT_BUDGET = 32_000
# A shorter prompt, such as "yes", only tells the agent to go on.
_SHORTEST_PROMPT = 6
_ASKS_FOR_OPENING = r"(?i)\b(le(ave|ft) off|where (were|are) we|what('s| is| was) (still|left))\b"
_STEP_CHARACTERS = 500
_RESULT_CHARACTERS = 120


class Session:
    def __init__(
        self,
        server: Server,
        event: Json,
        *,
        project: str,
        only_project: bool,
        deadline: float,
        warn: Callable[[str], None],
    ) -> None:
        self._server, self._event, self._deadline, self._warn = server, event, deadline, warn
        self._only_project = only_project
        self._id = text_of(event.get("session_id"))
        if not self._id:
            raise HookError("the event has no session_id; `backstory hook --help` says what it is")
        self._file = state_folder("sessions") / digest(server.user_id, self._id)
        self._state = load(self._file)
        # A session stays in the project that it began in, wherever the agent goes meanwhile.
        if project:
            self._state.update(project=project, repository={"name": project})
        elif "repository" not in self._state:
            self._state["repository"] = vars(Repository.around(text_of(event.get("cwd"))))
        self._outbox = Outbox(server, self._id)

    def answer(self) -> str:
        """The context to give the agent, if any."""
        name = self._event.get("hook_event_name")
        if name == "PreCompact" or self._event.get("source") == "compact":
            # What the session held until now leaves the model's view, so it may be recalled.
            self._state.update(shown=[], compacted_at=_now(), lacks_opening=True)
        elif self._event.get("source") == "clear":
            self._state.update(shown=[])
        before = dict(self._state)
        try:
            if name == "SessionStart":
                return self._start()
            if name == "UserPromptSubmit":
                return self._prompt()
            if name in _TOOL_EVENTS:
                return self._fix()
            if name in _STORING_EVENTS:
                self._stop()
            return ""
        finally:
            try:
                # Tools run side by side, and one with nothing to record must not undo another's.
                if name not in _TOOL_EVENTS or self._state != before:
                    save(self._file, self._state)
            except OSError as error:
                self._warn(f"set XDG_STATE_HOME to a folder that can be written ({error})")

    def _start(self) -> str:
        self._state["lacks_opening"] = True
        # What earlier events could not store goes first, so that the opening can hold it.
        self._store(self._time_left() / 2)
        drop_old_sessions()
        return self._opening()

    def _prompt(self) -> str:
        if self._outbox.is_due():
            self._store(self._time_left() / 2)
        # No event may follow an interrupt. The job then waits for another session to send it.
        self._queue("user", "prompt", can_wait=bool(self._event.get("transcript_path")))
        prompt = _ends(own_words(text_of(self._event.get("prompt"))))
        is_due = self._state.get("lacks_opening") or re.search(_ASKS_FOR_OPENING, prompt)
        opening = self._opening() if is_due else ""
        try:
            recalled = self._recall(
                prompt, min(_RECALL_BYTES, _MOST_BYTES - len(opening.encode()) - 2)
            )
        except HookError as error:
            self._warn(str(error))
            return opening
        return f"{opening}\n\n{recalled}".strip()

    def _stop(self) -> None:
        is_behind = self._transcript_lacks(text_of(self._event.get("last_assistant_message")))
        self._queue("assistant", "last_assistant_message")
        self._store(self._time_left())
        if is_behind:
            self._queue("assistant", "last_assistant_message", can_wait=True)

    def _transcript_lacks(self, answer: str) -> bool:
        """Claude Code may write its last answer only after the event."""
        end = json.dumps(answer.strip()[-40:], ensure_ascii=False)[1:-1].encode()
        with (
            suppress(OSError),
            Path(text_of(self._event.get("transcript_path"))).open("rb") as file,
        ):
            file.seek(max(file.seek(0, os.SEEK_END) - 20_000, 0))
            return end not in file.read()
        return False

    def _queue(self, role: str, field: str, *, can_wait: bool = False) -> None:
        """Codex may keep no transcript. The event's own text is then all that there is."""
        source: Json = {"transcript": text_of(self._event.get("transcript_path"))}
        if not source["transcript"]:
            turn = self._event.get("turn_id") or time.time_ns()
            text = text_of(self._event.get(field))
            source = {
                "messages": [
                    message | {"source_id": digest(turn, message), "created_at": _now()}
                    for message in said(role, own_words(text) if role == "user" else text, [])
                ]
            }
        source["repository"] = self._state["repository"]
        try:
            self._outbox.add(self._state.get("project", ""), source, can_wait=can_wait)
        except OSError as error:
            self._warn(f"set XDG_STATE_HOME to a folder that can be written ({error})")

    def _store(self, patience: float) -> None:
        for problem in self._outbox.send(patience):
            self._warn(problem)

    def _opening(self) -> str:
        request = {"token_budget": _START_BUDGET, "profile": {"max_tokens": _PROFILE_TOKENS}}
        messages = self._assemble(request, {}).get("messages", [])
        self._state["lacks_opening"] = False
        text = "\n\n".join(message.get("content", "") for message in messages)
        return text.encode()[:_MOST_BYTES].decode(errors="ignore")

    def _recall(self, prompt: str, room: int) -> str:
        if len(prompt) < _SHORTEST_PROMPT and prompt.isascii():
            return ""
        request = {
            "messages": [{"role": "user", "content": prompt}],
            "token_budget": _PROMPT_BUDGET,
            "profile": {"max_tokens": 0},
        }
        report = self._assemble(request, self._out_of_view()).get("report", {})
        compacted_at = self._state.get("compacted_at", "")
        hits = [
            hit
            for hit in report.get("recalled", [])
            if hit.get("thread_id") != self._id or hit["created_at"][:19] <= compacted_at[:19]
        ]
        # The best first, as (date, key, line).
        offered = [
            (
                hit["created_at"],
                digest(hit["message_id"], hit["text"]),
                "\n  later: ".join(map(self._quoted, [hit, *_later_words(hit, report)])),
            )
            for hit in likely_to_help(hits, prompt, self._project())
        ]
        # A fact that was read from a message is recalled as that message, with its project.
        offered += [
            (
                "",
                digest(fact["key"], fact["value"]),
                json.dumps({fact["key"]: fact["value"]}, ensure_ascii=False),
            )
            for fact in report.get("facts", [])
            if not fact.get("pinned") and not any(one.get("message_id") for one in fact["sources"])
        ]
        shown, room = set(self._state.get("shown", [])), room - len(RECALL_HEADING)
        chosen = []
        for date, key, line in offered:
            if key not in shown and len(line.encode()) < room:
                chosen.append((date, key, line))
                room -= len(line.encode()) + 1
        self._state["shown"] = [*shown, *(key for _, key, _ in chosen)]
        lines = [line for _, _, line in sorted(chosen)]
        return "\n".join([RECALL_HEADING, *lines]) if lines else ""

    def _fix(self) -> str:
        from backstory.coding.fixes import earlier_fix, error_lines, error_words

        # Claude Code has an event for failures. Codex reports every command in the same way.
        has_failed = self._event["hook_event_name"] == "PostToolUseFailure"
        output = text_of(self._event.get("error" if has_failed else "tool_response"))
        lines = error_lines(output, has_failed=has_failed)
        key, shown = digest(error_words(lines)), self._state.get("shown", [])
        if not lines or key in shown or self._event.get("is_interrupt"):
            return ""
        narrowed = self._filter() | self._out_of_view()
        if "compacted_at" in self._state:
            narrowed["until"] = self._state["compacted_at"]
        hits = earlier_fix(self._call, lines, narrowed, has_failed=has_failed)
        if not hits:
            return ""
        self._state["shown"] = [*shown, key]
        failure, *steps = (
            self._quoted(hit, _RESULT_CHARACTERS if hit["role"] == "tool" else _STEP_CHARACTERS)
            for hit in hits
        )
        return "\n".join(
            [RECALL_HEADING, "This error was met before:", failure, "What followed:", *steps]
        )

    def _assemble(self, request: Json, narrowed: Json) -> Json:
        recall = {"max_tokens": _RECALL_TOKENS, "filter": self._filter() | narrowed}
        request = {"agent": self._project(), "tokenizer": "estimate", "recall": recall, **request}
        reply = self._call("AssembleContext", request)
        if reply.get("degraded"):
            self._warn(f"some memories may be missing ({reply.get('degraded_reason')})")
        return reply

    def _project(self) -> str:
        if "project" not in self._state:
            self._state["project"] = Repository(**self._state["repository"]).project(self._call)
        return str(self._state["project"])

    def _filter(self) -> Json:
        return {"agents": [self._project() or "default"]} if self._only_project else {}

    def _out_of_view(self) -> Json:
        return {} if "compacted_at" in self._state else {"except_thread_ids": [self._id]}

    def _quoted(self, hit: Json, most_characters: int = _MOST_BYTES) -> str:
        speaker = speaker_label(hit["role"], hit.get("name", ""), hit.get("call", ""))
        label = project_label(hit["agent"], self._project())
        outdated = ", outdated" if hit.get("outdated") else ""
        text = hit["text"][:most_characters] + "…" * (len(hit["text"]) > most_characters)
        # Quoted, so that stored text can't pass for a further line.
        text = json.dumps(text, ensure_ascii=False)
        return f"[{hit['created_at'][:10]}{outdated}] {speaker}{label}: {text}"

    def _call(self, method: str, request: Json) -> Json:
        return self._server.call(method, request, self._time_left())

    def _time_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.01)


def _later_words(hit: Json, report: Json) -> list[Json]:
    """What may overrule a passage, as hits. The report has each as a passage or a quotation."""
    quotations = [
        {"role": "user", "text": one["text"], "created_at": source["stated_at"], **source}
        for one in report.get("statements", [])
        if (source := one["source"]).get("message_id")
    ]
    by_id = {one["message_id"]: one for one in (*report["recalled"], *quotations)}
    return [by_id[name] for name in hit.get("corrected_by", []) if name in by_id]


def _ends(prompt: str) -> str:
    """A pasted log is asked about in its first and last lines, and the rest would drown those."""
    if len(prompt) <= 2 * _PROMPT_END_CHARACTERS:
        return prompt
    lines = list(filter(str.strip, prompt.splitlines()))
    first, last = "\n".join(lines[:_PROMPT_END_LINES]), "\n".join(lines[-_PROMPT_END_LINES:])
    return f"{first[:_PROMPT_END_CHARACTERS]}\n{last[-_PROMPT_END_CHARACTERS:]}"


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
