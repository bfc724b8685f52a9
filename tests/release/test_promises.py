"""What a release promised: its contracts, its surface, and the manual's being true to the code."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from backstory.cli.commands import build_parser
from scripts.reference.settings import all_settings
from tests.harness import ROOT, environment, tool

HERE = Path(__file__).parent
MANUAL = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
# In a process of its own, since it registers every service's metrics.
COMPARE = """
from scripts.reference.pages import ROOT, pages
from scripts.reference.surface import RELEASED, surface
now, promised = surface(), set(RELEASED.read_text().splitlines())
assert not promised - now, f"promises broken: {sorted(promised - now)}"
assert not now - promised, f"run `make docs` to record: {sorted(now - promised)}"
stale = [path for path, text in pages().items() if (ROOT / path).read_text() != text]
assert not stale, f"run `make docs` to renew: {stale}"
"""


def succeeds(*command):
    ended = subprocess.run(command, cwd=ROOT, env=environment(), capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr


def test_the_contracts_break_no_released_client():
    succeeds(tool("buf"), "breaking", "protos", "--against", HERE / "contracts.binpb")


def test_the_surface_is_kept_and_the_reference_is_current():
    succeeds(sys.executable, "-c", COMPARE)


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_the_manual_names_only_what_exists(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists()
    elsewhere = {"BACKSTORY_URL", "BACKSTORY_API_KEY", "BACKSTORY_CACHE_DIR", "BACKSTORY_USER"}
    assert set(re.findall(r"BACKSTORY_[A-Z_]*[A-Z]\b", text)) <= all_settings().keys() | elsewhere
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"(?:^|`)make ([a-z-]+)", text, re.MULTILINE)) <= set(targets)
    for command in re.findall(r"^(?:\.venv/bin/)?backstory ([^>\n]*)", text, re.MULTILINE):
        arguments = build_parser().parse_args(shlex.split(command, comments=True))
        assert arguments.command == "hook" or arguments.run  # The hook has an entry of its own.


def test_no_recipe_lets_the_agents_sdk_send_traces_to_openai():
    texts = "".join(path.read_text() for path in (*MANUAL, *ROOT.glob("examples/*.py")))
    recipes = re.findall(r"RunConfig\(([^)]*)", texts)
    assert recipes and all("tracing_disabled=True" in recipe for recipe in recipes)
