"""Which bounded scalar to try next, and which move a round takes.

Before a round, its parent is trained briefly once with no change (the control) and once for each move (a trial), all
on the same batches. Their models are thrown away. The round takes the move that won, if any did, so every trial and
every round differs from the parent in one scalar at most.

A visit is the trials of one scalar before one round. A first visit walks on while its steps win, and turns round if
the first does harm. The scalar then rests. Later visits try one smaller step, in the other direction each time.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from dogma.api.cycle import Bounds, CycleSpec
from dogma.api.rounds import Mutation, Trial
from dogma.ledger.memory import Habit, Memory
from dogma.search import scalars
from dogma.search.mutation import scaled
from dogma_protocol import builtin
from dogma_protocol.records import Json

TRIAL_SHARE = Fraction(1, 8)  # Of a round's budget, for one trial of the built-in trainer.
_ALL_TRIALS_SHARE = Fraction(1, 4)
_FIRST_REST = 16  # Rounds. It doubles with each visit, as the step halves.

_LARGEST_STEP = 4.0
_STEPS_ACROSS_BOUNDS = 4
_MOST_HALVINGS = 2
_MOST_REPEATS = 6
_LARGEST_FACTOR = 64  # Of all the steps before one round.
_SWITCHING_OFF = 1.5  # A step toward zero is raised to this power, since no step is too far.
_RATE_FALLING = 0.5  # And a step that lowers the rate to this one.

# A move wins if it gains this share of what the training gained anyway.
_MARGIN = 0.1
# A young model gains so much anyway that a regulariser's whole effect is a small share of it.
_OTHER_SCALARS_MARGIN = 0.03
# A lower rate sheds noise once and then learns less for ever, and a short trial sees only the first.
_RATE_FALLING_MARGIN = 0.25
# The older the model, the less a short trial says about the long run.
_REVISIT_MARGIN = 0.5


def first_memory(spec: CycleSpec, values: Json, spent: int) -> Memory:
    """For a lineage that has no model yet. The built-in trainer is known to bear its default rate from the start."""
    is_safe = spec.trainer.is_built_in and values["learningRate"] <= builtin.Hyperparameters().learning_rate
    return Memory(spent=spent, habits={"learningRate": Habit(due=1)} if is_safe else {})


def allowance(rounds: int, trial_share: Fraction = TRIAL_SHARE) -> int:
    """How many trial budgets fit into a quarter of the budget of `rounds` rounds."""
    return math.floor(rounds * _ALL_TRIALS_SHARE / trial_share)


def next_moves(
    memory: Memory, values: Json, bounds: Mapping[str, Bounds], allowed: int, parallelism: int = 1
) -> list[Mutation]:
    """The trials to run now, side by side; none once the round may start. `allowed` is the `allowance`."""
    visits = _visits(memory, values, bounds)
    if leader := _leader(visits):
        # The first to win may not be the best, so the others have their say, unless the rate is to change.
        undecided = [visit for visit in visits if visit.next and not visit.best and not leader.is_rate]
        visits = undecided or [leader]
    room = (allowed - memory.spent) // memory.trial_length - (not memory.trials)
    return [visit.next for visit in visits if visit.next][: max(0, min(room, parallelism))]


def after_trial(memory: Memory, mutation: Mutation, gain: float | None, progress: float = 0) -> Memory:
    """Gains are positive when good, in any unit. A round's first trial also pays for the control."""
    if any(trial.mutation == mutation for trial in memory.trials):
        return memory
    trial = Trial(
        mutation=mutation,
        gain=gain if gain is not None and math.isfinite(gain) else None,
        progress=progress if math.isfinite(progress) else 0,
    )
    spent = memory.spent + memory.trial_length * (1 if memory.trials else 2)
    return memory.replace(spent=spent, trials=[*memory.trials, trial])


def start_round(memory: Memory, values: Json, bounds: Mapping[str, Bounds]) -> tuple[Trial | None, Memory]:
    """The trial whose mutation this round takes, and the memory for the next round."""
    visits = _visits(memory, values, bounds)
    leader = _leader(visits)
    habits = {name: habit for name, habit in memory.habits.items() if name in bounds}
    # What was learnt of the others at a wrong rate is not kept.
    kept = [leader] if leader and leader.is_rate else visits
    if not _is_root(memory):
        habits |= {visit.name: visit.next_habit(is_taken=visit is leader) for visit in kept}
    first_visits = {visit.name for visit in visits if not visit.habit.visits}
    early = next(
        (t.progress for t in memory.trials if t.mutation.parameter in first_visits), memory.early_progress
    )
    following = memory.replace(
        from_scratch=False, rounds=memory.rounds + 1, early_progress=early, habits=habits, trials=[]
    )
    return leader.best if leader else None, following


@dataclass
class _Visit:
    """One scalar's search within a round, as far as the round's trials have taken it."""

    name: str
    value: float
    bounds: Bounds
    habit: Habit
    is_rate: bool
    memory: Memory
    rises: bool
    next: Mutation | None = None
    best: Trial | None = None  # Only once a move has won.
    still_winning: bool = False
    is_close: bool = False  # Its last step neither won nor clearly lost.

    def follow(self) -> None:
        if self._walk() and not self.memory.from_scratch:
            self.rises = not self.rises
            self._walk()

    def next_habit(self, *, is_taken: bool) -> Habit:
        """It stays due while it has more to show, and otherwise rests."""
        habit = self.habit
        if self.best and (self.still_winning or not is_taken):
            return habit.replace(rises=self.rises)
        if self.next:
            return habit
        # One short trial is noisy, and only a first visit can take a large step.
        if self.is_close and not (self.best or self.is_rate or habit.visits or habit.was_close):
            return habit.replace(rises=self.rises, was_close=True)
        # Scalars fall due together, so that they share a control.
        rest = round(_FIRST_REST / self._shrinkage)
        return Habit(
            visits=habit.visits + 1, rises=not self.rises, due=(self.memory.rounds // rest + 1) * rest
        )

    def _walk(self) -> bool:
        """Repeats a move while it wins. Returns whether the other direction is worth trying."""
        moves, reached = self._moves(), 0.0
        for move in moves:
            trial = next((trial for trial in self.memory.trials if trial.mutation == move), None)
            if trial is None:
                self.next = move
                return False
            gain = -math.inf if trial.gain is None else trial.gain - reached
            progress = abs(trial.progress + reached)
            self.still_winning = gain > self._bar(progress)
            if not self.still_winning:
                self.is_close = abs(gain) < self._bar(progress)
                # The direction is proven by now, so any gain will do.
                if self.best and gain > 0 and not self.is_rate:
                    self.best = trial
                return not self.best and not self.habit.visits and gain < -_MARGIN * progress
            self.best, reached = trial, reached + gain
        if len(moves) > 1 and not self.rises and scalars.holds_zero(self.bounds):
            self.still_winning = False  # It is as good as switched off, and further steps would show nothing.
        return not moves

    def _bar(self, progress: float) -> float:
        """The gain that a move must exceed."""
        if self.memory.from_scratch:
            # There is no parent to measure progress from, and no taste for a low rate.
            return 0
        if self.habit.visits:
            # An old model's progress in one trial is mostly noise, and may happen to be nothing.
            return _REVISIT_MARGIN * max(progress, abs(self.memory.early_progress) * self._shrinkage)
        if not self.is_rate:
            return progress * _OTHER_SCALARS_MARGIN
        return progress * (_MARGIN if self.rises else _RATE_FALLING_MARGIN)

    @property
    def _shrinkage(self) -> float:
        return 0.5 ** min(self.habit.visits, _MOST_HALVINGS)

    def _moves(self) -> list[Mutation]:
        """Ever further in the present direction, and never one that changes nothing."""
        return scaled(self.name, self.value, self.bounds, self._factors())

    def _factors(self) -> list[float]:
        """Only a first visit compounds its steps, and never the user's own. Others repeat in the next round."""
        visits = self.habit.visits
        if self.bounds.factors:
            given = [factor for factor in self.bounds.factors if factor != 1 and (factor > 1) == self.rises]
            return sorted(given, reverse=self.rises)[: visits + 1][-1:]
        fall = _RATE_FALLING if self.is_rate else _SWITCHING_OFF if scalars.holds_zero(self.bounds) else 1
        power = (1 if self.rises else -fall) * self._shrinkage
        step = min(_LARGEST_STEP, scalars.span(self.bounds) ** (1 / _STEPS_ACROSS_BOUNDS)) ** power
        factors = [step ** (times + 1) for times in range(1 if visits else _MOST_REPEATS)]
        return [float(f"{each:.4g}") for each in factors if 1 / _LARGEST_FACTOR <= each <= _LARGEST_FACTOR]


def _visits(memory: Memory, values: Json, bounds: Mapping[str, Bounds]) -> list[_Visit]:
    """Of the scalars that are due: the least visited first, then the rate, then those that can be zero."""
    numbers, rate = scalars.numbers(values, bounds), scalars.rate(values, bounds)
    never_zero = [name for name in numbers if not scalars.holds_zero(bounds[name])]
    visits = []
    for name, value in numbers.items():
        limits, habit = bounds[name], memory.habits.get(name, Habit())
        is_low = name in never_zero and value * value < limits.min * limits.max
        if _is_root(memory):
            # Too high a rate does lasting harm in the very first steps. Any other mistake can be put right later.
            is_due, rises = name == rate and not is_low and not habit.due, False
        else:
            is_due, rises = habit.due <= memory.rounds, is_low if habit.rises is None else habit.rises
        if is_due:
            visits.append(_Visit(name, value, limits, habit, name == rate, memory, rises))
            visits[-1].follow()
    return sorted(visits, key=lambda visit: (visit.habit.visits, not visit.is_rate, visit.name in never_zero))


def _leader(visits: Sequence[_Visit]) -> _Visit | None:
    gains = [(visit.best.gain or 0, visit) for visit in visits if visit.best]
    return max(gains, key=lambda pair: pair[0])[1] if gains else None


def _is_root(memory: Memory) -> bool:
    return memory.from_scratch and not memory.rounds
