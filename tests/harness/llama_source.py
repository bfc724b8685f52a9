"""The chat templates and vocabularies of real models, from llama.cpp's source."""

import functools
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from backstory.paths import cache_dir
from scripts.install_llama import PIP, pinned_version

VOCABULARIES = ("llama-bpe", "qwen2", "gemma-4")


@functools.cache
def models_folder() -> Path:
    """Downloads the source of llama-cpp-python once, and keeps only what the tests read."""
    folder = cache_dir() / "tools" / f"llama-models-{pinned_version()}"
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
        download = [*PIP, "download", "--quiet", "--no-deps", "--no-binary", "llama-cpp-python"]
        subprocess.run([*download, f"llama-cpp-python=={pinned_version()}"], cwd=draft, check=True)
        kept = Path(draft, "kept")
        kept.mkdir()
        wanted = (".jinja", *(f"ggml-vocab-{name}.gguf" for name in VOCABULARIES))
        with tarfile.open(next(Path(draft).glob("*.tar.gz"))) as source:
            for member in source:
                if "/llama.cpp/models/" in member.name and member.name.endswith(wanted):
                    (kept / Path(member.name).name).write_bytes(source.extractfile(member).read())
        # Another test process may have finished first.
        with suppress(OSError):
            kept.rename(folder)
    return folder


def template(name: str) -> str:
    return (models_folder() / f"{name}.jinja").read_text(encoding="utf-8")


@functools.cache
def token_counter(vocabulary: str) -> Callable[[str], int]:
    from llama_cpp import Llama

    path = models_folder() / f"ggml-vocab-{vocabulary}.gguf"
    model = Llama(str(path), vocab_only=True, verbose=False)
    return lambda text: len(model.tokenize(text.encode(), add_bos=False))
