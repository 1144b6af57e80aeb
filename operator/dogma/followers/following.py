"""Hands each pointer's newest decision to its followers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from dogma.followers.queue import Key, WorkQueue
from dogma.loop.decide import Decision

# Acts on a decision. It returns the seconds after which to be called again, if it wants that; so does raising.
Follower = Callable[[Decision], float | None]

WORKERS_FOR_CALLS = 24  # A server that hangs holds one of these for each pointer that calls it.
_HEAD_START_SECONDS = 1


@dataclass(frozen=True)
class FollowerKind:
    make: Callable[[Key], Follower]
    concerns: Callable[[Decision], object] = lambda decision: True  # Any other costs it nothing.
    workers: int = 4
    may_take_long: bool = False  # As calls and a prune may, and a restart would mend neither.


@dataclass
class _Followed:
    newest: tuple[int, Decision]  # Numbered.
    # These are by turn.
    followers: dict[int, Follower] = field(default_factory=dict)
    handed_on: dict[int, tuple[int, Decision]] = field(default_factory=dict)
    reached: dict[int, int] = field(default_factory=dict)


class Followers:
    """Each kind has its own queue, so one that fails or hangs holds up neither the loop nor another.

    They take turns in the given order while all is well: whoever waits for the last finds the first done.
    """

    def __init__(self, kinds: Sequence[FollowerKind], on_failure: Callable[[Exception], None]) -> None:
        self._kinds = kinds
        self._queues = [WorkQueue(partial(self._follow, turn), on_failure) for turn in range(len(kinds))]
        self._followed: dict[Key, _Followed] = {}

    def start(self) -> None:
        for kind, queue in zip(self._kinds, self._queues, strict=True):
            queue.start(kind.workers)

    def longest_wait(self) -> float:
        paired = zip(self._kinds, self._queues, strict=True)
        return max(queue.longest_wait() for kind, queue in paired if not kind.may_take_long)

    def tell(self, key: Key, decision: Decision) -> None:
        followed = self._followed.setdefault(key, _Followed((0, decision)))
        followed.newest = followed.newest[0] + 1, decision
        for position, turn in enumerate(self._turns(decision)):
            self._queues[turn].add(key, position * _HEAD_START_SECONDS)

    def forget(self, key: Key) -> None:
        self._followed.pop(key, None)

    def _turns(self, decision: Decision) -> list[int]:
        return [turn for turn, kind in enumerate(self._kinds) if kind.concerns(decision)]

    def _follow(self, turn: int, key: Key) -> float | None:
        if (followed := self._followed.get(key)) is None:
            return None
        # With nothing handed on, the one before has had its head start.
        number, decision = followed.handed_on.pop(turn, followed.newest)
        if number < followed.reached.get(turn, 0):
            number, decision = followed.newest
        is_new, followed.reached[turn] = number > followed.reached.get(turn, 0), number
        turns = self._turns(decision)
        try:
            if turn not in turns:
                return None
            if turn not in followed.followers:
                followed.followers[turn] = self._kinds[turn].make(key)
            return followed.followers[turn](decision)
        finally:
            if number < followed.newest[0]:
                self._queues[turn].add(key, _HEAD_START_SECONDS)
                is_new &= decision.event is None  # The end of the same pass is on its way, and says more.
            # One that only asked to be called again has nothing new to hand on.
            if is_new and (following := next((each for each in turns if each > turn), None)):
                followed.handed_on[following] = number, decision
                self._queues[following].add(key)
