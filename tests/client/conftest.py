import os
import subprocess
from pathlib import Path

import pytest

from backstory import Client
from tests.harness import BACKSTORY, ROOT, environment


@pytest.fixture
def variables(stack, user):
    """What a newcomer's shell would hold. The `stateless` agent stands for their own model."""
    folders = [Path(BACKSTORY).parent, ROOT / ".tools/bin", os.environ["PATH"]]
    return environment(url=stack.http_url, grpc=stack.address, user=user) | {
        "PATH": os.pathsep.join(map(str, folders)),
        "OPENAI_BASE_URL": f"{stack.http_url}/v1",
        "OPENAI_API_KEY": "unused",
        "OPENAI_MODEL": "stateless",
    }


@pytest.fixture
def run(variables, tmp_path):
    """Runs a command, which must end with `status`."""

    def run(*command, status=0, typed=""):
        words = list(map(str, command))
        ended = subprocess.run(
            words, env=variables, cwd=tmp_path, input=typed, capture_output=True, text=True
        )
        assert ended.returncode == status and "Traceback" not in ended.stderr, ended.stderr
        return ended

    return run


@pytest.fixture
def client(stack):
    with Client(stack.address) as connected:
        yield connected
