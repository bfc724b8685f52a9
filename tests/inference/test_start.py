"""A model that can't decode is found out before the service is ready."""

import shutil

import gguf
import psutil
import pytest

from backstory_inference.weights.locate import locate
from tests.harness import MODEL, Service
from tests.inference.asking import FRANCE, ask

# Python runs this at the start of every process. It notes how each one loads the model, and kills
# it at its first prompt as a miscompiled kernel would. All else is the real llama.cpp.
FAULT = """
import os, signal, llama_cpp

load, process, repacked = llama_cpp.llama_model_load_from_file, llama_cpp.llama_process, None

def noting_load(path, options):
    global repacked
    repacked = options.use_extra_bufts
    with open({loads!r}, "a") as loads:
        print("repacked" if repacked else "plain", file=loads)
    return load(path, options)

def faulty_process(*arguments):
    if {when}:
        signal.raise_signal(signal.{ending})
    return process(*arguments)

llama_cpp.llama_model_load_from_file, llama_cpp.llama_process = noting_load, faulty_process
"""


class Machine:
    """Starts the service with a cache folder of its own, and a fault of the test's choosing."""

    def __init__(self, folder):
        self.folder, self.model = folder, locate(MODEL).path

    def service(self, when="False", ending="SIGILL"):
        loads = self.folder / "loads"
        loads.write_text("")
        fault = FAULT.format(loads=str(loads), when=when, ending=ending)
        (self.folder / "sitecustomize.py").write_text(fault)
        return Service(
            "inference", model=self.model, cache_dir=self.folder, model_context_tokens=256
        )

    def refusal(self, **fault):
        with pytest.raises(AssertionError) as failure, self.service(**fault):
            pass
        return str(failure.value)

    def loads(self):
        return (self.folder / "loads").read_text().split()


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return Machine(tmp_path)


@pytest.mark.parametrize("ending", ["SIGILL", "SIGSEGV"])
def test_kernels_that_crash_are_done_without_and_tried_only_once(machine, ending):
    for loads in (["repacked", "plain", "plain"], ["plain"]):
        with machine.service(when="repacked", ending=ending) as service:
            assert "Paris" in ask(service, FRANCE).text
            assert "GCC 14" in service.logs()
        assert machine.loads() == loads


def test_a_working_cpu_keeps_repacking_until_it_stops_working(machine):
    with machine.service() as service:
        assert "without repacked weights" not in service.logs()
    assert machine.loads() == ["repacked", "repacked"]

    # The start that trusts the record dies before it is ready, and the next one finds out why.
    assert "listening" not in machine.refusal(when="True")
    assert machine.loads() == ["repacked"]
    refusal = machine.refusal(when="True")
    assert "exited with 78" in refusal and "SIGILL" in refusal and "compile it" in refusal


@pytest.mark.parametrize(
    ("ending", "remedy"), [("SIGSEGV", "download the model again"), ("SIGKILL", "smaller model")]
)
def test_another_crash_stops_the_start_with_a_remedy(machine, ending, remedy):
    refusal = machine.refusal(when="True", ending=ending)
    assert "exited with 78" in refusal and ending in refusal and remedy in refusal


def test_damaged_weights_stop_the_start(machine):
    machine.model = shutil.copy(machine.model, machine.folder / "damaged.gguf")
    weights = gguf.GGUFReader(machine.model, "r+")
    (norm,) = (tensor for tensor in weights.tensors if tensor.name == "output_norm.weight")
    norm.data[:] = float("nan")
    weights.data.flush()
    assert "not numbers; download it again" in machine.refusal()


def test_only_one_thread_that_has_decoded_stays(machine):
    """Each keeps a team of OpenMP workers, and a spare team slows the engine's."""
    noted = machine.folder / "threads"
    note = f"print(__import__('threading').get_native_id(), file=open({str(noted)!r}, 'a'))"
    with machine.service(when=note) as service:
        ask(service, FRANCE)
        alive = {str(thread.id) for thread in psutil.Process(service.pid).threads()}
    assert len(alive & set(noted.read_text().split())) == 1
