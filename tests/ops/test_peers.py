import pytest

from backstory.errors import Unauthenticated
from tests.harness import Service


@pytest.mark.parametrize(("name", "rpc"), [("memory", "ListUsers"), ("inference", "GetModel")])
def test_an_inner_service_answers_only_its_peers(name, rpc):
    with Service(name, peer_token="the-right-token") as service:
        assert service.call(rpc)
        for token in ("the-wrong-token", None):
            service.settings["peer_token"] = token
            with pytest.raises(Unauthenticated, match="only its peers"):
                service.call(rpc)


def test_an_inner_service_listens_beyond_loopback_only_with_a_token():
    with pytest.raises(AssertionError, match="PEER_TOKEN"), Service("memory", host="0.0.0.0"):
        pass
