"""`backstory search`, `context` and `facts`: what memory holds on a user."""

import argparse
import sys
import textwrap
from zoneinfo import ZoneInfo

from google.protobuf.timestamp_pb2 import Timestamp

from backstory.cli import remote
from backstory.client import Client
from backstory.errors import InvalidArgument
from backstory.importers.dates import DateReader
from backstory.messages import to_timestamp
from backstory.v1 import context_pb2, facts_pb2, search_pb2
from backstory.v1.message_pb2 import Message
from backstory.zones import day_in

_SECTIONS = (
    "system",
    "tools",
    "profile",
    "notes",
    "summary",
    "window",
    "facts",
    "recall",
    "new_turn",
)


def register(subparsers: remote.Subparsers) -> None:
    search = remote.add_command(
        subparsers, "search", "search a user's history", run_search, needs_user=False
    )
    search.add_argument("query", metavar="QUERY", nargs="+", type=remote.text)
    search.add_argument(
        "--limit", type=remote.count, default=10, help="the most hits (default: 10)"
    )
    for flag in ("agent", "thread", "role"):
        search.add_argument(
            f"--{flag}", type=remote.text, action="append", help=f"only this {flag}; repeatable"
        )
    search.add_argument("--since", type=date, metavar="DATE", help="only from this date on")
    search.add_argument("--until", type=date, metavar="DATE", help="only before this date")
    search.add_argument("--explain", action="store_true", help="show each score term by term")

    context = remote.add_command(
        subparsers,
        "context",
        "show the prompt that a message would get",
        run_context,
        needs_user=False,
    )
    context.add_argument("message", metavar="MESSAGE", nargs="+", type=remote.text)
    context.add_argument("--agent", type=remote.text, default="", help="whose notes and threads")
    context.add_argument("--thread", type=remote.text, default="", help="the thread it continues")
    context.add_argument("--token-budget", type=remote.count, default=1024, help="default: 1024")
    context.add_argument("--tokenizer", default="", help="default: the served model's")

    for parser in (search, context):
        remote.add_time_zone(parser)
        remote.add_collections(parser)
        parser.add_argument("--now", type=date, metavar="DATE", help="ask as of this moment")

    facts = remote.add_command(
        subparsers, "facts", "list what is known of a user", run_facts, needs_user=False
    )
    facts.add_argument("--agent", type=remote.text, default="", help="only what this agent sees")
    facts.add_argument("--type", default="", help="preference, fact, project or context")
    facts.add_argument("--as-of", type=date, metavar="DATE", help="what held at this date")
    edits = facts.add_mutually_exclusive_group()
    edits.add_argument(
        "--set",
        nargs=2,
        type=remote.text,
        metavar=("KEY", "VALUE"),
        help="correct or add a line of the profile",
    )
    for flag in ("pin", "unpin", "remove"):
        edits.add_argument(
            f"--{flag}", type=remote.text, metavar="KEY", help=f"{flag} a line of the profile"
        )


def date(value: str) -> str:
    try:
        DateReader().read(value)
    except (ValueError, InvalidArgument):
        raise argparse.ArgumentTypeError(
            f"{value!r} is no date, or an ambiguous one; write it as 2024-03-15"
        ) from None
    return value


def _moment(arguments: argparse.Namespace, written: str | None) -> Timestamp | None:
    """A date that names no zone is read in that of `--time-zone`."""
    reader = DateReader(None, ZoneInfo(arguments.time_zone or "UTC"))
    return to_timestamp(reader.read(written)) if written else None


def run_search(arguments: argparse.Namespace) -> int:
    request = search_pb2.SearchRequest(
        user_id=arguments.user,
        query=" ".join(arguments.query),
        limit=arguments.limit,
        collections=arguments.collection,
        explain=arguments.explain,
        time_zone=arguments.time_zone,
        now=_moment(arguments, arguments.now),
        filter=search_pb2.SearchFilter(
            agents=arguments.agent,
            thread_ids=arguments.thread,
            roles=arguments.role,
            since=_moment(arguments, arguments.since),
            until=_moment(arguments, arguments.until),
        ),
    )
    with remote.connect(arguments, Client) as client:
        reply: search_pb2.SearchResponse = client.call("Search", request)
    if arguments.json:
        remote.print_json(reply)
        return 0
    for hit in reply.hits:
        outdated = "  (outdated)" if hit.outdated else ""
        day = day_in(reply.time_zone, hit.created_at)
        heading = f"{day}  {hit.call or hit.name or hit.role} in {hit.thread_id}"
        if hit.HasField("document"):
            heading = remote.source_of(hit)
        print(f"{hit.score:.2f}  {remote.one_line(heading, 120)}{outdated}")
        print(textwrap.indent(remote.printable(hit.text), " " * 6))
        if terms := sorted(hit.score_terms.items(), key=lambda term: -abs(term[1])):
            print(" " * 6 + ", ".join(f"{name} {share:+.2f}" for name, share in terms if share))
    if not reply.hits:
        print(f"Nothing found for the user {arguments.user!r}.", file=sys.stderr)
    if reply.degraded:
        print(f"Hits may be missing: {reply.degraded_reason}", file=sys.stderr)
    return 0


def run_context(arguments: argparse.Namespace) -> int:
    request = context_pb2.AssembleContextRequest(
        user_id=arguments.user,
        agent=arguments.agent,
        thread_id=arguments.thread,
        messages=[
            Message(
                role="user",
                content=" ".join(arguments.message),
                created_at=_moment(arguments, arguments.now),
            )
        ],
        time_zone=arguments.time_zone,
        token_budget=arguments.token_budget,
        recall=context_pb2.RecallOptions(collections=arguments.collection),
        tokenizer=arguments.tokenizer,
    )
    with remote.connect(arguments, Client) as client:
        reply: context_pb2.AssembleContextResponse = client.call("AssembleContext", request)
    if arguments.json:
        remote.print_json(reply)
        return 0
    for message in reply.messages:
        calls = [
            f"\n{call.function.name}({call.function.arguments})" for call in message.tool_calls
        ]
        print(remote.printable(f"--- {message.role}\n{message.content}{''.join(calls)}"))
    usage = reply.report.usage
    spent = [f"{name} {tokens}" for name in _SECTIONS if (tokens := getattr(usage, name))]
    print(f"--- {usage.total} of {usage.budget} tokens: {', '.join(spent)}", file=sys.stderr)
    if reply.degraded:
        print(f"Memories may be missing: {reply.degraded_reason}", file=sys.stderr)
    return 0


def run_facts(arguments: argparse.Namespace) -> int:
    with remote.connect(arguments, Client) as client:
        _edit_profile(client, arguments)
        # The profile has no types, and is of today.
        is_narrowed = arguments.type or arguments.as_of
        profile = [] if is_narrowed else client.profile(arguments.user, agent=arguments.agent)
        facts = list(
            client.facts(
                arguments.user,
                agent=arguments.agent,
                type=arguments.type,
                as_of=DateReader().read(arguments.as_of),
            )
        )
    if arguments.json:
        remote.print_json({"facts": facts, "profile": profile})
        return 0
    if profile:
        print("Profile", *map(_profile_line, profile), *(["Facts"] if facts else []), sep="\n")
    for fact in facts:
        scope = f" (agent {fact.agent})" if fact.agent else ""
        line = f"{fact.valid_from.ToDatetime().date()}  {fact.type:10}  {fact.key} = {fact.value}"
        print(remote.printable(line + scope))
    if not facts and not profile:
        print(f"No facts about the user {arguments.user!r}.", file=sys.stderr)
    return 0


def _edit_profile(client: Client, arguments: argparse.Namespace) -> None:
    user, agent = arguments.user, arguments.agent
    if arguments.set:
        client.edit_profile(user, *arguments.set, agent=agent)
    elif arguments.remove is not None:
        client.edit_profile(user, arguments.remove, agent=agent, remove=True)
    elif (key := arguments.unpin if arguments.pin is None else arguments.pin) is not None:
        client.edit_profile(user, key, agent=agent, pinned=arguments.pin is not None)


def _profile_line(line: facts_pb2.ProfileLine) -> str:
    source = line.sources[-1]
    notes = [f"message {source.message_id}" if source.message_id else "set directly"]
    notes += ["pinned"] if line.pinned else []
    notes += ["read by the model"] if source.origin == "model" else []
    said = f"{source.stated_at.ToDatetime().date()}  {line.key}: {' '.join(line.value.split())}"
    later = [
        f"    later, {one.source.stated_at.ToDatetime().date()}: {' '.join(one.text.split())}"
        for one in line.later
    ]
    return "\n".join(map(remote.printable, [f"{said}  ({', '.join(notes)})", *later]))
