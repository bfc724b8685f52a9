"""Puts the memory service together, and serves it."""

import asyncio
import sys
from contextlib import AsyncExitStack, closing
from functools import partial

from backstory.serving.call import READING, WRITES
from backstory.serving.inner import InnerServer
from backstory.serving.limits import RequestLimits
from backstory.serving.peer import Peer
from backstory.v1 import audit_pb2, inference_pb2, memory_pb2, turn_pb2, usage_pb2
from backstory_memory.arguments import max_id_bytes
from backstory_memory.context.builder import ContextBuilder
from backstory_memory.context.collections import Collections
from backstory_memory.context.gatherer import Gatherer
from backstory_memory.context.past import PastReader
from backstory_memory.context.tool_loops import ToolLoops
from backstory_memory.documents.retiring import PURGE_JOB, purge
from backstory_memory.documents.versions import DOCUMENT_JOB, Documents
from backstory_memory.heavy_work import WORKER
from backstory_memory.jobs.model import JobModel
from backstory_memory.jobs.runner import JobRunner, JobSettings
from backstory_memory.models.embedder import Embedder
from backstory_memory.models.tokens.media import media_settings
from backstory_memory.models.tokens.tokenizers import Tokenizers
from backstory_memory.notes.edits import NotesSettings
from backstory_memory.recall.access import FLUSH_SECONDS
from backstory_memory.recall.indexer import Indexer
from backstory_memory.recall.reindex import Reindexer
from backstory_memory.recall.remote_embedder import RemoteEmbedder
from backstory_memory.recall.retriever import Retriever
from backstory_memory.recall.settings import RetrievalSettings
from backstory_memory.rpc.archive import ArchiveRpcs
from backstory_memory.rpc.audit import AuditRpcs
from backstory_memory.rpc.branches import BranchRpcs
from backstory_memory.rpc.content import ContentRpcs
from backstory_memory.rpc.context import ContextRpcs
from backstory_memory.rpc.deletes import DeleteRpcs
from backstory_memory.rpc.documents import DocumentRpcs
from backstory_memory.rpc.facts import FactRpcs
from backstory_memory.rpc.forget import ForgetRpcs
from backstory_memory.rpc.jobs import JobRpcs
from backstory_memory.rpc.notes import NotesRpcs
from backstory_memory.rpc.profile import ProfileRpcs
from backstory_memory.rpc.search import SearchRpcs
from backstory_memory.rpc.transcript import TranscriptRpcs
from backstory_memory.rpc.turns import TurnRpcs
from backstory_memory.rpc.unsealing import Unsealing
from backstory_memory.rpc.usage import USAGE_SWEEP_SECONDS, UsageRpcs
from backstory_memory.settings import MemorySettings
from backstory_memory.statements.evidence import load_gazetteer
from backstory_memory.statements.forgetter import Forgetter
from backstory_memory.statements.intake import LABEL_JOB, REREAD_JOB, CatchUp
from backstory_memory.statements.mentions import MentionFinder
from backstory_memory.statements.reader import Reader
from backstory_memory.statements.reading.job import ModelReader
from backstory_memory.statements.reading.queue import READING_JOB, ReadingQueue
from backstory_memory.statements.record import SAVE_SECONDS, Records
from backstory_memory.statements.settings import FactSettings
from backstory_memory.storage.audit import expire_events
from backstory_memory.storage.database import WRITE_PROBE_SECONDS, Database, DatabaseSettings
from backstory_memory.storage.forgotten import purge_hidden_puts
from backstory_memory.storage.migrate import prepare_schema
from backstory_memory.storage.requests import expire_retry_keys
from backstory_memory.storage.server_key import KeySettings, unlock
from backstory_memory.storage.summaries import SUMMARY_JOB
from backstory_memory.storage.writer import Writer
from backstory_memory.summaries.author import MODEL_SUMMARY_JOB
from backstory_memory.summaries.limits import SummarySettings
from backstory_memory.summaries.summariser import Summariser
from backstory_memory.text import Language
from backstory_memory.text.redaction import RedactionSettings, Redactor
from backstory_memory.transcript.appender import Appender
from backstory_memory.transcript.erasure import ERASURE_SWEEP_SECONDS, finish_erasures
from backstory_memory.transcript.retention import apply_retention
from backstory_memory.transcript.tiers import TIERS_JOB, compress_thread
from backstory_memory.transcript.transcript import Transcript
from backstory_memory.transcript.turns.begin import Turns
from backstory_memory.transcript.turns.finish import SALVAGE_SECONDS, Answers
from backstory_memory.transcript.validation import MessageSettings

_SWEEP_SECONDS = 3600
# A read lets go of the GIL dozens of times. Beside a thread that works through a long text,
# Python's default would have it wait 5 ms to get it back each time.
_GIL_SECONDS = 0.0002


async def serve() -> None:
    settings, storage = MemorySettings.load(), DatabaseSettings.load()
    sys.setswitchinterval(_GIL_SECONDS)
    # Both are read once, so that a bad value stops the start.
    max_id_bytes()
    media_settings()
    server = InnerServer("memory", settings, RequestLimits.load())
    async with AsyncExitStack() as held:
        held.callback(WORKER.close)
        await prepare_schema(storage, migrate=storage.migrate_at_start)
        database = held.enter_context(closing(await Database.open(storage)))
        await unlock(database, KeySettings.load())
        runner, readings = await _assemble(server, settings, database, held)
        async with asyncio.TaskGroup() as tasks:
            jobs = tasks.create_task(runner.run())
            parts = {WRITES: database.can_write, READING: lambda: not readings.is_unfit}
            await server.run(database.is_reachable, parts)
            jobs.cancel()


def _open_embedder(settings: RetrievalSettings, held: AsyncExitStack) -> Embedder | RemoteEmbedder:
    if settings.embedding_url:
        remote = RemoteEmbedder(settings)
        held.push_async_callback(remote.aclose)
        return remote
    local = Embedder(settings.embedding_model, settings.embedding_threads, settings.prefixes)
    return held.enter_context(closing(local))


async def _assemble(
    server: InnerServer, settings: MemorySettings, database: Database, held: AsyncExitStack
) -> tuple[JobRunner, ReadingQueue]:
    """Gives `server` its RPCs, and returns the runner with its jobs."""
    retrieval, jobs, limits = RetrievalSettings.load(), JobSettings.load(), MessageSettings.load()
    inference = model = None
    if settings.inference_address:
        contract = inference_pb2.DESCRIPTOR.services_by_name["InferenceService"]
        inference = Peer("inference", settings.inference_address, settings, contract)
        held.push_async_callback(inference.close)
        model = JobModel(inference, database, jobs) if jobs.job_tokens_per_day else None

    language = Language(retrieval.language)
    embedder = _open_embedder(retrieval, held)
    tokenizers = Tokenizers(inference, settings.tokenizer, settings.allowed_tokenizers)
    held.callback(tokenizers.close)
    runner = JobRunner(database, jobs)
    writer = Writer(database, runner.wake)
    redactor = Redactor(RedactionSettings.load())
    indexer = Indexer(embedder, language)
    facts = FactSettings.load()
    reader = Reader(embedder, language, is_on=facts.fact_extraction)
    reading_model = model if facts.fact_extraction and facts.fact_model_extraction else None
    readings, records = ReadingQueue(has_model=reading_model is not None), Records(database, reader)
    appender = Appender(limits, redactor, indexer, reader, tokenizers)
    summariser = Summariser(database, tokenizers, model, language, SummarySettings.load())
    transcript = Transcript(database, writer, appender, summariser, readings)
    retriever = Retriever(database, embedder, language, retrieval)
    held.push_async_callback(retriever.close)
    load_gazetteer()
    loops = ToolLoops(language)
    collections = Collections(database, retriever)
    builder = ContextBuilder(
        PastReader(database, retriever, records, facts.profile_tokens, limits.longest_in_window),
        Gatherer(database, retriever, collections, records, facts, language),
        collections,
        summariser,
        loops,
    )
    documents = Documents(database, writer, redactor, indexer)
    forgetter = Forgetter(
        database, writer, MentionFinder(database, retriever, reader, indexer.recipe)
    )
    audit, usage = AuditRpcs(database), UsageRpcs(database)
    answers = Answers(database, writer, appender, readings)

    handlers = (
        TranscriptRpcs(database, transcript, records),
        SearchRpcs(retriever, collections, records),
        ContextRpcs(database, builder, tokenizers, limits),
        BranchRpcs(database, writer, transcript),
        ContentRpcs(database, writer, appender),
        DocumentRpcs(database, documents, retriever),
        FactRpcs(database, writer, redactor, reader, forgetter, readings),
        ProfileRpcs(database, writer, redactor, records, forgetter),
        ForgetRpcs(database, writer, redactor, forgetter),
        NotesRpcs(database, writer, redactor, NotesSettings.load()),
        DeleteRpcs(database, writer, retriever, records, loops),
        ArchiveRpcs(database, writer, appender),
        JobRpcs(database),
        audit,
        usage,
    )
    unsealing = (Unsealing(database, one) for one in handlers)
    server.add(memory_pb2.DESCRIPTOR.services_by_name["MemoryService"], *unsealing)
    turns = TurnRpcs(Turns(database, writer, appender, builder, tokenizers, answers), answers)
    server.add(turn_pb2.DESCRIPTOR.services_by_name["TurnService"], Unsealing(database, turns))
    server.add(audit_pb2.DESCRIPTOR.services_by_name["AuditService"], audit)
    server.add(usage_pb2.DESCRIPTOR.services_by_name["UsageService"], usage)

    await Reindexer(database, indexer, runner).start()
    runner.every(ERASURE_SWEEP_SECONDS, partial(finish_erasures, database))
    runner.register(READING_JOB, ModelReader(reading_model, readings, records, facts).run)
    runner.register(REREAD_JOB, CatchUp(reader).reread)
    runner.register(LABEL_JOB, CatchUp(reader).label)
    runner.every(SAVE_SECONDS, records.save)
    runner.every(_SWEEP_SECONDS, partial(purge_hidden_puts, database))
    runner.every(FLUSH_SECONDS, retriever.access_counts.flush)
    runner.register(PURGE_JOB, purge)
    runner.register(DOCUMENT_JOB, documents.index_in_background)
    runner.register(TIERS_JOB, compress_thread)
    runner.register(SUMMARY_JOB, summariser.run_job)
    runner.register(MODEL_SUMMARY_JOB, summariser.run_job)
    runner.every(WRITE_PROBE_SECONDS, database.probe_writes)
    runner.every(_SWEEP_SECONDS, partial(expire_retry_keys, database))
    runner.every(USAGE_SWEEP_SECONDS, usage.measure)
    if days := settings.audit_retention_days:
        runner.every(_SWEEP_SECONDS, partial(expire_events, database, days))
    runner.every(SALVAGE_SECONDS, answers.sweep)
    if days := settings.retention_days:
        runner.every(_SWEEP_SECONDS, partial(apply_retention, database, None, None, days))
    return runner, readings
