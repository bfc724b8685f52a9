"""How much each storage tier saves on the data sets' messages."""

from backstory_memory.storage.bodies import Body, Codec
from backstory_memory.transcript.tiers import recode
from benchmarks.recall import Sets
from benchmarks.report import print_table


def measure_tiers(sets: Sets) -> None:
    rows = []
    for name, conversations in sets.items():
        bodies = [message.content.encode() for c in conversations for message in c.messages]
        plain = [Body(0, 0, Codec.PLAIN, body) for body in bodies]
        size = sum(map(len, bodies))
        stored = (
            sum(len(body.data) for body in recode(plain, codec)[0])
            for codec in (Codec.LZ4, Codec.ZSTANDARD)
        )
        rows.append((name, size // len(bodies), *(f"{size / each:.2f}" for each in stored)))
    print_table("Storage tiers", ("Set", "Bytes a message", "LZ4 ratio", "Zstandard ratio"), rows)
