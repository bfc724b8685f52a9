"""Users who chat from several clients at once, and switch branches, forget, delete and erase."""

import asyncio
import itertools
import string
import time
from contextlib import aclosing, suppress

from backstory.errors import NotFound
from benchmarks.chaos.asking import PlainAsker, Refused, SdkAsker
from benchmarks.chaos.caller import Caller
from benchmarks.chaos.cluster import API_KEYS
from benchmarks.chaos.model import Model
from benchmarks.chaos.record import Act, Action, Client, Fate, Read, Record, Turn, User

_SHARED = "shared"
# The writers' users come before this one.
_FIRST_USER = 12_000
# A tenant's clients share one user, and move on to a new one after this many turns.
_TURNS_PER_USER = 20
_TURNS_PER_HISTORY = 6
_ON_THE_SHARED_THREAD = {
    "x": (Client.SDK, Client.KEYED, Client.SDK),
    "y": (Client.SDK, Client.BARE),
}
# A talker rests for this share of a writer's pause.
_PAUSE = 0.5

_Asker = SdkAsker | PlainAsker


class Talkers:
    def __init__(self, caller: Caller, record: Record, model: Model) -> None:
        self._caller, self._record, self._model = caller, record, model
        self._random = caller.random
        self._users = {tenant: User(tenant, _FIRST_USER) for tenant in API_KEYS}
        self._turns: dict[User, list[Turn]] = {}
        self._urls = itertools.cycle(caller.urls)

    async def run(self) -> None:
        """Returns once the caller has stopped, and every turn begun has ended."""
        async with asyncio.TaskGroup() as tasks:
            for tenant, clients in _ON_THE_SHARED_THREAD.items():
                for client in clients:
                    tasks.create_task(self._keep_asking(tenant, client))
                tasks.create_task(self._keep_resending(tenant))
                tasks.create_task(self._keep_meddling(tenant))

    async def ask_for_undone(self, since: float) -> None:
        """Looks for what the latest put-back has undone, which only a stale cache could give."""
        for turn in [turn for turn in self._record.turns if turn.tries and turn.sent_at > since]:
            if self._record.fate(turn.sent_at, turn.ended_at) is Fate.UNDONE:
                await self._read(turn, must_find=False)

    async def _keep_asking(self, tenant: str, client: Client) -> None:
        async with aclosing(self._asker(tenant, client)) as asker:
            while await self._caller.rest(_PAUSE):
                await self._ask(asker, self._users[tenant], _SHARED, client, [])

    async def _keep_resending(self, tenant: str) -> None:
        """Sends its whole history each time, with all that was deleted or forgotten of it."""
        async with aclosing(self._asker(tenant, Client.RESENDER)) as asker:
            history: list[Turn] = []
            threads = (f"own-{number}" for number in itertools.count())
            while await self._caller.rest(_PAUSE):
                user = self._users[tenant]
                if not self._goes_on(history, user):
                    history, thread = [], next(threads)
                turn = await self._ask(asker, user, thread, Client.RESENDER, history)
                if not turn.answer:
                    continue
                history.append(turn)
                await self._read(turn, must_find=True)
                if self._goes_on(history, user) and self._random.random() < 0.4:
                    await self._withdraw(history)

    def _goes_on(self, history: list[Turn], user: User) -> bool:
        """A history that a put-back has cut is left, since resending it rightly stores it again."""
        if not 0 < len(history) < _TURNS_PER_HISTORY or history[0].user != user:
            return False
        now, began = time.monotonic(), history[0].sent_at
        return not any(began < back.back_until < now for back in self._record.put_backs)

    async def _withdraw(self, history: list[Turn]) -> None:
        turn = self._random.choice(history)
        user, thread = turn.user, turn.thread
        act = self._random.choice((Act.FORGET, Act.DELETE, Act.DELETE_THREAD))
        action = Action(user, act, [turn.mark], time.monotonic())
        if act is Act.FORGET:
            await self._act(action, text=turn.question)
        elif act is Act.DELETE:
            page, _ = await self._caller.insist(user, "ListMessages", thread_id=thread)
            for message in page["messages"]:
                if message["content"] == turn.question:
                    await self._act(action, message_id=message["id"])
        else:
            turns = [one for one in self._turns[user] if one.thread == thread]
            action.marks = [mark for one in turns for mark in (one.mark, one.answer_mark)]
            await self._act(action, thread_id=thread)
        await self._read(turn, must_find=False)

    async def _keep_meddling(self, tenant: str) -> None:
        """Acts on the shared thread while turns run on it.

        A switch or an erase can hide a loss, so only one user in three gets each.
        """
        while await self._caller.rest():
            user = self._users[tenant]
            turns = self._turns.get(user, [])
            answered = [turn for turn in turns if turn.answer and turn.thread == _SHARED]
            if not answered:
                continue
            turn, now = self._random.choice(answered[-5:]), time.monotonic()
            assert turn.answer
            if len(turns) >= _TURNS_PER_USER:
                self._users[tenant] = User(tenant, user.number + 1)
                if user.number % 3 == 0:
                    await self._act(Action(user, Act.ERASE, [], now))
            elif self._random.random() < 0.5:
                continue
            elif user.number % 3 == 1:
                action = Action(user, Act.SWITCH, [], now)
                await self._act(action, thread_id=_SHARED, head_message_id=turn.answer.id)
            else:
                await self._act(Action(user, Act.FORGET, [turn.mark], now), text=turn.question)
            await self._read(turn, must_find=False)

    async def _act(self, action: Action, **fields: object) -> None:
        self._record.actions.append(action)
        # A put-back or an erase may have taken the message. If not, the checker misses it too.
        with suppress(NotFound):
            await self._caller.insist(action.user, action.act, **fields)
            action.acknowledged_at = time.monotonic()

    async def _ask(
        self, asker: _Asker, user: User, thread: str, client: Client, history: list[Turn]
    ) -> Turn:
        turns = self._turns.setdefault(user, [])
        # Made-up words, so that no question reads as an edit of another.
        words = ("".join(self._random.choices(string.ascii_lowercase, k=7)) for _ in range(4))
        turn = Turn(
            user, thread, client, len(turns), f"{user.tag} q{len(turns)} {' '.join(words)}?"
        )
        turn.heard_at = self._model.heard_at[turn.mark]
        turns.append(turn)
        self._record.turns.append(turn)
        said = [text for one in history if one.answer for text in (one.question, one.answer.text)]
        messages = [
            {"role": role, "content": text}
            for role, text in zip(itertools.cycle(("user", "assistant")), [*said, turn.question])
        ]
        try:
            reply = await asker.ask(turn, messages, stream=self._random.random() < 0.5)
        except Refused as error:
            self._record.unexpected_errors.append(f"{turn.mark}: {error}")
            reply = None
        turn.ended_at = time.monotonic()
        if reply:
            turn.answer = reply.answer
            # The model is given a resent history as it was sent, so that shows nothing.
            if not history:
                shown = [m for m in self._model.prompt_of(reply.answer.text) if m != turn.mark]
                read = Read(user, "", shown, reply.degraded, sent_at=turn.sent_at)
                self._record.turn_reads.append(read)
        return turn

    async def _read(self, turn: Turn, must_find: bool) -> None:
        if read := await self._caller.read(turn.user, turn.mark):
            read.wanted = read.wanted if must_find else ""
            self._record.turn_reads.append(read)

    def _asker(self, tenant: str, client: Client) -> _Asker:
        if client in (Client.SDK, Client.RESENDER):
            return SdkAsker(next(self._urls), API_KEYS[tenant])
        return PlainAsker(lambda: self._random.choice(self._caller.urls), API_KEYS[tenant])
