"""Keeps the profile's claims in step with the transcript."""

from collections.abc import Sequence

from backstory_memory.heavy_work import work_on
from backstory_memory.jobs.job import Job
from backstory_memory.statements.profile_rules import KINDS, read_profile_claims
from backstory_memory.statements.voice import in_own_voice
from backstory_memory.storage import profile
from backstory_memory.storage.database import Connection
from backstory_memory.storage.jobs import enqueue
from backstory_memory.storage.messages import StoredMessage
from backstory_memory.storage.owners import Owner
from backstory_memory.storage.statements import Claim, Slot, Statement

# A migration queues it for each history that was stored before there were profiles.
PROFILE_JOB = "profile"
_BATCH_MESSAGES = 500

Claimed = list[tuple[StoredMessage, list[Claim]]]


async def read_for_profile(
    connection: Connection, owner: Owner, messages: Sequence[StoredMessage]
) -> None:
    """Call it in the transaction that stores them, so that the next context has what they say."""
    await _store(connection, owner, await _read(messages))


async def read_stored_history(job: Job) -> None:
    """Newest first, so that a profile that is still incomplete holds nothing outdated."""
    through = int(job.payload["through_seq"])
    after = max(through - _BATCH_MESSAGES, 0)
    async with job.database.transaction(job.owner) as connection:
        messages = await profile.read_user_messages(connection, job.owner, after, through)
    claimed = await _read(messages)
    async with job.transaction() as connection:
        if claimed:
            remaining = await profile.read_user_messages(connection, job.owner, after, through)
            seqs = {stored.seq for stored in remaining}
            await _store(connection, job.owner, [one for one in claimed if one[0].seq in seqs])
        if after:
            await enqueue(connection, job.owner, PROFILE_JOB, str(after), {"through_seq": after})


async def _read(messages: Sequence[StoredMessage]) -> Claimed:
    # A large message is pasted material, and not the user's own words.
    said = [m for m in messages if m.message.role == "user" and m.reference_summary is None]
    texts = [stored.message.content for stored in said]
    read = zip(said, await work_on(sum(map(len, texts)), _claims_of, texts), strict=True)
    return [(stored, claims) for stored, claims in read if any(map(_is_shown, claims))]


def _claims_of(texts: Sequence[str]) -> list[list[Claim]]:
    return [read_profile_claims(text) for text in texts]


async def _store(connection: Connection, owner: Owner, claimed: Claimed) -> None:
    if not claimed:
        return
    own = await in_own_voice(connection, owner, [stored for stored, _ in claimed])
    agents = await profile.read_agents(connection, owner, {m.thread_no for m, _ in claimed})
    new = []
    for stored, claims in claimed:
        agent = agents[stored.thread_no]
        for claim in filter(_is_shown, claims if stored.seq in own else ()):
            others = [c for c in claims if c.start == claim.start and c.value != claim.value]
            new.append(
                profile.NewClaim(
                    Statement(agent, claim, "rule", stored.created_at, stored.seq),
                    [Slot.of(other.type, agent, other.key) for other in others],
                )
            )
    await profile.add_claims(connection, owner, new)


def _is_shown(claim: Claim) -> bool:
    return claim.key.partition(":")[0] in KINDS
