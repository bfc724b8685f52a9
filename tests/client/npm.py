"""Packs the npm package, and runs the programs that use it."""

import os
import subprocess

from tests.harness import ROOT, tool

SOURCE = ROOT / "clients/typescript"


def succeeds(folder, *command, env=None):
    """What the command prints."""
    env = env or os.environ | {"PATH": f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}"}
    words = list(map(str, command))
    ended = subprocess.run(words, cwd=folder, env=env, input="", capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def packed(folder):
    succeeds(SOURCE, tool("npm"), "pack", "--pack-destination", folder)
    return next(folder.glob("*.tgz"))
