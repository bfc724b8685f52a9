"""The shortcuts that large histories take give what the plain way does."""

import numpy as np
import pytest

from backstory_memory.index.arrays import highest, last_places


@pytest.mark.parametrize("seed", range(20))
def test_shortcuts_agree_with_a_whole_pass(seed):
    random = np.random.default_rng(seed)
    size, count = int(random.choice([5, 300, 20_000])), int(random.integers(1, 100))
    scores = random.integers(0, random.choice([3, 1000]), size)
    bar = np.sort(scores)[-min(count, size)]
    assert highest(scores, count).tolist() == np.flatnonzero(scores >= bar).tolist()
    chosen = random.random(size) < random.choice([0.001, 0.9])
    assert last_places(chosen, count).tolist() == np.flatnonzero(chosen)[-count:].tolist()
