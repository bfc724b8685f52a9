"""Assembles a context: reads the thread, lays out the budget, recalls into what is left."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from backstory.errors import Unavailable
from backstory.serving.tracing import stage
from backstory.v1.context_pb2 import AssembleContextResponse
from backstory.v1.turn_pb2 import ContextRecord
from backstory_memory.context.budget import Layout, Past, adopt_stored, lay_out
from backstory_memory.context.collections import Collections
from backstory_memory.context.gatherer import Gatherer
from backstory_memory.context.memories import Memories, fill_prompt
from backstory_memory.context.metrics import observe_usage
from backstory_memory.context.past import PastReader
from backstory_memory.context.record import record_context
from backstory_memory.context.request import Assembly, largest_window
from backstory_memory.context.tool_loops import Step, ToolLoops
from backstory_memory.context.window import Entry
from backstory_memory.storage.snapshot import Snapshot
from backstory_memory.summaries.summariser import Summariser


class Context(NamedTuple):
    response: AssembleContextResponse
    # What a chat's answer is stored with, so that it can be explained. Empty outside a chat.
    record: ContextRecord
    # The thread was folded into its summary to make room.
    folded: bool = False


@dataclass(frozen=True, slots=True)
class ContextBuilder:
    reader: PastReader
    gatherer: Gatherer
    collections: Collections
    summariser: Summariser
    loops: ToolLoops

    async def assemble(self, assembly: Assembly) -> Context:
        request, tokenizer, chat = assembly.request, assembly.tokenizer, assembly.chat
        turn: Sequence[Entry] = chat.entries if chat else [Entry(m) for m in request.messages]

        # The question is embedded while Postgres is read.
        query = self.gatherer.begin(request, turn)
        try:
            snapshot = await self.reader.read_thread(assembly)
        except Unavailable:
            if chat or query is None:
                raise
            # A cached index may still answer, with no window, notes or facts.
            layout = lay_out(request, tokenizer, turn, Past())
            memories = await self.gatherer.gather(assembly, layout, query)
            return Context(*self._write(assembly, layout, memories))
        view = await self.reader.read_view(assembly, snapshot)

        past = self.reader.past(assembly, snapshot, view, turn)
        if chat is None:
            turn, past = adopt_stored(turn, past)
        layout = lay_out(request, tokenizer, turn, past)
        opened = None
        if names := request.recall.collections:
            tenant = assembly.owner.tenant
            opened = await self.collections.open(tenant, names, request.recall.retrieval)

        # While a model calls tools, each step only adds to the last one's prompt.
        step = Step.of(assembly, snapshot, opened or (), past.history, turn)
        if step and (resumed := await self.loops.resume(step, layout, tokenizer)):
            return Context(*resumed)

        if folded := await self._fold(assembly, snapshot, layout):
            snapshot = await self.reader.read_thread(assembly)
            past = self.reader.past(assembly, snapshot, view, turn)
            layout = lay_out(request, tokenizer, turn, past)

        memories = await self.gatherer.gather(assembly, layout, query, snapshot, view, opened)
        response, record = self._write(assembly, layout, memories, snapshot)
        if step and not response.degraded:
            self.loops.keep(step, response, record)
        return Context(response, record, folded)

    async def _fold(self, assembly: Assembly, snapshot: Snapshot, layout: Layout) -> bool:
        """Folds a chat's older messages into its summary, if that is due. Says whether it did."""
        chat = assembly.chat
        if chat is None or chat.summary is None or snapshot.thread_no is None:
            return False
        return await self.summariser.before_turn(
            assembly.owner,
            snapshot.thread_no,
            before_depth=chat.before_depth,
            # One huge turn leaves a tiny window, which is no reason for a tiny summary.
            window_tokens=max(layout.window_tokens, largest_window(assembly.request) // 4),
            unsummarised_tokens=layout.history_tokens,
            tokenizer=assembly.tokenizer,
            options=chat.summary,
        )

    def _write(
        self,
        assembly: Assembly,
        layout: Layout,
        memories: Memories,
        snapshot: Snapshot | None = None,
    ) -> tuple[AssembleContextResponse, ContextRecord]:
        """Writes the prompt, and accounts for what went into it."""
        with stage("pack"):
            response, packed, cited, known = fill_prompt(layout, memories, assembly.tokenizer)
        report = response.report
        if assembly.request.explain:
            report.profile_left_out.extend(line.shown for line in layout.profile_left_out)
        else:
            # Printing them as JSON would cost every turn more than the profile itself does.
            for line in report.profile:
                line.ClearField("sources")
            # Ranges would cost it a read of their messages: see rpc/unsealing.py.
            for hit in report.recalled:
                hit.start = hit.finish = 0
        observe_usage(report.usage)
        self.gatherer.note_shown(assembly.owner, packed, known.facts if known else ())
        if not (assembly.chat and snapshot):
            return response, ContextRecord()
        return response, record_context(
            response, packed, cited, layout.profile, known, snapshot.through_depth
        )
