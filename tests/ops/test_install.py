"""Backstory as it is installed, away from the checkout."""

import re
import subprocess
import sys

import pytest

from scripts.install_llama import wheel_dir
from tests.harness import ROOT, Stack, environment
from tests.ops.steps import answer

UV = [sys.executable, "-m", "uv", "--quiet"]


def built_wheel(folder):
    subprocess.run([*UV, "build", "--wheel", "--out-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def install(folder, requirement):
    """With the llama.cpp that is compiled already."""
    subprocess.run([*UV, "venv", "--python", sys.executable, folder], check=True)
    command = [*UV, "pip", "install", "--python", folder, "--find-links", wheel_dir(), requirement]
    subprocess.run(command, cwd=folder, check=True)
    return str(folder / "bin/backstory")


def install_as_documented(folder):
    """With the pip that Python ships, which takes fewer kinds of URL than uv does."""
    line = re.search(r'pip install "(.+)"', (ROOT / "docs/operations.md").read_text())
    requirement = line[1].replace("/path/to/checkout", str(ROOT))
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    command = [folder / "bin/pip", "install", "--quiet", "--find-links", wheel_dir(), requirement]
    subprocess.run(command, cwd=folder, check=True)
    return str(folder / "bin/backstory")


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_an_installed_server_answers_a_chat(source, tmp_path, user, monkeypatch):
    stack, folder = Stack(), tmp_path / "environment"
    if source == "wheel":
        stack.command[0] = install(folder, f"backstory[server] @ {built_wheel(tmp_path).as_uri()}")
    else:
        stack.command[0] = install_as_documented(folder)
    monkeypatch.chdir(tmp_path)
    with stack:
        assert "Paris" in answer(stack, user)
        assert "<title>" in stack.http.get("/").text and str(ROOT) not in stack.logs()


def test_the_plain_install_is_a_client_that_names_what_it_lacks(tmp_path):
    command = install(tmp_path / "environment", built_wheel(tmp_path))
    ended = subprocess.run([command, "up"], env=environment(), capture_output=True, text=True)
    assert ended.returncode == 1 and "backstory[" in ended.stderr
    assert not list(tmp_path.glob("environment/lib/*/site-packages/numpy"))


@pytest.mark.long
@pytest.mark.parametrize("python", ["3.11", "3.12", "3.13"])
@pytest.mark.parametrize("platform", ["x86_64-manylinux_2_31", "aarch64-apple-darwin"])
def test_the_dependencies_have_wheels(python, platform, monkeypatch):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    target = ["--python-version", python, "--python-platform", platform]
    wheels = ["--only-binary", ":all:", "--no-binary", "llama-cpp-python"]
    command = [*UV, "pip", "compile", "--all-extras", *target, *wheels, "pyproject.toml"]
    assert "onnxruntime==" in subprocess.check_output(command, cwd=ROOT, text=True)
