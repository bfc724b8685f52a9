"""Reads public sets into labelled conversations. Their labels are their authors'.

`python -m benchmarks.datasets PATH...` writes them as JSON Lines, for `backstory fit`.
"""

import gzip
import json
import re
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from backstory_memory.fitting.labelled import Conversation, LabelledQuestion, read_conversations

_UNANSWERABLE = 5
Json = dict[str, Any]


class QuotedQuestion(LabelledQuestion):
    # To show this sentence is to show the evidence.
    quote: str = ""
    kind: str = ""


def read_sets(paths: Iterable[Path]) -> dict[str, list[Conversation]]:
    return {path.name.partition(".")[0]: read_set(path) for path in paths}


def read_set(path: Path) -> list[Conversation]:
    """A folder of LoCoMo's files or of BEAM's folders, a `.jsonl.gz` of histories, or a file
    for `backstory fit`."""
    if path.name.endswith(".jsonl.gz"):
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            return [_history(json.loads(line)) for line in lines]
    if path.is_file():
        return read_conversations(path)
    found = [_beam(chat.parent) for chat in sorted(path.glob("*/chat.json"))]
    found += map(_locomo, sorted(path.glob("*.json")))
    if not found:
        sys.exit(f"{path} holds neither LoCoMo's N.json nor BEAM's N/chat.json; check DATA")
    return [_labelled(messages, questions) for messages, questions in found]


def _labelled(messages: list[Json], cited: list[tuple[str, set[str]]]) -> Conversation:
    messages = [message for message in messages if message["content"].strip()]
    ids = {message["id"] for message in messages}
    questions = [{"question": text, "evidence": sorted(keys & ids)} for text, keys in cited]
    return Conversation.model_validate(
        {"messages": messages, "questions": [q for q in questions if q["evidence"]]}
    )


def _history(history: Json) -> Conversation:
    questions = [QuotedQuestion.model_validate(question) for question in history["questions"]]
    return Conversation(messages=history["messages"], questions=questions)


def _locomo(path: Path) -> tuple[list[Json], list[tuple[str, set[str]]]]:
    data = json.loads(path.read_bytes())
    sessions = [key for key in data if re.fullmatch(r"session_\d+", key)]
    messages = []
    for session in sorted(sessions, key=lambda key: int(key.partition("_")[2])):
        began = _time(data[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
        for second, turn in enumerate(data[session]):
            caption = turn.get("blip_caption")
            messages.append(
                {
                    "id": turn["dia_id"],
                    "thread_id": session,
                    "role": "user",
                    "name": turn["speaker"],
                    "content": turn["text"] + (f" [photo: {caption}]" if caption else ""),
                    "created_at": began + timedelta(seconds=second),
                }
            )
    return messages, [
        (qa["question"], set(_turn_ids(" ".join(qa["evidence"]))))
        for qa in data["qa"]
        if qa["category"] != _UNANSWERABLE
    ]


def _turn_ids(citation: str) -> Iterator[str]:
    for session, turn in re.findall(r"D:?(\d+):(\d+)", citation):
        yield f"D{int(session)}:{int(turn)}"


def _beam(folder: Path) -> tuple[list[Json], list[tuple[str, set[str]]]]:
    messages, clock = [], _time("2024", "%Y")
    for number, batch in enumerate(json.loads((folder / "chat.json").read_bytes())):
        for turn in (turn for exchange in batch["turns"] for turn in exchange):
            anchor = turn.get("time_anchor")
            clock = (_time(anchor, "%B-%d-%Y") if anchor else clock) + timedelta(seconds=1)
            messages.append(
                {
                    "id": str(turn["id"]),
                    "thread_id": f"batch_{number}",
                    "role": turn["role"],
                    # The generator left a marker at the end of the user's turns.
                    "content": re.sub(r"\s*->->.*$", "", turn["content"]),
                    "created_at": clock,
                }
            )
    kinds = json.loads((folder / "probing_questions.json").read_bytes()).values()
    return messages, [
        (probe["question"], set(_chat_ids(probe.get("source_chat_ids") or [])))
        for probes in kinds
        for probe in probes
    ]


def _chat_ids(nested: Any) -> Iterator[str]:
    if isinstance(nested, int | str):
        yield str(nested)
    else:
        for inner in nested.values() if isinstance(nested, dict) else nested:
            yield from _chat_ids(inner)


def _time(text: str, layout: str) -> datetime:
    return datetime.strptime(text, layout).replace(tzinfo=UTC)


if __name__ == "__main__":
    for path in sys.argv[1:]:
        for conversation in read_set(Path(path)):
            print(conversation.model_dump_json())
