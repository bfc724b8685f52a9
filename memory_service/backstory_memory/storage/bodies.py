"""The forms in which a message's text is stored."""

from enum import IntEnum

import lz4.block
import zstandard


class Codec(IntEnum):
    PLAIN = 0
    LZ4 = 1
    ZSTANDARD = 2


def encode_body(text: str, codec: Codec) -> bytes:
    data = text.encode()
    if codec is Codec.LZ4:
        return bytes(lz4.block.compress(data))
    return zstandard.compress(data, 9) if codec is Codec.ZSTANDARD else data


def decode_body(codec: int, body: bytes) -> str:
    if codec == Codec.LZ4:
        body = lz4.block.decompress(body)
    elif codec == Codec.ZSTANDARD:
        body = zstandard.decompress(body)
    return body.decode()
