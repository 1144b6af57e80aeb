"""`sequence-validity`: a long run of canonical bases that is neither a repeat nor a copy of the prompt."""

import re

from dogma_evaluator.probes.flaw import Flaw
from dogma_protocol.bases import reverse_complement

MAX_BYTES = 128
_FEWEST_BASES = 64
_LONGEST_HOMOPOLYMER = 20
_WORD = 8
_LEAST_VARIETY = 0.75  # Of 8-mers that are distinct. Ordinary genomes stay above 0.9.
_ECHO = 16


def check(prompt: bytes, output: bytes) -> None:
    if reason := _fault(prompt, output):
        raise Flaw("sequence-validity", reason)


def _fault(prompt: bytes, output: bytes) -> str | None:
    if other := re.search(rb"[^ACGT]", output):
        return f"Byte {other.start() + 1} is not A, C, G or T."
    if len(output) < _FEWEST_BASES:
        return f"It wrote {len(output)} bases; {_FEWEST_BASES} are needed."
    if re.search(rb"(.)\1{%d}" % _LONGEST_HOMOPOLYMER, output):
        return f"It repeats one base more than {_LONGEST_HOMOPOLYMER} times."
    if len(set(output)) < 4:
        return "It does not use all four bases."
    words = _words(output, _WORD)
    if len(set(words)) < _LEAST_VARIETY * len(words):
        return f"It is repetitive: {len(set(words))} of its {len(words)} {_WORD}-mers are distinct."
    both_strands = _words(prompt, _ECHO) + _words(reverse_complement(prompt), _ECHO)
    if set(both_strands) & set(_words(output, _ECHO)):
        return "It echoes the prompt."
    return None


def _words(bases: bytes, size: int) -> list[bytes]:
    return [bases[start : start + size] for start in range(len(bases) - size + 1)]
