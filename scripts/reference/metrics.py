import asyncio
from functools import cache

from prometheus_client import REGISTRY

from backstory.serving.server import GrpcServer
from backstory.serving.settings import ServerSettings
from scripts.reference.markdown import page, table
from scripts.reference.settings import import_services


@cache
def all_metrics() -> dict[str, tuple[str, str, str]]:
    """Each one's type, labels and meaning."""

    async def make_servers() -> None:
        for name in ("gateway", "memory", "inference"):
            GrpcServer(name, ServerSettings(), asyncio.sleep)

    import_services()
    asyncio.run(make_servers())
    found = {}
    # The public interface gives no labels for a metric that has no sample yet.
    for collector in REGISTRY._collector_to_names:
        for family in collector.collect():
            if family.name.startswith("backstory_"):
                name = family.name + ("_total" if family.type == "counter" else "")
                found[name] = family.type, ", ".join(collector._labelnames), family.documentation
    return dict(sorted(found.items()))


def metrics_page() -> str:
    about = (
        "Each service has `/metrics` on its HTTP port. Under `backstory up` the gateway's covers "
        "all three. No label holds a user or a thread."
    )
    rows = ((f"`{name}`", *facts) for name, facts in all_metrics().items())
    return page("Metrics", about, table(("Metric", "Type", "Labels", "Meaning"), rows))
