"""A real Prometheus, and the queries of the dashboard and the alerts."""

import json
import re
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import yaml

from backstory.local.process import Child, reserve_port
from tests.harness import ROOT, tool

MONITORING = ROOT / "monitoring"


def rules() -> list[dict]:
    (group,) = yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"]
    return group["rules"]


def queries() -> list[str]:
    panels = json.loads((MONITORING / "grafana/dashboard.json").read_text())["panels"]
    graphs = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    # An alert returns nothing while all is well, so its threshold is taken off.
    alerts = [re.sub(r" [<>] [\d.]+$", "", rule["expr"]) for rule in rules()]
    return [query.replace("$__rate_interval", "5m") for query in graphs + alerts]


class Prometheus:
    """It scrapes every second, and the alerts' minutes pass in a few seconds."""

    def __init__(self, config: dict, folder: Path, held: ExitStack) -> None:
        hurried = [
            rule | {"expr": re.sub(r"\[\d+m\]", "[15s]", rule["expr"]), "for": "8s"}
            for rule in rules()
        ]
        (folder / "alerts.yml").write_text(yaml.dump({"groups": [{"name": "a", "rules": hurried}]}))
        pace = {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}}
        (folder / "prometheus.yml").write_text(yaml.dump(config | pace))
        address = f"127.0.0.1:{reserve_port(held)}"
        command = [tool("prometheus"), f"--web.listen-address={address}"]
        held.callback(Child(command, cwd=folder, stderr=subprocess.DEVNULL).stop)
        self.http = held.enter_context(httpx.Client(base_url=f"http://{address}", trust_env=False))

    def series(self, query: str) -> list[dict]:
        """The labels of each that has a value."""
        with suppress(httpx.TransportError, json.JSONDecodeError):
            found = self.http.get("/api/v1/query", params={"query": query}).json()["data"]["result"]
            return [one["metric"] for one in found if one["value"][1] != "NaN"]
        return []
