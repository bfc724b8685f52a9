"""The scheduling policy, with lists of tokens in place of a model."""

import random

import pytest

from backstory.errors import ResourceExhausted
from backstory_inference.scheduling.admission import Admission
from backstory_inference.scheduling.cores import usable_cores
from backstory_inference.scheduling.prefix_cache import LIFETIME_SECONDS, PrefixCache
from backstory_inference.scheduling.scheduler import Limits, Scheduler, Sequence

ADA, BOB = ("tenant", "ada"), ("tenant", "bob")


class Machine:
    """Its slots hold the very tokens that were read, so any mix-up shows."""

    def __init__(self, slots=2, kv_tokens=1000):
        self.limits = Limits(slots, kv_tokens, chunk_tokens=16)
        self.held = [[] for _ in range(slots)]
        self.scheduler = Scheduler(self, PrefixCache(2000), self.limits)

    def save(self, slot):
        return list(self.held[slot])

    def restore(self, slot, state):
        self.held[slot] = list(state)
        return True

    def truncate(self, slot, length):
        del self.held[slot][length:]
        return True

    def add(self, tokens, **fields):
        self.scheduler.add(sequence := Sequence(tokens=list(tokens), **fields))
        return sequence

    def step(self):
        step = self.scheduler.next_step()
        assert sum(step.values()) <= self.limits.step_tokens
        for sequence, count in step.items():
            self.held[sequence.slot] += sequence.tokens[sequence.read : sequence.read + count]
            sequence.read += count
            assert self.held[sequence.slot] == sequence.tokens[: sequence.read]
            if not sequence.unread:
                sequence.tokens.append(-len(sequence.tokens))
        assert sum(map(len, self.held)) <= self.limits.kv_tokens
        return step

    def answer(self, tokens, **fields):
        sequence = self.add(tokens, **fields)
        while len(sequence.tokens) == len(tokens):
            self.step()
        self.scheduler.remove(sequence)
        return sequence


def test_a_long_prompt_is_read_in_chunks_beside_a_running_stream():
    machine = Machine()
    stream = machine.add([1])
    machine.step()
    reader = machine.add(range(200))
    assert [machine.step() for _ in range(3)] == [{stream: 1, reader: 16}] * 3


def test_chat_takes_a_background_jobs_place_and_the_job_resumes():
    machine = Machine(slots=1)
    job = machine.add(range(10), background=True, owner=ADA)
    machine.step()
    machine.answer([7, 8], owner=BOB)
    assert machine.step() == {job: 1}


def test_beyond_the_presets_prompt_a_prefix_is_shared_only_within_one_user():
    machine, prompt = Machine(), range(50)
    owners = [ADA, ADA, BOB, ("other", "ada"), None]
    cached = [machine.answer(prompt, owner=owner, shared_length=10).cached for owner in owners]
    assert cached == [0, 49, 10, 10, 10]


@pytest.mark.parametrize("seed", range(20))
def test_any_arrivals_and_cancels_keep_every_sequence_its_own_and_all_finish(seed):
    chance, machine, ends = random.Random(seed), Machine(slots=3, kv_tokens=300), {}
    for turn in range(20_000):
        if turn < 300 and chance.random() < 0.2:
            tokens = [0] * 5 + chance.choices(range(2), k=chance.randrange(1, 150))
            kind = {"owner": chance.choice([ADA, BOB, None]), "background": chance.random() < 0.3}
            ends[machine.add(tokens, shared_length=5, **kind)] = len(tokens) + chance.randrange(99)
        machine.step()
        for sequence, end in list(ends.items()):
            if len(sequence.tokens) > end or (turn < 300 and chance.random() < 0.005):
                machine.scheduler.remove(sequence)
                del ends[sequence]
        if turn > 300 and not ends:
            break
    assert not ends and not any(machine.held)


def test_the_cache_keeps_to_its_size_and_forgets_in_time():
    now = [0]
    cache = PrefixCache(100, clock=lambda: now[0])
    for first in range(5):
        cache.keep(ADA, [first] * 9, lambda: bytes(40))
    assert cache.bytes == 80 and cache.find(ADA, [0]) is None and cache.find(ADA, [4])
    now[0] = LIFETIME_SECONDS + 1
    cache.expire()
    assert cache.bytes == 0


def test_overload_is_refused_with_a_hint_and_jobs_first():
    admission = Admission(slots=1, queue_size=2)
    with admission.place(False), admission.place(True):
        with pytest.raises(ResourceExhausted) as refusal, admission.place(True):
            pass
        assert refusal.value.retry_after >= 1
        with admission.place(False), pytest.raises(ResourceExhausted), admission.place(False):
            pass


def test_threads_respect_a_containers_quota(tmp_path):
    (tmp_path / "sys/fs/cgroup").mkdir(parents=True)
    (tmp_path / "sys/fs/cgroup/cpu.max").write_text("150000 100000")
    assert usable_cores(tmp_path) == 1
