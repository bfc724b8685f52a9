"""The one thread that owns the model and runs its steps."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from backstory_inference import metrics
from backstory_inference.llama.generation import Event, Generation
from backstory_inference.llama.model import Model
from backstory_inference.scheduling.cores import FreeCores
from backstory_inference.scheduling.prefix_cache import PrefixCache
from backstory_inference.scheduling.scheduler import Scheduler

# Each message wakes three processes, which take their cores from the model. So after a stream's
# first token, text is sent ten times a second. The engine's upkeep waits for those moments too.
_SEND_INTERVAL_SECONDS = 0.1
# Waking this often keeps the count of free cores fresh for the next request.
_IDLE_SECONDS = 1


class Engine:
    def __init__(self, model: Model, cache: PrefixCache, cores: FreeCores) -> None:
        self._model = model
        self._cache = cache
        self._cores = cores
        self._threads = model.max_threads
        self._scheduler = Scheduler[Generation](model, cache, model.limits)
        self._loop = asyncio.get_running_loop()
        # None stops the thread.
        self._commands: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._sent_at = 0.0
        self._batch_sizes: list[int] = []
        self._thread = threading.Thread(target=self._run, name="engine", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def submit(self, generation: Generation) -> None:
        self._commands.put(partial(self._scheduler.add, generation))

    def cancel(self, generation: Generation) -> None:
        """Frees its place before the next step. Does nothing if it has finished."""
        self._commands.put(partial(self._scheduler.remove, generation))

    def stop(self) -> None:
        self._commands.put(None)
        self._thread.join()

    def _run(self) -> None:
        while self._obey_commands():
            try:
                self._step()
            except Exception as error:
                # Nothing that these slots hold can be trusted now.
                failed = list(self._scheduler.running)
                for generation in failed:
                    generation.fail(error)
                    self._scheduler.remove(generation, keep=False)
                self._send(failed)
            now = time.monotonic()
            if now - self._sent_at >= _SEND_INTERVAL_SECONDS or not self._scheduler.running:
                self._sent_at = now
                self._send(self._scheduler.running)
                self._keep_up()

    def _obey_commands(self) -> bool:
        """Sleeps while there is no work. False once the thread has been told to stop."""
        is_idle = not (self._scheduler.running or self._scheduler.waiting)
        if not is_idle and self._commands.empty():
            return True
        with suppress(Empty):
            command = self._commands.get(is_idle, _IDLE_SECONDS)
            while command:
                command()
                command = self._commands.get_nowait()
            return False
        return True

    def _step(self) -> None:
        if not (step := self._scheduler.next_step()):
            return
        self._batch_sizes.append(len(step))
        rows = self._model.read(step)
        for generation, count in step.items():
            generation.read += count
        for generation, row in rows.items():
            try:
                generation.advance(row)
            except Exception as error:
                generation.fail(error)
        if urgent := [each for each in rows if each.is_finished or each.written == 1]:
            self._send(urgent)
        for generation in urgent:
            if generation.is_finished:
                self._scheduler.remove(generation)

    def _send(self, generations: Iterable[Generation]) -> None:
        if parcels := [(one.outbox, new) for one in generations if (new := one.take_events())]:
            self._loop.call_soon_threadsafe(_deliver, parcels)

    def _keep_up(self) -> None:
        self._cache.expire()
        if (threads := self._cores.count()) != self._threads:
            self._threads = threads
            self._model.use_threads(threads)
        while self._batch_sizes:
            metrics.BATCH_SIZE.observe(self._batch_sizes.pop())
        metrics.RUNNING.set(len(self._scheduler.running))
        metrics.WAITING.set(len(self._scheduler.waiting))
        metrics.KV_TOKENS.set(sum(generation.read for generation in self._scheduler.running))
        metrics.CACHE_BYTES.set(self._cache.bytes)
        metrics.THREADS.set(self._threads)


def _deliver(parcels: list[tuple[asyncio.Queue[Event], list[Event]]]) -> None:
    for outbox, events in parcels:
        for event in events:
            outbox.put_nowait(event)
