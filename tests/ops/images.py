"""Builds the Dockerfiles and runs pods, with no Docker engine and no registry. It needs root.

The base images have one stand-in: a minimal Debian, with conda-forge's Python in /usr/local.
"""

import json
import os
import shlex
import shutil
import signal
import ssl
import subprocess
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from backstory.local import conda
from backstory.local.process import Child
from backstory.paths import cache_dir
from tests.harness import ROOT

BASES = [f"docker.io/library/python:3.12-{kind}" for kind in ("slim-bookworm", "bookworm")]
# From a range that is set aside for tests. The machine itself is its first address.
NETWORK = "198.18.77"
_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def _run(*command: object) -> str:
    ended = subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 0, (ended.stdout + ended.stderr)[-3000:]
    return ended.stdout.strip()


def _base_files() -> Path:
    root = cache_dir() / "tools/base-image"
    if not (root / "usr/local/bin/python").exists():
        shutil.rmtree(root, ignore_errors=True)
        _run("debootstrap", "--variant=minbase", "--include=netbase", "bookworm", root)
        shutil.rmtree(root / "var/cache/apt/archives")
        python = conda.install(cache_dir() / "tools/python", ["python 3.12.*"]).parent
        shutil.rmtree(root / "usr/local")
        _run("cp", "--archive", python, root / "usr/local")
    # The builds trust what this machine trusts.
    (root / _BUNDLE[1:]).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(ssl.get_default_verify_paths().cafile or _BUNDLE, root / _BUNDLE[1:])
    return root


class Images:
    def __init__(self, folder: Path, held: ExitStack) -> None:
        needed = ("buildah", "debootstrap", "ip")
        assert os.geteuid() == 0 and all(map(shutil.which, needed)), (
            "run this as root, with Debian's buildah, debootstrap and iproute2 installed"
        )
        held.callback(shutil.rmtree, folder, ignore_errors=True)
        self._buildah = ["buildah", "--storage-driver=vfs", f"--root={folder}/root"]
        self._buildah.append(f"--runroot={folder}/run")
        base = self._do("from", "scratch")
        self._do("add", base, _base_files(), "/")
        variables = [f"{name}={_BUNDLE}" for name in ("SSL_CERT_FILE", "PIP_CERT")]
        variables += [f"{name}={value}" for name, value in os.environ.items() if "HF_HUB_" in name]
        variables.append("PATH=/usr/local/bin:/usr/sbin:/usr/bin")
        self._do("config", *(f"--env={variable}" for variable in variables), base)
        self._do("commit", "--rm", base, BASES[0])
        self._do("tag", *BASES)

    def _do(self, *words: object) -> str:
        return _run(*self._buildah, *words)

    def build(self, dockerfile: str, name: str, *flags: str) -> None:
        options = ["--isolation=chroot", "--pull-never", f"--file={dockerfile}", f"--tag={name}"]
        self._do("build", *options, *flags, ".")

    def unpack(self, name: str) -> tuple[Path, dict[str, str]]:
        """An image's files, and its variables."""
        container = self._do("from", "--pull-never", name)
        variables = json.loads(self._do("inspect", container))["OCIv1"]["config"]["Env"]
        return Path(self._do("mount", container)), dict(v.split("=", 1) for v in variables)


class Node:
    """Runs pods as a kubelet would, each on an address of its own, with no way off the machine."""

    def __init__(self, images: Images, names: list[str], folder: Path, held: ExitStack) -> None:
        self._unpack, self._folder, self._held = cache(images.unpack), folder, held
        self.addresses = {name: f"{NETWORK}.{number}" for number, name in enumerate(names, 2)}
        self._prefix = bridge = f"bs{os.getpid()}"
        _run("ip", "link", "add", bridge, "type", "bridge")
        held.callback(_run, "ip", "link", "delete", bridge)
        _run("ip", "address", "add", f"{NETWORK}.1/24", "dev", bridge)
        _run("ip", "link", "set", bridge, "up")
        for number, (name, address) in enumerate(self.addresses.items()):
            space, wire = f"{bridge}-{name}", f"{bridge}v{number}"
            _run("ip", "netns", "add", space)
            held.callback(_run, "ip", "netns", "delete", space)
            _run(
                *f"ip link add {wire} master {bridge} up type veth peer eth0 netns {space}".split()
            )
            _run(*f"ip -n {space} address add {address}/24 dev eth0".split())
            for device in ("eth0", "lo"):
                _run(*f"ip -n {space} link set {device} up".split())

    def start(
        self,
        name: str,
        pod: dict,
        container: dict,
        variables: dict[str, str],
        files: dict[str, dict[str, str]],
    ) -> Child:
        """`files` holds what is in each of the pod's volumes."""
        root, own_variables = self._unpack(container["image"])
        hosts = {"localhost": "127.0.0.1"} | self.addresses
        (root / "etc/hosts").write_text("".join(f"{at} {host}\n" for host, at in hosts.items()))
        user, group = (pod["securityContext"][key] for key in ("runAsUser", "runAsGroup"))
        assert container["securityContext"]["readOnlyRootFilesystem"]
        steps = [f"mount --bind {root} {root}", f"mount -o remount,bind,ro {root}"]
        steps += [f"mount -t proc proc {root}/proc", f"mount --rbind /dev {root}/dev"]
        for mount in container.get("volumeMounts", ()):
            volume, inside = self.volume(name, mount["name"]), root / mount["mountPath"][1:]
            for folder in (volume, inside):
                folder.mkdir(parents=True, exist_ok=True)
            for key, text in files.get(mount["name"], {}).items():
                (volume / key).write_text(text)
                (volume / key).chmod(0o440)
            _run("chown", "--recursive", f":{pod['securityContext']['fsGroup']}", volume)
            volume.chmod(0o550 if mount.get("readOnly") else 0o770)
            steps.append(f"mount --bind {volume} {inside}")
        plain = f"setpriv --reuid={user} --regid={group} --clear-groups --no-new-privs"
        # A change of user clears the signal by which `unshare` ends its child.
        plain += " --pdeathsig=KILL"
        given = [f"{key}={value}" for key, value in (own_variables | variables).items()]
        command = shlex.join(["env", "-i", *given, *container["command"]])
        steps.append(f"exec chroot {root} {plain} --bounding-set=-all {command}")
        space = ["ip", "netns", "exec", f"{self._prefix}-{name}"]
        apart = ["unshare", "--mount", "--pid", "--kill-child"]
        with (self._folder / f"{name}.log").open("ab") as log:
            child = Child([*space, *apart, "sh", "-ec", "\n".join(steps)], stdout=log, stderr=log)
        self._held.callback(child.stop, signal.SIGKILL)
        return child

    def volume(self, pod: str, name: str) -> Path:
        return self._folder / pod / name

    def logs(self, name: str) -> str:
        return (self._folder / f"{name}.log").read_text(errors="replace")
