"""The Kustomize overlays and the Compose file. No container is built or run."""

import base64
import json
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from scripts.reference.settings import all_settings
from tests.harness import BACKSTORY, MODEL, ROOT, Service, environment, eventually, tool
from tests.ops.kubernetes import ApiServer
from tests.ops.steps import CODE_WORD, answer, documented, recalled, remember

WORKLOADS = {"memory": "deployment", "inference": "statefulset", "gateway": "deployment"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as held:
        server = ApiServer(tmp_path_factory.mktemp("kubernetes"), held)
        server.run(documented("operations.md", "create-secrets.sh"))
        yield server


def pod_of(cluster, name):
    return cluster.get(f"{WORKLOADS[name]}/backstory-{name}")["spec"]["template"]["spec"]


def try_pod(cluster, spec):
    spec["volumes"] = [v for v in spec["volumes"] if v["name"] != "cache"]
    spec["volumes"].append({"name": "cache", "emptyDir": {}})
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec}
    cluster.run("kubectl --namespace backstory create --dry-run=server -f -", json.dumps(pod))


@pytest.mark.parametrize("overlay", sorted(p.name for p in (ROOT / "k8s/overlays").iterdir()))
def test_an_overlay_is_accepted_under_the_restricted_profile(cluster, overlay):
    cluster.run("kubectl --namespace backstory delete statefulset --all")
    cluster.run(f"kubectl apply --kustomize k8s/overlays/{overlay}")
    for name in WORKLOADS:
        try_pod(cluster, pod_of(cluster, name))
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        try_pod(cluster, pod_of(cluster, "gateway") | {"securityContext": {}})


def test_every_variable_in_a_manifest_is_a_setting():
    files = [*ROOT.glob("compose*.yaml"), *ROOT.glob("k8s/**/*.yaml"), *ROOT.glob("*/Dockerfile")]
    named = {name for file in files for name in re.findall(r"BACKSTORY_[A-Z_]+", file.read_text())}
    assert named - all_settings().keys() == {"BACKSTORY_CACHE_DIR"}


def test_the_services_start_with_the_manifests_commands_and_variables(
    cluster, postgres, tmp_path, user
):
    """Only what a cluster would provide is replaced: ports, names, mounts, and the model."""
    cluster.run("kubectl --namespace backstory delete statefulset --all")
    cluster.run("kubectl apply --kustomize k8s/overlays/cpu")
    database = documented("operations.md", "secret generic backstory-postgres-app")
    cluster.run(f"URL='{postgres.new_database()}'\n{database}")

    def secret(name):
        data = cluster.get(f"secret/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def settings_of(pod, container):
        given = {}
        for source in container.get("envFrom", ()):
            given |= cluster.get(f"configmap/{source['configMapRef']['name']}")["data"]
        for entry in container["env"]:
            held = entry.get("valueFrom", {}).get("secretKeyRef")
            given[entry["name"]] = secret(held["name"])[held["key"]] if held else entry["value"]
        secrets = {v["name"]: v["secret"]["secretName"] for v in pod["volumes"] if "secret" in v}
        for mount in container.get("volumeMounts", ()):
            for key, text in (
                secret(secrets[mount["name"]]).items() if mount["name"] in secrets else ()
            ):
                (tmp_path / key).write_text(text)
                path = f"{mount['mountPath']}/{key}"
                given |= {name: tmp_path / key for name, value in given.items() if value == path}
        return {name.removeprefix("BACKSTORY_").lower(): value for name, value in given.items()}

    pods = {name: pod_of(cluster, name) for name in WORKLOADS}
    (migration,) = pods["memory"]["initContainers"]
    variables = environment(**settings_of(pods["memory"], migration))
    subprocess.run([BACKSTORY, *migration["command"][1:]], env=variables, check=True)

    with ExitStack() as held:
        services, addresses = {}, {}
        for name in ("inference", "memory", "gateway"):
            (container,) = pods[name]["containers"]
            settings = settings_of(pods[name], container) | addresses | {"host": "127.0.0.1"}
            del settings["grpc_port"], settings["http_port"]
            services[name] = Service(name, **settings | {"model": MODEL})
            assert services[name].command[1:] == container["command"][1:]
            held.enter_context(services[name])
            addresses[f"{name}_address"] = f"dns:///{services[name].address}"
            for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                asked = container[probe]["httpGet"]
                assert services[name].http_url.startswith(f"{asked['scheme'].lower()}:")
                assert services[name].http.get(asked["path"]).status_code == 200

        gateway, key = services["gateway"], secret("backstory-credentials")["api-keys"]
        caller = {"api_key": key.strip().removeprefix("default:")}
        remember(gateway, user, **caller)
        assert recalled(gateway, user, **caller) == [CODE_WORD]
        assert "Paris" in eventually(lambda: answer(gateway, user, **caller))


@pytest.mark.parametrize("more", [[], ["--file", "compose.citus.yaml"]], ids=["plain", "citus"])
def test_the_compose_files_are_valid(tmp_path, more):
    subprocess.run(["sh", "-euc", documented("operations.md", ">.env")], cwd=tmp_path, check=True)
    command = [tool("docker-compose"), "--env-file", tmp_path / ".env", "--profile", "monitoring"]
    command += ["--file", "compose.yaml", *more]
    services = yaml.safe_load(subprocess.check_output([*command, "config"], cwd=ROOT))["services"]
    mounts = [mount for service in services.values() for mount in service.get("volumes", ())]
    assert all(Path(mount["source"]).exists() for mount in mounts if mount["type"] == "bind")
    assert services["gateway"]["environment"]["BACKSTORY_API_KEYS"].startswith("default:")
