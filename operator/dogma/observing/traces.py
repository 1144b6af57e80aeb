"""An operational trace, and the failures that it shows. Only classes and counts ever leave this module."""

import re
from collections import Counter
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from dogma_protocol.messages import FailureClass, Report
from dogma_protocol.records import Digest

SURE = 0.9
LONG_RANGE_BYTES = 512  # The evaluator's block: no held-out score looks further back.
_NOT_A_SEQUENCE = re.compile(r"[^ACGT]|([ACGT])\1{20}")
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffd]")
_MOST_REPEATED_SHARE = 0.5
_FEWEST_PHRASES = 10
_ANY_CASE = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Trace(Report):
    """One request that a model answered. Every field is optional."""

    format: Literal[1] = 1
    time: str | float | None = None
    checkpoint: Digest | None = None
    kind: Annotated[Literal["dna", "text"], _ANY_CASE] | None = None
    prompt: str | None = None
    output: str | None = None
    correct: bool | None = None
    confidence: float | None = Field(None, ge=0, le=1)
    distance: float | None = Field(None, ge=0)
    recited: bool | None = None
    seconds: float | None = Field(None, ge=0)
    budget_seconds: float | None = Field(None, gt=0)
    failures: list[Annotated[FailureClass, _ANY_CASE]] | None = None
    counted: bool | None = None


def diagnose(trace: Trace) -> list[FailureClass]:
    """Each class at most once. A signal that the trace lacks is no failure."""
    wrong, is_far = trace.correct is False, (trace.distance or 0) > LONG_RANGE_BYTES
    shown: dict[FailureClass, bool] = {
        "sequence-validity": trace.kind == "dna" and _is_no_sequence(trace.output),
        "language-readability": trace.kind == "text" and _is_unreadable(trace.output),
        "factuality": wrong and not is_far,
        "calibration": wrong and (trace.confidence or 0) >= SURE,
        "long-range-retention": wrong and is_far,
        "contamination": bool(trace.recited),
        "resource-cost": trace.budget_seconds is not None and (trace.seconds or 0) > trace.budget_seconds,
    }
    return [name for name, is_shown in shown.items() if is_shown or name in (trace.failures or ())]


def _is_no_sequence(output: str | None) -> bool:
    if output is None:
        return False
    bases = "".join(output.split()).upper()
    return not bases or bool(_NOT_A_SEQUENCE.search(bases))


def _is_unreadable(output: str | None) -> bool:
    """Weaker than the probes on purpose: in service, any language and a one-word answer are fine."""
    if output is None:
        return False
    words = output.lower().split()
    phrases = Counter(zip(words, words[1:], words[2:], strict=False))
    loops = phrases.total() >= _FEWEST_PHRASES and len(phrases) < _MOST_REPEATED_SHARE * phrases.total()
    return not words or loops or bool(_NOT_TEXT.search(output))
