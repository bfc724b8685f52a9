"""A real API server, with no nodes: it checks and stores manifests, and runs nothing."""

import base64
import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

from backstory.local.process import Child, reserve_port
from tests.harness import ROOT, eventually, tool

WORKLOADS = {"inference": "statefulset", "memory": "deployment", "gateway": "deployment"}


class ApiServer:
    def __init__(self, folder: Path, held: ExitStack) -> None:
        clients, peers, port = (reserve_port(held) for _ in range(3))
        key, tokens, config = folder / "accounts.key", folder / "tokens.csv", folder / "kubeconfig"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        tokens.write_text("secret,admin,1,system:masters\n")
        store = f"http://127.0.0.1:{clients}"
        etcd = (
            f"--data-dir={folder}/etcd --unsafe-no-fsync --listen-client-urls={store} "
            f"--advertise-client-urls={store} --listen-peer-urls=http://127.0.0.1:{peers}"
        )
        server = (
            f"--etcd-servers={store} --bind-address=127.0.0.1 --secure-port={port} "
            "--advertise-address=127.0.0.1 --endpoint-reconciler-type=none "
            f"--cert-dir={folder} --token-auth-file={tokens} --service-account-issuer=test "
            f"--service-account-key-file={key} --service-account-signing-key-file={key} "
            "--service-cluster-ip-range=10.0.0.0/24 --disable-admission-plugins=ServiceAccount"
        )
        for name, flags in (("etcd", etcd), ("kube-apiserver", server)):
            child = Child([tool(name), *flags.split()], stderr=subprocess.DEVNULL)
            held.callback(child.stop, timeout=1)
        cluster = {"server": f"https://127.0.0.1:{port}", "insecure-skip-tls-verify": True}
        config.write_text(
            json.dumps(
                {
                    "clusters": [{"name": "test", "cluster": cluster}],
                    "users": [{"name": "test", "user": {"token": "secret"}}],
                    "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
                    "current-context": "test",
                }
            )
        )
        path = f"{Path(tool('kubectl')).parent}{os.pathsep}{os.environ['PATH']}"
        self.config = config
        self._variables = {"KUBECONFIG": str(config), "PATH": path, "HOME": str(folder)}
        eventually(lambda: self.run("kubectl get --raw /readyz"), interval=0.5)

    def run(self, command: str, sent: str = "") -> str:
        """A shell command, which must neither fail nor warn of the pod security profile."""
        ended = subprocess.run(
            ["sh", "-euc", command],
            cwd=ROOT,
            env=self._variables,
            input=sent,
            capture_output=True,
            text=True,
        )
        assert ended.returncode == 0 and "PodSecurity" not in ended.stderr, ended.stderr
        return ended.stdout

    def get(self, name: str) -> dict:
        return json.loads(self.run(f"kubectl --namespace backstory get {name} --output json"))

    def pod(self, service: str) -> dict:
        return self._template(service)["spec"]

    def _template(self, service: str) -> dict:
        return self.get(f"{WORKLOADS[service]}/backstory-{service}")["spec"]["template"]

    def secret(self, name: str) -> dict[str, str]:
        data = self.get(f"secret/{name}")["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def variables(self, container: dict) -> dict[str, str]:
        """What a kubelet would give it. Optional Secrets are taken to be missing."""
        given = {}
        for source in container.get("envFrom", ()):
            given |= self.get(f"configmap/{source['configMapRef']['name']}")["data"]
        for entry in container["env"]:
            if not (held := entry.get("valueFrom", {}).get("secretKeyRef")):
                given[entry["name"]] = entry.get("value", "")
            elif not held.get("optional"):
                given[entry["name"]] = self.secret(held["name"])[held["key"]]
        return given

    def make_pod(self, service: str, address: str = "", **changes: object) -> None:
        """As its workload would. Without an address, it is only tried."""
        pod = {"apiVersion": "v1", "kind": "Pod", **self._template(service)}
        pod["metadata"]["name"] = service
        volumes = [volume for volume in pod["spec"]["volumes"] if volume["name"] != "cache"]
        pod["spec"] |= {"volumes": [*volumes, {"name": "cache", "emptyDir": {}}], **changes}
        kubectl = "kubectl --namespace backstory"
        self.run(
            f"{kubectl} create --dry-run={'none' if address else 'server'} -f -", json.dumps(pod)
        )
        if address:
            status = json.dumps({"status": {"podIP": address, "podIPs": [{"ip": address}]}})
            self.run(f"{kubectl} patch pod {service} --subresource status --patch '{status}'")
