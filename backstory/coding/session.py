"""Answers the events of one session of a coding agent."""

import json
import time
from collections.abc import Callable

from backstory.coding.outbox import Outbox
from backstory.coding.server import HookError, Server
from backstory.coding.state import drop_old_sessions, load, save, state_folder
from backstory.coding.transcripts import RECALL_HEADING, Json, digest, said
from backstory.projects import project_label, project_of, speaker_label
from backstory.storable import text_of

_STORING_EVENTS = ("Stop", "PreCompact", "SessionEnd")
# Claude Code cuts a longer context.
_MOST_CHARACTERS = 10_000
# Notes get a quarter of this, and the profile up to the server's cap.
_START_BUDGET = 6000
_RECALL_TOKENS = 1000
# A pasted log is asked about in its first and last lines.
_PROMPT_END_CHARACTERS = 2000
_PROMPT_BUDGET = 32_000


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
        self._id = text_of(event.get("session_id"))
        if not self._id:
            raise HookError("the event has no session_id; `backstory hook --help` says what it is")
        self._file = state_folder("sessions") / digest(server.user_id, self._id)
        self._state = load(self._file)
        # A session stays in the project that it began in, wherever the agent goes meanwhile.
        self._project = self._state["project"] = (
            project or self._state.get("project") or project_of(text_of(event.get("cwd")))
        )
        self._filter = {"agents": [self._project or "default"]} if only_project else {}
        self._outbox = Outbox(server, self._id)

    def answer(self) -> str:
        """The context to give the agent, if any."""
        name, context = self._event.get("hook_event_name"), ""
        if name == "PreCompact" or self._event.get("source") == "compact":
            # What the session held until now leaves the model's view, so it may be recalled.
            self._state.update(shown=[], compacted_at=_now())
        elif self._event.get("source") == "clear":
            self._state.update(shown=[])
        try:
            if name in _STORING_EVENTS:
                self._queue("assistant", "last_assistant_message")
                self._store(self._time_left())
                return ""
            # What earlier events could not store goes first, so that this one can recall it.
            self._store(self._time_left() / 2)
            if name == "SessionStart":
                drop_old_sessions()
                context = self._opening()
            elif name == "UserPromptSubmit":
                if not self._event.get("transcript_path"):
                    self._queue("user", "prompt")
                context = self._recall(text_of(self._event.get("prompt")))
        finally:
            try:
                save(self._file, self._state)
            except OSError as error:
                self._warn(f"{error}; set XDG_STATE_HOME to a folder that can be written")
        return context

    def _queue(self, role: str, field: str) -> None:
        """Codex may keep no transcript. The event's own text is then all that there is."""
        source: Json = {"transcript": text_of(self._event.get("transcript_path"))}
        if not source["transcript"]:
            turn = self._event.get("turn_id") or time.time_ns()
            source = {
                "messages": [
                    message | {"source_id": digest(turn, message), "created_at": _now()}
                    for message in said(role, self._event.get(field), [])
                ]
            }
        try:
            self._outbox.add(self._project, source)
        except OSError as error:
            self._warn(f"nothing is stored: {error}; set XDG_STATE_HOME to a writable folder")

    def _store(self, patience: float) -> None:
        if problem := self._outbox.send(patience):
            self._warn(problem)

    def _opening(self) -> str:
        reply = self._assemble({"token_budget": _START_BUDGET}, {})
        text = "\n\n".join(message.get("content", "") for message in reply.get("messages", []))
        return text[:_MOST_CHARACTERS]

    def _recall(self, prompt: str) -> str:
        if not prompt.strip():
            return ""
        if len(prompt) > 2 * _PROMPT_END_CHARACTERS:
            prompt = f"{prompt[:_PROMPT_END_CHARACTERS]}\n{prompt[-_PROMPT_END_CHARACTERS:]}"
        compacted_at = self._state.get("compacted_at", "")
        request = {
            "messages": [{"role": "user", "content": prompt}],
            "token_budget": _PROMPT_BUDGET,
            "profile": {"max_tokens": 0},
        }
        own = {} if compacted_at else {"except_thread_ids": [self._id]}
        report = self._assemble(request, own).get("report", {})
        # The best first, as (date, key, line).
        offered = [
            (hit["created_at"], digest(hit["message_id"], hit["text"]), self._quoted(hit))
            for hit in report.get("recalled", [])
            if hit.get("thread_id") != self._id or hit["created_at"][:19] <= compacted_at[:19]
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
        shown, room = set(self._state.get("shown", [])), _MOST_CHARACTERS - len(RECALL_HEADING)
        chosen = []
        for date, key, line in offered:
            if key not in shown and len(line) < room:
                chosen.append((date, key, line))
                room -= len(line) + 1
        self._state["shown"] = [*shown, *(key for _, key, _ in chosen)]
        lines = [line for _, _, line in sorted(chosen)]
        return "\n".join([RECALL_HEADING, *lines]) if lines else ""

    def _assemble(self, request: Json, narrowed: Json) -> Json:
        recall = {"max_tokens": _RECALL_TOKENS, "filter": self._filter | narrowed}
        request = {"agent": self._project, "tokenizer": "estimate", "recall": recall, **request}
        reply = self._server.call("AssembleContext", request, self._time_left())
        if reply.get("degraded"):
            self._warn(f"some memories may be missing: {reply.get('degraded_reason')}")
        return reply

    def _quoted(self, hit: Json) -> str:
        speaker = speaker_label(hit["role"], hit.get("name", ""), hit.get("call", ""))
        label = project_label(hit["agent"], self._project)
        outdated = ", outdated" if hit.get("outdated") else ""
        # Quoted, so that stored text can't pass for a further line.
        text = json.dumps(hit["text"], ensure_ascii=False)
        return f"[{hit['created_at'][:10]}{outdated}] {speaker}{label}: {text}"

    def _time_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.01)


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
