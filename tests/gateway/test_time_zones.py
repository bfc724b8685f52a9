"""`time_zone` at the gateway's doors."""

import openai
import pytest

from backstory.errors import InvalidArgument
from tests.gateway.talk import chat, said, stored


def zone_of(gateway, user):
    return gateway.call("Search", user_id=user, query="anything")["time_zone"]


def test_a_turns_zone_is_kept_and_goes_before_the_presets(gateway, user):
    turn = chat(gateway, user, "Hello", agent="coloradan")
    assert turn["report"]["time_zone"] == zone_of(gateway, user) == "America/Denver"
    chat(gateway, user, "Hello", agent="coloradan", time_zone="Asia/Tokyo")
    assert chat(gateway, user, "Hello")["report"]["time_zone"] == "Asia/Tokyo"
    chat(gateway, user, "Hello", time_zone="Europe/Oslo", archive_only=True)
    assert zone_of(gateway, user) == "Europe/Oslo"


@pytest.mark.parametrize(
    "given",
    [
        {"extra_body": {"time_zone": "Asia/Tokyo"}},
        {"metadata": {"time_zone": "Asia/Tokyo"}},
        {"extra_headers": {"X-Backstory-Time-Zone": "Asia/Tokyo"}},
    ],
)
def test_an_openai_request_gives_its_zone(client, gateway, user, given):
    client.chat.completions.create(model="guessing", messages=said("Hi"), user=user, **given)
    assert zone_of(gateway, user) == "Asia/Tokyo"


def test_an_unknown_zone_is_refused_and_nothing_is_stored(client, gateway, user):
    with pytest.raises(InvalidArgument, match=r"'Asia/Tokio'.*Asia/Tokyo"):
        chat(gateway, user, "Hello", time_zone="Asia/Tokio")
    with pytest.raises(openai.BadRequestError, match="Asia/Tokio"):
        client.chat.completions.create(
            model="stateless", messages=said("Hi"), extra_body={"time_zone": "Asia/Tokio"}
        )
    assert not stored(gateway, user)
