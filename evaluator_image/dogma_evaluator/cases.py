"""Users' frozen regression cases. Nothing here is drawn at random, so a case flips only when the model does."""

from collections.abc import Sequence

from dogma_corpus.suite.stored import Case
from dogma_model.backend import Backend, as_batch
from dogma_model.sampling import Prompt, frame, generate
from dogma_protocol.bases import tokens_if_dna
from dogma_protocol.errors import DogmaError
from dogma_protocol.messages import RegressionCase

MAX_BYTES = 400


def run_cases(backend: Backend, cases: Sequence[Case]) -> list[RegressionCase]:
    written = [case for case in cases if case.contains]
    try:
        outputs = generate(backend.model, [Prompt(frame(c.prompt), MAX_BYTES, 0) for c in written], 0)
    except DogmaError:
        outputs = [b""] * len(written)
    said = {c.name: out.decode(errors="replace").casefold() for c, out in zip(written, outputs, strict=True)}

    def passes(case: Case) -> bool:
        if case.contains:
            return case.contains.casefold() in said[case.name]
        return _loss(backend, case.prompt, case.prefer or "") < _loss(backend, case.prompt, case.over or "")

    return [RegressionCase(name=case.name, passed=passes(case), critical=case.critical) for case in cases]


def _loss(backend: Backend, prompt: str, answer: str) -> float:
    """For each byte of the answer, so that the shorter of two has no advantage."""
    opening = frame(prompt)
    # After DNA, even an answer as short as a word is DNA.
    dna = None if opening.startswith(b"Q:") else tokens_if_dna(answer.upper())
    text = opening + b" " * opening.endswith(b":") + (dna or answer.encode())
    return float(backend.losses(as_batch([text]))[0, len(opening) :].mean())
