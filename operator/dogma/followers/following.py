"""Hands each pointer's newest decision to its followers."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

from dogma.followers.queue import Key, WorkQueue
from dogma.loop.decide import Decision

# Acts on a decision. It returns the seconds after which to be called again, if it wants that; so does raising.
Follower = Callable[[Decision], float | None]

_WORKERS = 4
_WORKERS_FOR_CALLS = 24  # A server that hangs holds one of these for each pointer that calls it.
_HEAD_START_SECONDS = 1


@dataclass
class _Followed:
    followers: list[Follower]
    newest: tuple[int, Decision]  # Numbered.
    handed_on: dict[int, tuple[int, Decision]] = field(default_factory=dict)  # By turn.
    reached: dict[int, int] = field(default_factory=dict)


class Followers:
    """Each kind has its own queue, so one that fails or hangs holds up neither the loop nor another.

    They take turns in the given order while all is well: whoever waits for the last finds the first done.
    """

    def __init__(
        self, kinds: Sequence[Callable[[Key], Follower]], on_failure: Callable[[Exception], None]
    ) -> None:
        self._kinds = kinds
        self.queues = [WorkQueue(partial(self._follow, turn), on_failure) for turn in range(len(kinds))]
        self._followed: dict[Key, _Followed] = {}

    def start(self, calling_out: Collection[object] = ()) -> None:
        for kind, queue in zip(self._kinds, self.queues, strict=True):
            queue.start(_WORKERS_FOR_CALLS if kind in calling_out else _WORKERS)

    def tell(self, key: Key, decision: Decision) -> None:
        if followed := self._followed.get(key):
            followed.newest = followed.newest[0] + 1, decision
        else:
            self._followed[key] = _Followed([make(key) for make in self._kinds], (1, decision))
        for turn, queue in enumerate(self.queues):
            queue.add(key, turn * _HEAD_START_SECONDS)

    def forget(self, key: Key) -> None:
        self._followed.pop(key, None)

    def _follow(self, turn: int, key: Key) -> float | None:
        if (followed := self._followed.get(key)) is None:
            return None
        # With nothing handed on, the one before has had its head start.
        number, decision = followed.handed_on.pop(turn, followed.newest)
        if number < followed.reached.get(turn, 0):
            number, decision = followed.newest
        is_new, followed.reached[turn] = number > followed.reached.get(turn, 0), number
        try:
            return followed.followers[turn](decision)
        finally:
            if number < followed.newest[0]:
                self.queues[turn].add(key, _HEAD_START_SECONDS)
            # One that only asked to be called again has nothing new to hand on.
            for queue in self.queues[turn + 1 : turn + 2] if is_new else ():
                followed.handed_on[turn + 1] = number, decision
                queue.add(key)
