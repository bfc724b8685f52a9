"""Puts the programs that the checks need into .tools/bin, with no need for root.

    python -m scripts.install_tools [PROGRAM ...]

They are kept in the cache folder, so a second checkout only links to them. Postgres and the
tests' models are fetched too, so that no test waits for a download.
"""

import logging
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from backstory.errors import BackstoryError
from backstory.local import conda, postgres
from backstory.paths import cache_dir

log = logging.getLogger(__name__)

BIN = Path(__file__).resolve().parent.parent / ".tools" / "bin"
STORE = cache_dir().resolve() / "tools"

# Each program, and its conda-forge package.
CONDA = {
    "buf": "buf 1.66.*",
    "docker-compose": "docker-compose 5.*",
    "etcd": "etcd 3.*",
    "grpcurl": "grpcurl 1.9.*",
    "helm": "kubernetes-helm 4.*",
    "kube-apiserver": "kubernetes-server 1.34.*",
    "kubectl": "kubernetes-client 1.34.*",
    "llama-server": "llama.cpp 9222.* cpu*",
    "prometheus": "prometheus >=2.34",
}
# conda-forge lacks these. Each one's place, and its package in Debian and Homebrew.
APT = {
    "pgbouncer": ("usr/sbin/pgbouncer", "pgbouncer"),
    "promtool": ("usr/bin/promtool", "prometheus"),
}
NODE = "nodejs >=20"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
PAUSES_SECONDS = (3, 15)


def link(name: str, target: Path) -> None:
    BIN.mkdir(parents=True, exist_ok=True)
    if (BIN / name).resolve() != target.resolve():
        (BIN / name).unlink(missing_ok=True)
        (BIN / name).symlink_to(target)


def from_conda(spec: str, *programs: str) -> None:
    folder = conda.install(STORE / spec.split()[0], [spec])
    for program in programs:
        link(program, folder / program)


def install_node() -> None:
    node = shutil.which("node")
    version = node and subprocess.run([node, "--version"], capture_output=True, text=True).stdout
    if not (version and int(version[1:].split(".")[0]) >= 20 and shutil.which("npm")):
        from_conda(NODE, "node", "npm")


def install_chromium() -> None:
    if any(map(shutil.which, BROWSERS)):
        return
    # Ubuntu's package only points at a snap, and macOS has none.
    if shutil.which("apt-get") and "ID=debian" in Path("/etc/os-release").read_text().split():
        from_apt("usr/lib/chromium/chromium", "chromium", "fonts-liberation")
        return
    from playwright.sync_api import sync_playwright

    subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    with sync_playwright() as playwright:
        write_launcher(BIN / "chromium", Path(playwright.chromium.executable_path))


def install_from_system(name: str) -> None:
    if shutil.which(name):
        return
    program, package = APT[name]
    if not shutil.which("apt-get"):
        sys.exit(f"the tests need {name} on PATH; on macOS, run: brew install {package}")
    from_apt(program, package)


def from_apt(program: str, *packages: str) -> None:
    """Unpacks packages, and those of their dependencies that the system lacks, into the cache."""
    name = Path(program).name
    root = STORE / name
    launcher = root / "launch"
    if not launcher.exists():
        log.info("Downloading %s from the system's package archive, once", name)
        STORE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch).chmod(0o755)  # under root, apt downloads as a user of its own
            for folder in ("lists/partial", "archives/partial"):
                Path(scratch, folder).mkdir(parents=True)
            apt = ["apt-get", "-qq", "-oDebug::NoLocking=1", f"-oDir::Cache={scratch}"]
            apt.append(f"-oDir::State::Lists={scratch}/lists")
            # It fails if any source does, even one that we take nothing from.
            subprocess.run([*apt, "update"], capture_output=True)
            download = ["install", "--download-only", "--reinstall", "--no-install-recommends"]
            subprocess.run([*apt, *download, *packages], check=True)
            for package in Path(scratch, "archives").glob("*.deb"):
                subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
        folders = {lib.parent for lib in root.rglob("lib*") if re.search(r"\.so(\.|$)", lib.name)}
        variables = {
            "LD_LIBRARY_PATH": ":".join(sorted(map(str, folders))),
            "XDG_DATA_HOME": str(root / "usr/share"),  # where its fonts are found
        }
        if (root / "etc/fonts/fonts.conf").exists():
            variables["FONTCONFIG_PATH"] = str(root / "etc/fonts")
        write_launcher(launcher, root / program, **variables)
    link(name, launcher)


def write_launcher(path: Path, program: Path, **variables: str) -> None:
    words = [*(f"{name}={value}" for name, value in variables.items()), str(program)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec env {shlex.join(words)} "$@"\n')
    path.chmod(0o755)


def fetch_models() -> None:
    from backstory_inference.weights.locate import FALLBACK_MODEL, locate
    from backstory_memory.models.transformer import Transformer
    from backstory_memory.recall.settings import RetrievalSettings
    from tests.harness.llama_source import models_folder

    models_folder()
    locate(FALLBACK_MODEL)
    Transformer(RetrievalSettings.model_fields["embedding_model"].default)


def with_retries(step: Callable[[], object]) -> None:
    """Every step downloads, and can be repeated."""
    for pause in (*PAUSES_SECONDS, None):
        try:
            step()
            return
        except (BackstoryError, subprocess.CalledProcessError) as error:
            if pause is None:
                sys.exit(str(error))
            log.warning("%s\nTrying again in %d seconds", error, pause)
            time.sleep(pause)


def main() -> None:
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    for name in ("backstory", __name__):
        logging.getLogger(name).setLevel(logging.INFO)
    steps = {
        **{name: partial(from_conda, spec, name) for name, spec in CONDA.items()},
        **{name: partial(install_from_system, name) for name in APT},
        "node": install_node,
        "chromium": install_chromium,
        "postgres": postgres.programs,
        "models": fetch_models,
    }
    for name in sys.argv[1:] or steps:
        with_retries(steps[name])


if __name__ == "__main__":
    main()
