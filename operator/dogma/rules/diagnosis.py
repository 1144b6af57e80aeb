"""Sorts failures into the method's seven classes."""

from collections import Counter
from collections.abc import Mapping, Sequence

from dogma.api.rounds import Gate
from dogma_protocol.messages import ChallengeResult, FailureClass

Diagnosis = dict[FailureClass, int]

_CLASS_OF_PROBE: dict[str, FailureClass] = {
    "sequence-validity": "sequence-validity",
    "readable-explanation": "language-readability",
    "self-critique": "language-readability",
}
_CLASS_OF_GATE: dict[str, FailureClass] = {"overlap": "contamination", "metrics": "calibration"}


def diagnose(result: ChallengeResult, gates: Sequence[Gate], limits: Mapping[str, float]) -> Diagnosis:
    """Classes and counts only: no held-out answer leaves the evaluator's result."""
    counts: Counter[FailureClass] = Counter()
    for failure in result.failures:
        counts[failure.failure_class] += failure.count
    if not result.failures:
        counts.update(
            _CLASS_OF_PROBE[p.name] for p in result.probes if not p.passed and p.name in _CLASS_OF_PROBE
        )
    counts.update(
        _CLASS_OF_GATE[gate.name] for gate in gates if not gate.passed and gate.name in _CLASS_OF_GATE
    )
    # The evaluator may have counted these itself.
    exceeded = sum((result.resources.get(name) or 0) > limit for name, limit in limits.items())
    counts["resource-cost"] = max(counts["resource-cost"], exceeded)
    return dict(+counts)
