"""What a Cycle's search remembers from one entry to the next."""

from dogma.api.rounds import Trial
from dogma_protocol.records import Record

_SCRATCH_LENGTH = 4  # A shorter trial from scratch would end within its warm-up.


class Habit(Record):
    """What is remembered of one scalar."""

    visits: int = 0  # Each halves its step.
    rises: bool | None = None  # The direction to try first.
    due: int = 0  # The round of its next visit.
    was_close: bool = False  # Whether its first visit was too close to call, and is being repeated.


class Memory(Record):
    """The search of one lineage. Its size depends on the number of scalars alone."""

    from_scratch: bool = False  # Whether the present round has no parent.
    rounds: int = 0
    spent: int = 0  # Trial budgets, the controls' among them.
    early_progress: float = 0  # The control's, at the latest first visit.
    plateau_moves: int = 0  # How many rounds have taken one. The scalars take turns.
    habits: dict[str, Habit] = {}
    trials: list[Trial] = []  # Of the present round.

    @property
    def trial_length(self) -> int:
        """How many trial budgets each trial of the present round takes, and its control."""
        return _SCRATCH_LENGTH if self.from_scratch else 1
