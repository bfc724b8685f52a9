"""The life of a service's process: start, wait for a signal, exit."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import Callable, Coroutine

import uvloop

from backstory.errors import BackstoryError, InvalidArgument, Unavailable
from backstory.serving.logs import configure_logs
from backstory.serving.settings import ServerSettings
from backstory.serving.tracing import configure_tracing

log = logging.getLogger(__name__)

# From sysexits.h. Starting again can cure the second, and not the first.
EXIT_MISCONFIGURED = 78
EXIT_TRY_AGAIN = 75
_ALLOCATIONS_PER_COLLECTION = 10_000


def run_service(name: str, main: Callable[[], Coroutine[None, None, None]]) -> None:
    """Runs `main`. A `BackstoryError` ends the process with its message and no traceback."""
    configure_logs(name, "info")
    try:
        configure_logs(name, ServerSettings.load().log_level)
        configure_tracing(name)
        uvloop.run(main())
    except BackstoryError as error:
        log.error("cannot start", extra={"reason": error.reason, "detail": error.message})
        sys.exit(EXIT_TRY_AGAIN if isinstance(error, Unavailable) else EXIT_MISCONFIGURED)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


async def wait_for_stop_signal() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # What was made at start lives for good, and needn't be walked by each collection.
    gc.collect()
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    await stop.wait()
    log.info("stopping")


def port_taken(address: str, setting: str) -> InvalidArgument:
    return InvalidArgument(
        "PORT_TAKEN", f"can't listen on {address}; stop what is using it, or change {setting}"
    )
