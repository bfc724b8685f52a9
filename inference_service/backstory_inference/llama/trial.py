"""Finds out, in a process of its own, whether llama.cpp can run the model on this machine.

A build that doesn't suit the CPU dies of a signal, which the process it runs in can't catch.
The known case is GCC 12, which miscompiles the kernels for Intel's AMX. Those kernels read only
weights that were repacked at load, so such a build works with repacking off. Repacking speeds up
other CPUs, so it is turned off only after a trial with it has died.
"""

import hashlib
import logging
import resource
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from backstory.errors import BackstoryError, FailedPrecondition
from backstory.paths import cache_dir, cpu_features
from backstory_inference.settings import InferenceSettings

log = logging.getLogger(__name__)

_REPACKED, _PLAIN = "repacked", "plain"
_REBUILD = (
    "compile it on this machine with GCC 14 or later, or Clang (`pip install --force-reinstall "
    "--no-deps --no-cache-dir llama-cpp-python==VERSION`, at the installed version)"
)


@contextmanager
def tried(model: Path, device: str) -> Iterator[bool]:
    """Yields whether to repack the weights. Load the model and decode with it inside the block.

    The outcome is kept on disk, so that later starts skip the trial. The record is absent while
    the block runs: if this process dies there after all, the next start tries again and says why.
    """
    record, layout = _record_path(model, device), ""
    with suppress(OSError):
        layout = record.read_text()
        record.unlink()
    if layout not in (_REPACKED, _PLAIN):
        layout = _working_layout(model)
    if layout == _PLAIN:
        detail = f"llama.cpp's fastest kernels crash on this CPU; to use them, {_REBUILD}"
        log.warning("running without repacked weights", extra={"detail": detail})
    yield layout == _REPACKED
    with suppress(OSError):
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(layout)


def _working_layout(model: Path) -> str:
    for layout in (_REPACKED, _PLAIN):
        command = [sys.executable, "-P", "-m", __name__, str(model), layout]
        trial = subprocess.run(command, capture_output=True, text=True, errors="replace")
        # A failure short of a signal will happen again in this process, and explain itself.
        if trial.returncode >= 0:
            return layout
        # Which signal a miscompiled kernel dies of depends on what was left on the stack.
        if trial.returncode == -signal.SIGKILL:
            break
    ending = signal.Signals(-trial.returncode)
    remedy = {
        signal.SIGILL: f"it was built for another CPU, or miscompiled; {_REBUILD}",
        signal.SIGKILL: "memory may have run out; use a smaller model, "
        "or lower BACKSTORY_MODEL_KV_TOKENS",
    }.get(ending, f"download the model again, or {_REBUILD}")
    last_words = " ".join(trial.stderr.split())[:300]
    raise FailedPrecondition(
        "MODEL_CRASHES",
        f"llama.cpp died of {ending.name} on a trial of {model.name}"
        f"{f' ({last_words})' if last_words else ''}: {remedy}. "
        "Or use another server's model, with --upstream (BACKSTORY_UPSTREAM_URL)",
    )


def _record_path(model: Path, device: str) -> Path:
    """Another model, build of llama.cpp or CPU needs a trial of its own."""
    package = find_spec("llama_cpp")
    assert package and package.origin
    files = [model, *sorted(Path(package.origin).parent.glob("lib/*"))]
    versions = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    identity = repr((versions, cpu_features(), device))
    return cache_dir() / "trials" / hashlib.sha256(identity.encode()).hexdigest()[:16]


def _run_trial(model: Path, layout: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would hold all the weights
    # Imported here, since merely loading a build for another CPU can be fatal.
    from backstory_inference.llama.model import Model, choose_device

    settings = InferenceSettings.load()
    with suppress(BackstoryError):
        Model(model, choose_device(settings.model_device), settings, layout == _REPACKED).close()


if __name__ == "__main__":
    _run_trial(Path(sys.argv[1]), sys.argv[2])
