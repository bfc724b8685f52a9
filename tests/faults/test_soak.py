import pytest

from benchmarks.soak import soak


@pytest.mark.long
@pytest.mark.timeout(1800)
async def test_memory_and_connections_stay_flat_for_twenty_minutes():
    _, early, *_, last = await soak(minutes=20)
    assert 0 < last.fast < last.reads, "the cache held every user, or none"
    assert last.memory_mib <= 1.1 * early.memory_mib and last.gateway_mib <= 1.1 * early.gateway_mib
    assert last.connections <= 10
