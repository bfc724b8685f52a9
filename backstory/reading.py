"""What it costs to have the model read a history. `docs/benchmarks.md` has the measurement."""

MESSAGES_IN_A_CALL = 30
# In characters.
READ_OF_A_MESSAGE = 2000
# The instructions and what is known, and then for each message its framing and what is found in it.
_TOKENS_FOR_A_CALL, _TOKENS_FOR_A_MESSAGE = 1300, 55
_BYTES_IN_A_TOKEN = 4


def tokens_to_read(messages: int, size: int) -> int:
    """About, for so many messages of the user's with so many bytes in all."""
    calls = -(-messages // MESSAGES_IN_A_CALL)
    return calls * _TOKENS_FOR_A_CALL + messages * _TOKENS_FOR_A_MESSAGE + size // _BYTES_IN_A_TOKEN
