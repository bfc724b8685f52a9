"""A start that can't succeed ends with its cause and a remedy, and no traceback."""

import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from backstory.local.process import reserve_port
from tests.harness import ROOT, environment
from tests.ops.steps import refusal


@pytest.fixture
def closed_port():
    with ExitStack() as held:
        yield reserve_port(held)


@pytest.mark.parametrize("kind", ["http", "grpc"])
def test_a_taken_port(kind):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = refusal("--no-model", f"--{kind}-port", port)
    assert f"port {port} is in use" in message
    assert f"--{kind}-port" in message


def test_a_data_folder_that_is_a_file(tmp_path):
    (tmp_path / "file").touch()
    assert "change --data-dir" in refusal("--no-model", "--data-dir", tmp_path / "file")


def test_another_postgres_version_is_left_untouched(tmp_path):
    marker = tmp_path / "postgres/PG_VERSION"
    marker.parent.mkdir()
    marker.write_text("15\n")

    assert "is not a Postgres 18 cluster" in refusal("--no-model", "--data-dir", tmp_path)
    assert list(marker.parent.iterdir()) == [marker]


def test_a_database_without_pgvector(postgres, tmp_path):
    url = postgres.new_database()
    name = postgres.sql("SELECT current_database()", url)
    postgres.sql(f"ALTER DATABASE {name} SET extension_control_path = '{tmp_path}'")

    message = refusal("--no-model", "--database-url", url)

    assert "has no pgvector" in message
    assert "CREATE EXTENSION vector" in message


def test_an_unreachable_database_whose_password_stays_secret(closed_port):
    url = f"postgresql://backstory:hunter2@127.0.0.1:{closed_port}/backstory"
    message = refusal("--no-model", "--database-url", url)
    assert "can't reach Postgres" in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("name", "value"),
    [("log_level", "loud"), ("agents", "/no/such/folder"), ("index_cache_mb", "lots")],
    ids=["of the supervisor", "of the gateway", "of the memory service"],
)
def test_a_bad_setting_is_named(postgres, name, value):
    message = refusal("--no-model", database_url=postgres.new_database(), **{name: value})
    assert f"BACKSTORY_{name.upper()}:" in message


def test_a_model_that_does_not_exist(postgres):
    message = refusal("--model", "/no/such.gguf", database_url=postgres.new_database())
    assert "inference could not start: /no/such.gguf doesn't exist" in message


def test_flags_that_contradict_each_other(closed_port):
    assert "not both" in refusal("--no-model", "--upstream", f"http://127.0.0.1:{closed_port}/v1")


def test_a_first_start_with_no_network(closed_port, monkeypatch):
    for name in ("https_proxy", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{closed_port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with tempfile.TemporaryDirectory(dir="/tmp") as empty:
        Path(empty).chmod(0o755)  # or root would use its shared copy of Postgres
        message = refusal("--no-model", cache_dir=empty)
    assert "check the network, which only the first start needs" in message


def without_programs(folder: Path, *arguments: str) -> str:
    """What Python says as it fails, with nothing on PATH."""
    variables = environment(cache_dir=folder, data_dir=folder) | {"PATH": str(folder), "CXX": ""}
    ended = subprocess.run(
        [sys.executable, *arguments], env=variables, cwd=ROOT, capture_output=True, text=True
    )
    assert ended.returncode == 1
    assert "Traceback" not in ended.stderr
    return ended.stderr


@pytest.mark.parametrize(
    ("module", "command", "advice"),
    [
        ("asyncpg", "migrate", ["backstory[memory]"]),
        ("starlette", "up", ["backstory[gateway]"]),
        ("llama_cpp", "up", ["backstory[llama]", "no C++ compiler", "--no-model"]),
    ],
)
def test_a_missing_extra(tmp_path, module, command, advice):
    program = (
        f"import sys; sys.modules['{module}'] = None; "
        "from backstory.cli.main import main; sys.exit(main())"
    )
    message = without_programs(tmp_path, "-c", program, command)
    assert [words for words in advice if words not in message] == []


def test_a_missing_compiler(tmp_path):
    message = without_programs(tmp_path, "-m", "scripts.install_llama", "--cuda")
    assert "no C++ compiler" in message
    assert "build-essential" in message
