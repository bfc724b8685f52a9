import re
import subprocess
from contextlib import ExitStack

from tests.harness import ROOT, eventually, tool
from tests.ops.prometheus import MONITORING, Prometheus, queries, rules
from tests.ops.steps import answer, remember


def test_the_alerts_fire_when_they_should():
    # Debian's promtool doesn't know Kubernetes, so the tests of the images run prometheus.yml.
    for check in ("test rules alerts.test.yml", "check config prometheus.compose.yml"):
        command = [tool("promtool"), *check.split()]
        ended = subprocess.run(command, cwd=MONITORING, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stdout + ended.stderr


def test_the_manual_says_what_to_do_for_each_alert():
    manual = (ROOT / "docs/operations.md").read_text()
    assert [rule["alert"] for rule in rules() if f"| `{rule['alert']}` |" not in manual] == []


def test_every_query_returns_data_under_traffic(stack, user, tmp_path):
    target = {"targets": [stack.http_url.removeprefix("http://")]}
    job = {"job_name": "backstory", "static_configs": [target]}
    # The tests of the images have what this lacks: TLS, an embeddings server, and a job's spending.
    lacking = 'certificate|dependency!="|job_tokens_total'
    asked = [query for query in queries() if not re.search(lacking, query)]
    with ExitStack() as held:
        prometheus = Prometheus({"scrape_configs": [job]}, tmp_path, held)

        def check():
            remember(stack, user, extract_facts=True)
            stack.call("AssembleContext", user_id=user, messages=[{"role": "user", "content": "?"}])
            answer(stack, user)
            assert [query for query in asked if not prometheus.series(query)] == []
            return True

        eventually(check, interval=2)
        assert user not in prometheus.http.get("/federate", params={"match[]": "{job!=''}"}).text
