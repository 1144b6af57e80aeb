"""How the learning rate and the averaging of weights change with a lineage's age, in steps.

Neither depends on where a round ends, so many short rounds train the model that one long run would. Averaging
removes the noise that cooling down would remove, and leaves the raw weights free to go on.
"""

import math
from dataclasses import dataclass
from typing import Self

from torch import Tensor

# From a coarse search on DNA and English, at widths of 32 and 96, and 128 to 2,048 bytes a step.
_WARM_UP_STEPS = 32
_FEWEST_PEAK_STEPS = 64
_PEAK_SCALE = 1100
_AGE_OVER_WINDOW = 17
# In steps. Without a limit, an old lineage's checkpoint would take ever longer to show new data.
_LONGEST_WINDOW = 1024


@dataclass(frozen=True)
class Pace:
    peak_steps: float  # The age at which the rate starts to fall.

    @classmethod
    def of(cls, parameters: int, step_bytes: int) -> Self:
        """A larger batch bears the full rate for longer, and a larger model for less long."""
        return cls(max(_FEWEST_PEAK_STEPS, _PEAK_SCALE * math.sqrt(step_bytes / parameters)))

    def rate(self, age: Tensor) -> Tensor:
        """The share of the learning rate that step number `age` uses, counting from 1."""
        return (age / _WARM_UP_STEPS).minimum((self.peak_steps / age).sqrt()).clamp(max=1)

    def averaging(self, age: Tensor) -> Tensor:
        """How far that step moves the average toward the raw weights."""
        window = 1 + (age - 1) / _AGE_OVER_WINDOW
        return window.clamp(max=_LONGEST_WINDOW).reciprocal()
