"""What contexts report to Prometheus."""

from prometheus_client import Histogram

from backstory.v1.context_pb2 import BudgetUsage

_SECTION_TOKENS = Histogram(
    "backstory_memory_context_tokens",
    "The tokens that each section took of a context.",
    ["section"],
    buckets=(0, 64, 256, 1024, 4096, 16384),
)
_SECTIONS = {
    section: _SECTION_TOKENS.labels(section)
    for section in (
        "system",
        "tools",
        "new_turn",
        "profile",
        "notes",
        "summary",
        "window",
        "facts",
        "recall",
    )
}


def observe_usage(usage: BudgetUsage) -> None:
    for section, histogram in _SECTIONS.items():
        histogram.observe(getattr(usage, section))
