"""A real API server, with no nodes: it checks and stores manifests, and runs nothing."""

import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

from backstory.local.process import Child, reserve_port
from tests.harness import ROOT, eventually, tool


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
