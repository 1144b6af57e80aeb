"""How long a Cycle's trials train."""

import math
from dataclasses import dataclass
from fractions import Fraction

from dogma.api.cycle import CycleSpec
from dogma.search.moves import TRIAL_SHARE
from dogma_protocol.records import Json, exact

# From scratch a trial is four times as long, which then takes it well past the built-in trainer's warm-up.
_FEWEST_STEPS = 16


@dataclass(frozen=True)
class TrialBudget:
    short: Json
    full: Json
    shortened: list[str]  # The settings that measure an amount of training.

    @property
    def share(self) -> Fraction:
        """Of a round's budget. Where the two have no number in common, the usual one is assumed."""
        ratios = [exact(self.short[name]) / exact(self.full[name]) for name in self.shortened]
        return Fraction(math.prod(ratios)) if ratios else TRIAL_SHARE

    def times(self, length: int) -> Json:
        """Never lengthened past a round."""
        return self.short | {
            name: min(self.short[name] * length, max(self.full[name], self.short[name]))
            for name in self.shortened[:1]
        }


def of(spec: CycleSpec) -> TrialBudget | None:
    """None if the Cycle runs no trials."""
    # `control` asks for a mutation in every round, and measures it at full length.
    if spec.trial_budget == {} or not spec.bounds or (spec.control and spec.trial_budget is None):
        return None
    full = spec.completed("budget", spec.budget)
    short = spec.completed("budget", full | (spec.trial_budget or {}))
    if not spec.trainer.is_built_in:
        amounts = [n for n in sorted(spec.trial_budget or ()) if _is_amount(full.get(n), short[n])]
        amounts.sort(key=lambda name: short[name] / full[name])
        return TrialBudget(short, full, amounts) if spec.trial_budget else None
    step = short["batchSize"] * short["sequenceLength"]
    steps = math.ceil(Fraction(short["bytes"], step))
    if "bytes" not in (spec.trial_budget or ()):
        steps = math.floor(steps * TRIAL_SHARE)
        if steps < _FEWEST_STEPS:
            return None
    return TrialBudget(short | {"bytes": steps * step}, full, ["bytes"])


def _is_amount(*values: object) -> bool:
    return all(isinstance(value, int | float) and value is not True and value > 0 for value in values)
