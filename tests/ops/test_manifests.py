"""The chart, the Kustomize overlays and the Compose file. No container is built or run."""

import re
import subprocess
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from scripts.manifests import OVERLAYS, manifests, render, written
from scripts.reference.settings import all_settings
from tests.harness import BACKSTORY, MODEL, ROOT, Service, environment, eventually, tool
from tests.ops.kubernetes import WORKLOADS, ApiServer
from tests.ops.steps import CODE_WORD, answer, documented, recalled, remember

VARIANTS = sorted((ROOT / "k8s/chart/ci").iterdir())
# The operators' own definitions aren't here, so the server takes any fields in these.
CUSTOM_KINDS = {
    "postgresql.cnpg.io": ["Cluster", "ScheduledBackup"],
    "barmancloud.cnpg.io": ["ObjectStore"],
    "monitoring.coreos.com": ["PodMonitor", "PrometheusRule"],
}


def definition(group, kind):
    plural, schema = f"{kind.lower()}s", {"x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version | {"schema": {"openAPIV3Schema": {"type": "object", **schema}}}],
        },
    }


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as held:
        server = ApiServer(tmp_path_factory.mktemp("kubernetes"), held)
        kinds = [definition(group, kind) for group, its in CUSTOM_KINDS.items() for kind in its]
        server.run("kubectl create --filename -", yaml.dump_all(kinds))
        server.run(documented("kubernetes.md", "create-secrets.sh"))
        yield server


@pytest.mark.parametrize("values", VARIANTS, ids=lambda file: file.stem)
def test_a_variant_of_the_chart_is_accepted_under_the_restricted_profile(cluster, values):
    chart = f"k8s/chart --namespace backstory --values {values}"
    cluster.run(f"helm lint --strict {chart}")
    # A workload that breaks the profile gets a warning, which `run` refuses.
    trial = "kubectl --namespace backstory create --dry-run=server --validate=strict --filename -"
    assert "backstory-gateway created" in cluster.run(trial, cluster.run(f"helm template {chart}"))


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ("inference.mode=tpu", "inference/mode"),
        ("memory.replica=3", "'replica'"),
        ("ingress.enabled=true", "ingress.host"),
        ("inference.mode=upstream,inference.upstream.url=http://models/v1", "inference.model"),
    ],
)
def test_a_mistaken_value_is_named(value, named):
    with pytest.raises(SystemExit, match=named):
        render(f"--set={value}")


def test_only_pods_that_need_the_internet_can_reach_it():
    def open_pods(*flags):
        policies = render(*flags)["network-policies.yaml"]
        return [policy["metadata"]["name"] for policy in policies if "0.0.0.0/0" in str(policy)]

    assert open_pods() == ["backstory-inference"]
    assert open_pods("--set=inference.internet=false") == []


def test_the_kustomize_folders_are_the_charts(cluster):
    assert written() == manifests(), "run `make manifests`"
    assert f"'backstory-memory:{version('backstory')}'" in str(render())
    trial = "kubectl apply --dry-run=server --kustomize"
    for name in OVERLAYS:
        cluster.run(f"{trial} k8s/overlays/{name}")
    assert "scheduledbackup" in cluster.run(f"{trial} k8s/cloudnative-pg/with-backups")


def test_every_variable_in_a_manifest_is_a_setting():
    files = [*ROOT.glob("compose*.yaml"), *ROOT.glob("*/Dockerfile")]
    files += [*ROOT.glob("k8s/**/*.yaml"), *ROOT.glob("k8s/**/*.tpl")]
    named = {name for file in files for name in re.findall(r"BACKSTORY_[A-Z_]+", file.read_text())}
    assert named - all_settings().keys() == {"BACKSTORY_CACHE_DIR"}


def test_the_services_start_with_the_manifests_commands_and_variables(
    cluster, postgres, tmp_path, user
):
    """Only what a cluster would provide is replaced: ports, names, mounts, and the model."""
    database = documented("kubernetes.md", "secret generic backstory-postgres-app")
    cluster.run(f"URL='{postgres.new_database()}'\n{database}")
    cluster.run(documented("kubernetes.md", "helm install"))
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        cluster.make_pod("gateway", securityContext={})
    secret = cluster.secret

    def settings_of(pod, container):
        given = cluster.variables(container)
        secrets = {v["name"]: v["secret"]["secretName"] for v in pod["volumes"] if "secret" in v}
        for mount in container.get("volumeMounts", ()):
            for key, text in (
                secret(secrets[mount["name"]]).items() if mount["name"] in secrets else ()
            ):
                (tmp_path / key).write_text(text)
                path = f"{mount['mountPath']}/{key}"
                given |= {name: tmp_path / key for name, value in given.items() if value == path}
        return {name.removeprefix("BACKSTORY_").lower(): value for name, value in given.items()}

    pods = {name: cluster.pod(name) for name in WORKLOADS}
    (migration,) = pods["memory"]["initContainers"]
    variables = environment(**settings_of(pods["memory"], migration))
    subprocess.run([BACKSTORY, *migration["command"][1:]], env=variables, check=True)

    with ExitStack() as held:
        services, addresses = {}, {}
        for name in WORKLOADS:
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
