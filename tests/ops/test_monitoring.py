import json
import re
import subprocess
from contextlib import ExitStack, suppress

import httpx
import yaml

from backstory.local.process import Child, reserve_port
from tests.harness import ROOT, eventually, tool
from tests.ops.steps import answer, remember

MONITORING = ROOT / "monitoring"


def queries():
    panels = json.loads((MONITORING / "grafana/dashboard.json").read_text())["panels"]
    (group,) = yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"]
    graphs = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    # An alert returns nothing while all is well, so its threshold is taken off.
    alerts = [re.sub(r" [<>] [\d.]+$", "", rule["expr"]) for rule in group["rules"]]
    return [query.replace("$__rate_interval", "5m") for query in graphs + alerts]


def test_the_alerts_fire_when_they_should():
    for check in ("test rules alerts.test.yml", "check config prometheus.yml"):
        command = [tool("promtool"), *check.split()]
        ended = subprocess.run(command, cwd=MONITORING, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stdout + ended.stderr


def test_every_query_returns_data_under_traffic(stack, user, tmp_path):
    target = {"targets": [stack.http_url.removeprefix("http://")]}
    job = {"job_name": "backstory", "scrape_interval": "1s", "static_configs": [target]}
    (tmp_path / "prometheus.yml").write_text(yaml.dump({"scrape_configs": [job]}))
    with ExitStack() as held:
        address = f"127.0.0.1:{reserve_port(held)}"
        command = [tool("prometheus"), f"--web.listen-address={address}"]
        held.callback(Child(command, cwd=tmp_path, stderr=subprocess.DEVNULL).stop)
        prometheus = held.enter_context(httpx.Client(base_url=f"http://{address}", trust_env=False))

        def has_data(query):
            with suppress(httpx.TransportError, json.JSONDecodeError):
                found = prometheus.get("/api/v1/query", params={"query": query}).json()
                return any(series["value"][1] != "NaN" for series in found["data"]["result"])
            return False

        def check():
            remember(stack, user, extract_facts=True)
            stack.call("AssembleContext", user_id=user, messages=[{"role": "user", "content": "?"}])
            answer(stack, user)
            assert [query for query in queries() if not has_data(query)] == []
            return True

        eventually(check, interval=2)
        assert user not in prometheus.get("/federate", params={"match[]": "{job!=''}"}).text
