"""Shares the token budget out among a prompt's sections. Needs no database."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from backstory.blocks import calls_of, is_result, is_users
from backstory.errors import InvalidArgument
from backstory.v1.context_pb2 import AssembleContextRequest, BudgetUsage
from backstory.v1.message_pb2 import Message
from backstory_memory.context.profile import ProfileOffer, choose_lines, write_profile
from backstory_memory.context.request import budget_of
from backstory_memory.context.window import (
    Entry,
    choose_window,
    count_entries,
    group_history,
    with_latest_media,
)
from backstory_memory.models.tokens.tokenizer import Tokenizer
from backstory_memory.statements.profile import Line

NOTES_HEADING = "Your notes about the user:\n"
SUMMARY_HEADING = "Summary of this conversation so far:\n"
SEPARATOR = "\n\n"


@dataclass(frozen=True, slots=True)
class Past:
    """What is known before the new turn."""

    history: Sequence[Entry] = ()
    # The history goes back to the thread's first message.
    is_whole: bool = True
    notes: str = ""
    summary: str = ""
    # A chat's window starts after what the summary covers.
    after_depth: int = -1
    profile: ProfileOffer = field(default_factory=ProfileOffer)
    # In tokens. A longer message of the history is shown as its reference.
    longest_message: int = 0


@dataclass(frozen=True, slots=True)
class Layout:
    """Everything but recall, and the room that is left for it."""

    system: str
    # The window, then the new turn.
    entries: list[Entry]
    # The index of the last user message, which carries what is recalled.
    question: int | None
    summary: str
    profile: list[Line]
    profile_left_out: list[Line]
    usage: BudgetUsage
    free_tokens: int
    # The part of the free tokens that facts and recalled passages may take.
    recall_tokens: int
    # The keys of the new turn's messages that were too large to show.
    turn_references: list[str]
    # The most that the window could take, and what the unsummarised history needs.
    window_tokens: int
    history_tokens: int
    messages_left_out: int
    truncated: bool


def join(*blocks: str) -> str:
    return SEPARATOR.join(filter(None, blocks))


def adopt_stored(turn: Sequence[Entry], past: Past) -> tuple[list[Entry], Past]:
    """A message of the turn that the thread holds already is shown once, as it was sent."""
    by_id = {e.message.id: e for e in past.history}
    by_source = {e.message.source_id: e for e in past.history if e.message.source_id}
    adopted = []
    for entry in turn:
        if twin := by_id.get(entry.message.id) or by_source.get(entry.message.source_id):
            entry = twin.with_content(entry.message.content)
        adopted.append(entry)
    taken = {entry.seq for entry in adopted}
    return adopted, replace(past, history=[e for e in past.history if e.seq not in taken])


def lay_out(
    request: AssembleContextRequest, tokenizer: Tokenizer, turn: Sequence[Entry], past: Past
) -> Layout:
    """In order: system prompt and tools, the new turn, profile, notes, summary, window, recall."""
    budget = budget_of(request)
    # Many templates refuse a system message that isn't the first.
    instructions = (entry.message.content for entry in turn if entry.message.role == "system")
    system = join(request.system_prompt, *instructions)
    usage = BudgetUsage(
        budget=budget,
        system=tokenizer.count_system(system),
        tools=tokenizer.count_tools(request.tools),
    )
    room = budget - usage.system - usage.tools

    history, earlier_question, turn = _complete_turn(past.history, turn)
    needed = _fit_turn([*earlier_question, *turn], tokenizer, room, usage)
    earlier_question, turn = needed[: len(earlier_question)], needed[len(earlier_question) :]
    room -= usage.new_turn

    is_all = past.profile.is_asked_for and not (history or past.notes)
    profile_room = room * 9 // 10 if is_all else room // 2
    profile, usage.profile = _fit_profile(system, past.profile, tokenizer, profile_room)
    system = join(system, write_profile(profile))
    room -= usage.profile
    shown = {line.shown.key for line in profile}

    notes, usage.notes = _fit(system, NOTES_HEADING, past.notes, tokenizer, min(room, budget // 4))
    system = join(system, notes and NOTES_HEADING + notes)
    room -= usage.notes

    # A tool loop adds to the prompt, and could not keep its start if that had filled the budget.
    spare = room // 4 if request.tools or (turn and is_result(turn[-1].message)) else 0
    room -= spare
    # Recall has a reserved share, so that a long thread can't crowd it out.
    cap = request.recall.max_tokens if request.recall.HasField("max_tokens") else None
    reserved = room // 3 if cap is None else min(cap, room // 2)
    limit = min(request.max_window_tokens or budget, room - reserved)
    unsummarised = [e for e in history if e.depth is None or e.depth > past.after_depth]
    unsummarised = with_latest_media(unsummarised, limit * 3 // 4)
    groups = group_history(unsummarised, tokenizer, past.longest_message)
    # If the summary's pointer is inside the history, nothing between the two is missing.
    reaches_back = past.is_whole or (bool(history) and (history[0].depth or 0) <= past.after_depth)
    window, is_whole = choose_window(groups, tokenizer, limit, is_whole=reaches_back)

    summary = ""
    if past.summary and (past.after_depth >= 0 or not is_whole):
        summary_cap = min(limit // 4 + tokenizer.count(SUMMARY_HEADING), room - reserved)
        summary, usage.summary = _fit(system, SUMMARY_HEADING, past.summary, tokenizer, summary_cap)
        system = join(system, summary and SUMMARY_HEADING + summary)
        room -= usage.summary
        if limit > room - reserved:
            limit = room - reserved
            window, is_whole = choose_window(groups, tokenizer, limit, is_whole=reaches_back)

    _count_displaced_default(usage)
    usage.window = count_entries(window, tokenizer)
    room -= usage.window
    first_depth = next((e.depth for e in (*window, *turn) if e.depth is not None), None)
    if first_depth is None:
        first_depth = max((e.depth + 1 for e in past.history if e.depth is not None), default=0)
    left_out = 0 if is_whole and past.after_depth < 0 else max(first_depth, 1)
    # The question that a tool loop is working on keeps its place among the window's messages.
    entries = sorted(
        [*earlier_question, *window], key=lambda e: (e.depth is None, e.depth or 0)
    ) + list(turn)
    questions = [index for index, entry in enumerate(entries) if is_users(entry.message)]
    return Layout(
        system=system,
        entries=entries,
        question=questions[-1] if questions else None,
        summary=summary,
        profile=profile,
        profile_left_out=[line for line in past.profile.lines if line.shown.key not in shown],
        usage=usage,
        free_tokens=room + spare,
        turn_references=[entry.message.id for entry in needed if entry.is_reference],
        recall_tokens=room if cap is None else min(cap, room),
        window_tokens=limit,
        history_tokens=sum(count_entries(group, tokenizer) for group in groups),
        messages_left_out=left_out,
        truncated=left_out > 0
        or notes != past.notes
        or any(entry.is_reference for entry in needed),
    )


def _count_displaced_default(usage: BudgetUsage) -> None:
    """A template's own system prompt gives way to the first section, which may be shorter."""
    for section in ("profile", "notes", "summary"):
        if (cost := getattr(usage, section)) < 0:
            setattr(usage, section, cost + usage.system)
            usage.system = 0


def _complete_turn(
    history: Sequence[Entry], turn: Sequence[Entry]
) -> tuple[list[Entry], list[Entry], list[Entry]]:
    """Takes from the history what the turn can't do without.

    Returns the rest of the history, the user's message if it is not in the turn, and the turn.
    """
    history = list(history)
    turn = [entry for entry in turn if entry.message.role != "system"]
    if not turn and history and history[-1].message.role in ("user", "tool"):
        turn = [history.pop()]
    if turn and is_result(turn[0].message):
        start = len(history) - 1
        while start >= 0 and is_result(history[start].message):
            start -= 1
        if start >= 0 and calls_of(history[start].message):
            history, turn = history[:start], history[start:] + turn
    if turn and not any(is_users(entry.message) for entry in turn):
        for index in reversed(range(len(history))):
            if is_users(history[index].message):
                return history, [history.pop(index)], turn
    return history, [], turn


def _fit_turn(
    turn: list[Entry], tokenizer: Tokenizer, room: int, usage: BudgetUsage
) -> list[Entry]:
    """Large messages that are stored give way to their references, the largest first."""
    large = (index for index, entry in enumerate(turn) if entry.reference_summary)
    for index in sorted(large, key=lambda index: -turn[index].message.ByteSize()):
        if count_entries(turn, tokenizer) > room:
            turn[index] = turn[index].as_reference()
    usage.new_turn = count_entries(turn, tokenizer)
    if usage.new_turn > room:
        system = usage.system + usage.tools
        raise InvalidArgument(
            "BUDGET_TOO_SMALL",
            f"the system prompt{' and tools' if usage.tools else ''} ({system} tokens) and the new "
            f"turn ({usage.new_turn} tokens) need {system + usage.new_turn} tokens, but the budget "
            f"is {usage.budget}; raise the budget or shorten them",
            required_tokens=system + usage.new_turn,
            token_budget=usage.budget,
        )
    return turn


def _fit_profile(
    system: str, offer: ProfileOffer, tokenizer: Tokenizer, room: int
) -> tuple[list[Line], int]:
    """The lines that can follow the system prompt, and what they cost there."""
    cap = allowance = min(room, offer.most_tokens)
    while offer.lines and (lines := choose_lines(offer, tokenizer, allowance)):
        text = write_profile(lines)
        cost = tokenizer.count_system(join(system, text)) - tokenizer.count_system(system)
        if cost <= cap:
            return lines, cost
        allowance -= cost - cap
    return [], 0


def _fit(system: str, heading: str, text: str, tokenizer: Tokenizer, cap: int) -> tuple[str, int]:
    """As much of `text` as can follow the system prompt for `cap` tokens, and what it costs."""
    before = tokenizer.count_system(system)
    kept = text
    while kept:
        cost = tokenizer.count_system(join(system, heading + kept)) - before
        if cost <= cap:
            return kept, cost
        end = min(len(kept) * max(cap, 0) // max(cost, 1), len(kept) - 2)
        line_end = kept.rfind("\n", end // 2, max(end, 0))
        kept = text[: line_end if line_end > 0 else end].rstrip() + "…" if end > 0 else ""
    return "", 0


def render(layout: Layout, recalled: str, tokenizer: Tokenizer) -> tuple[list[Message], int]:
    """The prompt's messages, and what `recalled` adds to their count.

    Stable text comes first and recalled text last, which keeps the model's prefix cache.
    """
    messages = [entry.message for entry in layout.entries]
    added = 0
    if recalled and layout.question is not None:
        question = layout.entries[layout.question]
        carrier = question.with_content(join(recalled, question.message.content)).message
        added = tokenizer.count_message(carrier) - tokenizer.count_message(question.message)
        messages[layout.question] = carrier
    elif recalled:
        messages.insert(0, Message(role="user", content=recalled))
        added = tokenizer.count_message(messages[0])
    system = [Message(role="system", content=layout.system)] if layout.system else []
    return system + messages, added
