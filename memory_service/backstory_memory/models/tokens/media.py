"""What pictures, sound and files cost a prompt. Providers differ, so each figure errs high."""

import binascii
import re
from functools import cache

from pydantic import Field

from backstory.blocks import Media, media_of
from backstory.serving.settings import Settings
from backstory.v1.message_pb2 import Message

# Sound is taken to be encoded thinly: at 16 kbit/s, or as a telephone's WAV.
_SOUND_BYTES_A_SECOND, _WAV_BYTES_A_SECOND = 2000, 8000
_WAV, _PDF = "UklGR", "JVBER"
_PAGE = re.compile(rb"/Type\s*/Page\b")
# For a PDF that compresses its list of pages, and for any other file.
_BYTES_A_PAGE, _BYTES_A_TOKEN = 10_000, 2


class MediaSettings(Settings):
    picture_tokens: int = Field(
        3000, ge=0, description="What a picture, or a page of a PDF, counts for in a budget."
    )
    sound_tokens: int = Field(32, ge=0, description="What a second of sound counts for.")


media_settings = cache(MediaSettings.load)


def count_media(message: Message) -> int:
    return sum(map(_count, media_of(message)))


def _count(media: Media) -> int:
    settings, size = media_settings(), len(media.encoded) * 3 // 4
    # The size of what is given by its address can't be known.
    if media.kind == "picture" or not size:
        return settings.picture_tokens
    if media.kind == "sound":
        rate = _WAV_BYTES_A_SECOND if media.encoded.startswith(_WAV) else _SOUND_BYTES_A_SECOND
        return (size // rate + 1) * settings.sound_tokens
    if not media.encoded.startswith(_PDF):
        return size // _BYTES_A_TOKEN
    try:
        pages = len(_PAGE.findall(binascii.a2b_base64(media.encoded)))
    except ValueError:
        pages = 0
    return (pages or size // _BYTES_A_PAGE + 1) * settings.picture_tokens
