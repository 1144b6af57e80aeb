"""The rules have a version, which each verdict records. Change what a released version decides only under a new one."""

from collections.abc import Callable
from dataclasses import dataclass

from dogma.api.rounds import Gate
from dogma.rules import gates, promotion
from dogma.rules.promotion import Circumstances, Verdict


@dataclass(frozen=True)
class Rules:
    version: int
    gates: gates.Gates
    verdict: Callable[[list[Gate], Circumstances], Verdict]


CURRENT = Rules(2, gates.GATES, promotion.verdict)
