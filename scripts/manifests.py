"""Writes the Kustomize folders in k8s/ from the Helm chart: `python -m scripts.manifests`."""

import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from scripts.install_tools import BIN

K8S = Path(__file__).resolve().parents[1] / "k8s"
FOLDERS = ("base", "overlays", "cloudnative-pg")
OVERLAYS = ("cpu", "gpu", "upstream", "citus")
_HEADER = "# Generated from k8s/chart by `make manifests`.\n"
_KUSTOMIZATION = {
    "apiVersion": "kustomize.config.k8s.io/v1beta1",
    "kind": "Kustomization",
    "namespace": "backstory",
}
_PROFILE = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
_NAMESPACE = {
    "apiVersion": "v1",
    "kind": "Namespace",
    "metadata": {"name": "backstory", "labels": _PROFILE},
}

Files = dict[str, list[Any]]


def render(*flags: str) -> Files:
    """The objects of each template."""
    command = [BIN / "helm", "template", "backstory", K8S / "chart", *flags]
    ended = subprocess.run(command, capture_output=True, text=True)
    if ended.returncode:
        raise SystemExit(ended.stderr)
    files: Files = defaultdict(list)
    for name, text in re.findall(
        r"^# Source: \S+/(\S+)$(.*?)(?=^---|\Z)", ended.stdout, re.M | re.S
    ):
        files[name].append(yaml.safe_load(text))
    return dict(sorted(files.items()))


def _base(files: Files) -> Files:
    (settings,) = files["settings.yaml"]
    files = {"namespace.yaml": [_NAMESPACE], **files}
    del files["settings.yaml"]
    # As a generator, so that a change to a setting rolls the pods.
    literals = [f"{name}={value}" for name, value in settings["data"].items()]
    generator = {"configMapGenerator": [{"name": "backstory", "literals": literals}]}
    return files | {"kustomization.yaml": [_KUSTOMIZATION | {"resources": [*files]} | generator]}


def _overlay(base: Files, variant: Files) -> Files:
    old, new = _by_name(base), _by_name(variant)
    added = [item for key, item in new.items() if key not in old]
    files = {"network-policy.yaml": added} if added else {}
    own: dict[str, Any] = {"resources": ["../../base", *files]}
    for kind, name in old:
        if changes := list(_changes(old[kind, name], new[kind, name], "")):
            file = f"{name.removeprefix('backstory-')}-{kind.lower()}.yaml"
            files[file] = [changes]
            own.setdefault("patches", []).append(
                {"path": file, "target": {"kind": kind, "name": name}}
            )
    return files | {"kustomization.yaml": [_KUSTOMIZATION | own]}


def _by_name(files: Files) -> dict[tuple[str, str], Any]:
    return {(one["kind"], one["metadata"]["name"]): one for file in files.values() for one in file}


def _changes(old: Any, new: Any, path: str) -> Iterator[dict[str, Any]]:
    """A JSON patch."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            inner = f"{path}/{str(key).replace('/', '~1')}"
            if key not in new:
                yield {"op": "remove", "path": inner}
            elif key not in old:
                yield {"op": "add", "path": inner, "value": new[key]}
            else:
                yield from _changes(old[key], new[key], inner)
    elif old != new:
        yield {"op": "replace", "path": path, "value": new}


def manifests() -> dict[Path, str]:
    base = render()
    folders = {"base": _base(base)}
    for folder, flag in (
        ("cloudnative-pg", "--set=database.cloudNativePG.enabled=true"),
        ("cloudnative-pg/with-backups", f"--values={K8S}/chart/ci/backups-values.yaml"),
    ):
        folders[folder] = {
            "cluster.yaml": render(flag)["postgres.yaml"],
            "kustomization.yaml": [_KUSTOMIZATION | {"resources": ["cluster.yaml"]}],
        }
    for name in OVERLAYS:
        variant = render(f"--values={K8S}/chart/ci/{name}-values.yaml")
        folders[f"overlays/{name}"] = _overlay(base, variant)
    return {
        K8S / folder / name: _HEADER + yaml.safe_dump_all(documents, sort_keys=False)
        for folder, files in folders.items()
        for name, documents in files.items()
    }


def written() -> dict[Path, str]:
    return {file: file.read_text() for name in FOLDERS for file in (K8S / name).rglob("*.yaml")}


if __name__ == "__main__":
    wanted = manifests()
    for path in written().keys() - wanted.keys():
        path.unlink()
    for path, text in wanted.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
