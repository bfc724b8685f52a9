"""The flags that size the measured user."""

from argparse import ArgumentParser, Namespace

from benchmarks.speed.rig import THREAD_MESSAGES


def add_size_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--messages",
        type=int,
        default=10_000,
        help="of the usual user; the large ones have 10 and 100 times as many",
    )
    parser.add_argument(
        "--ingested", type=int, help="how many of them are embedded and not copied; all by default"
    )


def sizes(parser: ArgumentParser, arguments: Namespace) -> tuple[int, int]:
    """The usual user's messages, and how many of them are ingested."""
    ingested = arguments.ingested or arguments.messages
    if ingested < THREAD_MESSAGES or ingested % THREAD_MESSAGES or arguments.messages % ingested:
        parser.error(
            f"--ingested must be a multiple of {THREAD_MESSAGES}, and --messages a multiple of it"
        )
    return arguments.messages, ingested
