"""The three images, run as the chart says, behind PgBouncer and under a real Prometheus."""

import json
import random
import shutil
import ssl
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version

import httpx
import psutil
import pytest
import yaml

from backstory_inference.weights.locate import locate
from scripts.install_llama import wheel_dir
from tests.harness import MODEL, eventually, tool
from tests.harness.outside import http_server
from tests.harness.pgbouncer import PgBouncer
from tests.ops.images import NETWORK, Images, Node
from tests.ops.kubernetes import WORKLOADS, ApiServer
from tests.ops.prometheus import MONITORING, Prometheus, queries
from tests.ops.test_postgres import managed_database

pytestmark = [pytest.mark.long, pytest.mark.timeout(3600)]

VERSION = version("backstory")
HOST = f"{NETWORK}.1"
# These depend on how fast the machine is.
OF_SPEED = {"BackstorySlow", "BackstoryDegraded", "BackstoryModelQueue"}


class ModelServer(BaseHTTPRequestHandler):
    """Passes chats on to llama-server, makes up embeddings, and fails or stalls when told to."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if status := self.server.failing.get(self.path):
            return self.reply(status, [b'{"error": {"message": "No."}}'])
        if self.path == "/v1/embeddings":
            sources = map(random.Random, json.loads(body)["input"])
            vectors = ([source.gauss(0, 1) for _ in range(64)] for source in sources)
            data = [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]
            return self.reply(200, [json.dumps({"data": data}).encode()])
        url = self.server.llama + self.path
        with httpx.stream(self.command, url, content=body, timeout=None, trust_env=False) as answer:
            return self.reply(answer.status_code, (f"{n}\n".encode() for n in answer.iter_lines()))

    def do_POST(self):
        self.do_GET()

    def reply(self, status, chunks):
        self.send_response(status)
        self.end_headers()
        with suppress(ConnectionError):
            for number, chunk in enumerate(chunks):
                if number == 6:
                    self.server.flowing.wait()
                self.wfile.write(chunk)

    def log_message(self, *_):
        pass


class Deployment:
    """Plays the kubelet for one replica of each service."""

    def __init__(self, cluster, node, model_url):
        self.cluster, self.node = cluster, node
        self.inference = {"mode": "upstream", "model": MODEL, "upstream": {"url": model_url}}
        self.pods = {}

    def install(self, *names, **settings):
        """Upgrades the release, and starts these pods anew."""
        settings |= {"database_prepared_statements": False}
        values = {
            "inference": self.inference,
            "settings": {f"BACKSTORY_{name.upper()}": value for name, value in settings.items()},
        }
        release = "helm upgrade --install backstory k8s/chart --namespace backstory --values -"
        self.cluster.run(release, json.dumps(values))
        for name in names:
            self.stop(name)
        for name in names:
            self.start(name)

    def start(self, name):
        cluster, pod = self.cluster, self.cluster.pod(name)
        secrets = {v["name"]: v["secret"]["secretName"] for v in pod["volumes"] if "secret" in v}
        files = {volume: cluster.secret(secret) for volume, secret in secrets.items()}
        for container in [*pod.get("initContainers", ()), *pod["containers"]]:
            variables = cluster.variables(container)
            child = self.node.start(f"backstory-{name}", pod, container, variables, files)
            if container["name"] != "service":
                assert child.process.wait() == 0, self.logs(name)
        self.pods[name] = child
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            eventually(lambda asked=probe: self.passes(name, asked) or not child.running, 300)
            assert child.running, self.logs(name)

    def passes(self, name, probe):
        (container,) = self.cluster.pod(name)["containers"]
        asked = container[probe]["httpGet"]
        (port,) = [p["containerPort"] for p in container["ports"] if p["name"] == asked["port"]]
        url = (
            f"{asked['scheme']}://{self.node.addresses[f'backstory-{name}']}:{port}{asked['path']}"
        )
        with suppress(httpx.TransportError):
            return httpx.get(url, verify=False, trust_env=False).is_success
        return False

    def process(self, name):
        (first,) = psutil.Process(self.pods[name].pid).children()
        return first

    def stop(self, name):
        if name in self.pods and self.pods[name].running:
            self.process(name).terminate()
            assert self.pods[name].process.wait(140) == 0, self.logs(name)

    def logs(self, name):
        return self.node.logs(f"backstory-{name}")[-4000:]

    @contextmanager
    def post(self, path, **body):
        key = self.cluster.secret("backstory-credentials")["api-keys"].strip().partition(":")[2]
        trust = ssl.create_default_context(cadata=self.cluster.secret("backstory-tls")["ca.crt"])
        with (
            httpx.Client(verify=trust, trust_env=False, timeout=120) as client,
            client.stream(
                "POST",
                f"https://{self.node.addresses['backstory-gateway']}:8080{path}",
                json=body,
                headers={"authorization": f"Bearer {key}"},
                extensions={"sni_hostname": "backstory-gateway"},
            ) as reply,
        ):
            yield reply

    def call(self, method, **fields):
        with self.post(f"/backstory.v1.MemoryService/{method}", **fields) as reply:
            return json.loads(reply.read())

    def chat(self, user, text, **options):
        body = {"model": "default", "user": user, "max_tokens": 16} | options
        return self.post(
            "/v1/chat/completions", messages=[{"role": "user", "content": text}], **body
        )

    def give_reading(self):
        """Enough messages for the model to be asked at once."""
        said = [{"role": "user", "content": f"I own {n} hats"} for n in range(20)]
        user = f"reader-{time.time()}"
        self.call("AppendMessages", user_id=user, thread_id="a", messages=said, extract_facts=True)

    def traffic(self):
        """With a caller's mistakes, for which no alert may fire."""
        user, said = f"user-{time.time()}", {"role": "user", "content": "I moved to Porto in May"}
        self.call(
            "AppendMessages", user_id=user, thread_id="a", messages=[said], extract_facts=True
        )
        self.call("AssembleContext", user_id=user, messages=[said])
        for options in ({}, {"model": "nobody"}, {"max_tokens": 10**6}):
            with self.chat(user, "What's the capital of France?", **options) as reply:
                reply.read()


@pytest.fixture(scope="module")
def held():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def node(held, tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    images = Images(folder / "images", held)
    images.build("gateway/Dockerfile", f"backstory-gateway:{VERSION}")
    images.build("memory_service/Dockerfile", f"backstory-memory:{VERSION}")
    upstream = f"backstory-inference:{VERSION}-upstream"
    images.build("inference_service/Dockerfile", upstream, "--target=upstream")
    # The stand-in has no compiler, so llama.cpp comes from this machine's wheel.
    wheels = f"--volume={wheel_dir().parent}:/root/.cache/backstory/wheels:ro"
    cpu = f"backstory-inference:{VERSION}-cpu"
    images.build("inference_service/Dockerfile", cpu, "--target=cpu", wheels)
    return Node(images, [f"backstory-{name}" for name in WORKLOADS], folder, held)


@pytest.fixture(scope="module")
def model(node, held):
    server = held.enter_context(ThreadingHTTPServer((HOST, 0), ModelServer))
    flags = ["--model", locate(MODEL).path, "--threads", 1, "--temp", 0, "--ctx-size", 8192]
    llama = http_server(tool("llama-server"), *flags, ready_route="/health")
    server.llama = held.enter_context(llama)
    server.url, server.failing = f"http://{HOST}:{server.server_port}/v1", {}
    server.flowing = threading.Event()
    server.flowing.set()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    held.callback(server.shutdown)
    return server


@pytest.fixture(scope="module")
def database(postgres):
    return managed_database(postgres)[1]


@pytest.fixture(scope="module")
def deployment(node, model, database, held, tmp_path_factory):
    cluster = ApiServer(tmp_path_factory.mktemp("kubernetes"), held)
    pooler = held.enter_context(PgBouncer(database, connections=5, host=HOST))
    cluster.run("k8s/create-secrets.sh")
    secret = "kubectl --namespace backstory create secret generic backstory-postgres-app"
    cluster.run(f"{secret} --from-literal uri={pooler.url}")
    running = Deployment(cluster, node, model.url)
    running.install(*WORKLOADS)
    return running


@pytest.fixture(scope="module")
def prometheus(deployment, held, tmp_path_factory):
    """With monitoring/prometheus.yml, which finds the pods through the API server."""
    cluster, folder = deployment.cluster, tmp_path_factory.mktemp("prometheus")
    for name in WORKLOADS:
        cluster.make_pod(name, deployment.node.addresses[f"backstory-{name}"])
    config = yaml.safe_load((MONITORING / "prometheus.yml").read_text())
    config["scrape_configs"][0]["kubernetes_sd_configs"][0]["kubeconfig_file"] = str(cluster.config)
    (folder / "ca.crt").write_text(cluster.secret("backstory-tls")["ca.crt"])
    server = Prometheus(config, folder, held)
    server.authority = folder / "ca.crt"
    return server


@pytest.fixture
def firing(deployment, prometheus):
    """Waits until just these alerts fire. Before and after the test, none does."""

    def wait_for(*names, traffic=deployment.traffic):
        def check():
            traffic()
            found = {one["alertname"] for one in prometheus.series('ALERTS{alertstate="firing"}')}
            assert found - OF_SPEED == {f"Backstory{name}" for name in names}
            return True

        eventually(check, 240, interval=1)

    wait_for()
    yield wait_for
    wait_for()


def test_every_query_returns_data_and_no_alert_fires(deployment, prometheus):
    def check():
        deployment.traffic()
        # Only an embeddings server or a reranker has a breaker besides the database's.
        asked = [query for query in queries() if 'dependency!="' not in query]
        assert [query for query in asked if not prometheus.series(query)] == []
        return True

    deployment.give_reading()
    eventually(check, 480, interval=1)
    jobs = {one["job"] for one in prometheus.series("up == 1")}
    assert jobs == {f"backstory-{name}" for name in WORKLOADS}
    fired = prometheus.series('max_over_time(ALERTS{alertstate="firing"}[1h])')
    assert {one["alertname"] for one in fired} <= OF_SPEED


def test_a_stopping_gateway_finishes_its_answer(deployment, model, firing):
    assert deployment.process("gateway").uids().effective == 10001
    model.flowing.clear()
    with deployment.chat("ada", "What's the capital of France?", stream=True) as reply:
        lines = filter(None, reply.iter_lines())
        chunks = [next(lines)]
        deployment.process("gateway").terminate()
        eventually(lambda: not deployment.passes("gateway", "readinessProbe"))
        model.flowing.set()
        chunks += lines
    assert chunks.pop() == "data: [DONE]"
    deltas = [json.loads(chunk.removeprefix("data: "))["choices"][0]["delta"] for chunk in chunks]
    answer = "".join(delta.get("content") or "" for delta in deltas)
    assert "Paris" in answer
    assert deployment.pods["gateway"].process.wait(140) == 0
    firing("Down", traffic=lambda: None)

    deployment.start("gateway")
    (thread,) = deployment.call("ListThreads", user_id="ada")["threads"]
    stored = deployment.call("ListMessages", user_id="ada", thread_id=thread["thread_id"])
    assert answer in [message["content"] for message in stored["messages"]]


def test_an_upstream_that_refuses_the_key_is_an_alert(model, firing):
    model.failing["/v1/chat/completions"] = 401
    firing("ChatsFailing", "UpstreamFailing")
    model.failing.clear()


def test_jobs_that_cannot_be_claimed_are_an_alert(postgres, database, firing):
    postgres.sql("REVOKE ALL ON FUNCTION backstory.claim_job FROM PUBLIC, CURRENT_USER", database)
    # Only a job that is due is claimed, and the traffic's reading waits for more messages.
    postgres.sql(
        "SET backstory.all_owners = 'on';"
        " INSERT INTO backstory.jobs (tenant, user_id, kind, key, payload, run_at)"
        " SELECT tenant, user_id, 'seal', '', '{}', now() FROM backstory.owners LIMIT 1"
        " ON CONFLICT DO NOTHING",
        database,
    )
    firing("JobsUnclaimed")
    postgres.sql("GRANT ALL ON FUNCTION backstory.claim_job TO PUBLIC", database)


def test_an_embeddings_server_that_stays_away_is_an_alert(deployment, model, firing):
    deployment.install("memory", embedding_url=model.url, embedding_model="made-up")
    firing()
    model.failing["/v1/embeddings"] = 503
    firing("BreakerOpen", "BacklogStuck")
    model.failing.clear()


def test_a_spent_cap_is_an_alert(deployment, firing):
    deployment.install("memory", job_tokens_per_day=1)
    firing("JobCapSpent", traffic=deployment.give_reading)


def test_a_mistake_in_the_keys_is_an_alert(deployment, firing):
    file = deployment.node.volume("backstory-gateway", "credentials") / "api-keys"
    keys = file.read_text()
    file.write_text(f"{keys}default:short\n")
    firing("KeysNotInForce")
    file.write_text(keys)


def test_a_certificate_near_its_end_is_an_alert(deployment, prometheus, firing):
    def renew(days):
        deployment.cluster.run(
            "kubectl --namespace backstory delete secret backstory-tls\n"
            f"sed 's/-days 825/-days {days}/' k8s/create-secrets.sh | sh"
        )
        prometheus.authority.write_text(deployment.cluster.secret("backstory-tls")["ca.crt"])
        deployment.install(*WORKLOADS)

    renew(10)
    firing("CertificateExpiring")
    renew(825)


def test_the_cpu_image_answers_from_a_file_on_its_volume(deployment):
    shutil.copy(
        locate(MODEL).path, deployment.node.volume("backstory-inference", "cache") / "m.gguf"
    )
    # A StatefulSet's volumes can't be resized.
    deployment.inference = {"mode": "cpu", "model": "/cache/m.gguf", "storage": "1Gi"}
    deployment.install("inference")

    def answer():
        with deployment.chat("bo", "What's the capital of France?", temperature=0) as reply:
            return reply.read().decode()

    eventually(lambda: "Paris" in answer(), interval=1)
