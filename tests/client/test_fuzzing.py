"""Damaged files give messages, listed skips or a plain error, and never a crash."""

import io
import json
import random
import zipfile
from contextlib import suppress

import pytest

from backstory.errors import InvalidArgument
from backstory.importers.dates import DateReader
from backstory.importers.records import read_records
from backstory.v1.transcript_pb2 import AppendMessagesRequest
from tests.client.reading import SAMPLES, entries

SEEDS = [range(300), pytest.param(range(300, 20_000), marks=pytest.mark.long)]
ODD_VALUES = [
    *(None, True, 0, -1, 1e308, float("nan"), 10**400, "", "\0", "\ud83d", "user", "q1"),
    *("0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00", "1 Jan 2024 10:00 +9999"),
    *([], {}, [None], [[]], [{}], {"\ud83d": "\ud83d"}, {"text": 1}, [{"type": "\ud83d"}]),
    *({"n": 10**400}, [{"function": 3}], [{"id": "\ud83d"}], json.loads("[" * 200 + "]" * 200)),
]
FIELDS = ["content", "metadata", "tool_calls", "messages", "mapping", "date", "time", "id", "parts"]
DATE_PIECES = [
    "2024",
    "03",
    "15",
    "31",
    "0",
    "99",
    "T",
    "Z",
    "-",
    "/",
    ".",
    ":",
    "+",
    ",",
    "am",
    "pm",
    "GMT",
    "EST",
    "Mar",
    "Fri",
    "1e5",
    "e",
    "(",
    ")",
    "٣",
    "²",
    "inf",
]
TEXTS = [path.read_text("utf-8") for path in sorted(SAMPLES.iterdir())]


def with_odd_values(chance: random.Random) -> bytes:
    def damage(value):
        if chance.random() < 0.03:
            return chance.choice(ODD_VALUES)
        if isinstance(value, dict):
            extra = {chance.choice(FIELDS): chance.choice(ODD_VALUES)}
            kept = {key: damage(item) for key, item in value.items() if chance.random() > 0.02}
            return kept | extra if chance.random() < 0.3 else kept
        return list(map(damage, value)) if isinstance(value, list) else value

    values = [record.value for record in read_records(io.StringIO(chance.choice(TEXTS)))]
    return "\n".join(json.dumps(damage(value)) for value in values).encode()


def damaged(data: bytes, chance: random.Random) -> bytes:
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(data))
        patch = chance.choice([b"", b'"', b"[", b"}", b"\\", b"\n", b"\0", chance.randbytes(2)])
        data = data[:start] + patch + data[start + chance.choice([len(patch), 1, 30]) :]
    return data


def with_damaged_bytes(chance: random.Random) -> bytes:
    return damaged(chance.choice(TEXTS).encode(chance.choice(["utf-8", "utf-16"])), chance)


def in_a_damaged_zip(chance: random.Random) -> bytes:
    packed = io.BytesIO()
    method = chance.choice([zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(zipfile.ZipInfo("conversations.json"), chance.choice(TEXTS), method)
    return damaged(packed.getvalue(), chance)


@pytest.mark.parametrize("seeds", SEEDS)
@pytest.mark.parametrize("make", [with_odd_values, with_damaged_bytes, in_a_damaged_zip])
def test_whatever_is_read_from_a_damaged_file_can_be_sent(make, seeds, tmp_path):
    sent = 0
    for seed in seeds:
        (tmp_path / "file").write_bytes(make(random.Random(seed)))
        try:
            for entry in entries(tmp_path / "file"):
                request = AppendMessagesRequest(thread_id=entry.thread_id, messages=[entry.message])
                assert AppendMessagesRequest.FromString(request.SerializeToString()).thread_id
                sent += 1
        except InvalidArgument:
            pass
        except Exception as crash:
            crash.add_note(f"seed {seed}")
            raise
    assert sent


@pytest.mark.parametrize("seeds", SEEDS)
def test_any_text_is_a_date_with_a_zone_or_a_plain_refusal(seeds):
    for chance in map(random.Random, seeds):
        pieces = chance.choices([*DATE_PIECES, " ", " ", "15 Mar 2024 "], k=chance.randint(1, 9))
        with suppress(ValueError, InvalidArgument):
            moment = DateReader().read("".join(pieces))
            assert moment is None or moment.tzinfo


class Trickle(io.StringIO):
    def __init__(self, text: str, step: int) -> None:
        super().__init__(text)
        self._step = step

    def read(self, _size=-1):
        return super().read(self._step)


@pytest.mark.parametrize("step", [1, 7, 64])
def test_records_do_not_depend_on_where_the_reads_end(step):
    edges = '12345678901234567890 false\nbroken\n{"a": "\\ud83d\\ude00", "b": -1.5e+10}\n"cut'
    for text in (*TEXTS, edges):
        assert list(read_records(Trickle(text, step))) == list(read_records(io.StringIO(text)))
