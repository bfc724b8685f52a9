"""Installs llama-cpp-python from a wheel that is compiled once for each machine.

    python -m scripts.install_llama [--cuda]

It runs before the other dependencies are there, so it needs only pip.
"""

import argparse
import hashlib
import importlib.metadata
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from backstory.paths import cache_dir, cpu_features

SCRIPTS = Path(__file__).resolve().parent
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]


def pinned_version() -> str:
    project = (SCRIPTS.parent / "pyproject.toml").read_text()
    return re.findall(r'"llama-cpp-python==([^"]+)"', project)[0]


def wheel_dir(cuda: bool = False) -> Path:
    digest = hashlib.sha256(cpu_features().encode()).hexdigest()[:8]
    kind = "cuda" if cuda else "cpu"
    return cache_dir() / "wheels" / f"llama-{pinned_version()}-{kind}-{platform.machine()}-{digest}"


def require_compilers(cuda: bool) -> None:
    if not (os.environ.get("CXX") or shutil.which("c++")):
        sys.exit(
            "llama.cpp must be compiled, and this machine has no C++ compiler. Install one:\n"
            "  Debian, Ubuntu  apt-get install build-essential\n"
            "  Fedora          dnf install gcc-c++\n"
            "  macOS           xcode-select --install\n"
            "or do without: make run ARGS=--no-model, or ARGS='--upstream URL --model NAME'"
        )
    if cuda and not (os.environ.get("CUDACXX") or shutil.which("nvcc")):
        sys.exit("nvcc is not on PATH; install the CUDA toolkit, or add /usr/local/cuda/bin")


def build(target: Path, cuda: bool) -> None:
    require_compilers(cuda)
    print(f"Compiling llama.cpp, once. It takes some minutes, and is kept in {target}", flush=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as draft:
        flags = [
            "-DLLAVA_BUILD=OFF",
            *(["-DGGML_CUDA=ON"] if cuda else []),
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        variables = {
            "CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count()),
            **os.environ,
            "MAKEFLAGS": "",  # or the caller's number of jobs would be the build's
            "CMAKE_ARGS": " ".join(flags),
            # Not in CMAKE_ARGS, where a space in the path would split it.
            "SKBUILD_CMAKE_DEFINE": f"CMAKE_PROJECT_INCLUDE={SCRIPTS / 'llama.cmake'}",
        }
        # pip's own cache would return a wheel that was built with other flags.
        command = [*PIP, "wheel", "--verbose", "--no-deps", "--no-cache-dir", "--wheel-dir", draft]
        compile_with_progress([*command, f"llama-cpp-python=={pinned_version()}"], variables)
        target.mkdir(exist_ok=True)
        for wheel in Path(draft).glob("*.whl"):
            wheel.replace(target / wheel.name)


def compile_with_progress(command: list[str], variables: dict[str, str]) -> None:
    output, shown = [], 0
    with subprocess.Popen(
        command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as build:
        for line in build.stdout or ():
            output.append(line)
            # Ninja prints [12/80], and Make [ 15%].
            if step := re.match(r"\s*\[\s*(\d+)(?:/(\d+)|%)\]", line):
                percent = 100 * int(step[1]) // int(step[2] or 100)
                if percent >= shown + 5:
                    shown = percent
                    print(f"  compiling llama.cpp: {percent}%", flush=True)
    if build.returncode:
        sys.exit(f"{''.join(output[-40:])}\nllama.cpp did not compile; the cause is above")


def is_installed() -> bool:
    try:
        return importlib.metadata.version("llama-cpp-python") == pinned_version()
    except importlib.metadata.PackageNotFoundError:
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cuda", action="store_true", help="build for NVIDIA GPUs")
    cuda = parser.parse_args().cuda
    if is_installed() and not cuda:
        return
    target = wheel_dir(cuda)
    if not any(target.glob("*.whl")):
        build(target, cuda)
    wheel = str(next(target.glob("*.whl")))
    subprocess.run([*PIP, "install", "-q", "--no-deps", "--force-reinstall", wheel], check=True)


if __name__ == "__main__":
    main()
