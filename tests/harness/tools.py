"""The outside programs that `make test` installs."""

import os
import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def tool(name: str) -> str:
    path = shutil.which(name, path=f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}")
    assert path, f"{name} is not installed; run `make tools`"
    return path
