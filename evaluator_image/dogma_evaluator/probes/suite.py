"""Runs a contract's probes under each of its seeds, in one batch."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from dogma_evaluator.probes import critique, explanation, prose, sequence
from dogma_evaluator.probes.flaw import Flaw
from dogma_model.base import SequenceModel
from dogma_model.sampling import Prompt, generate
from dogma_protocol.contract import RECURSIVE_V2, Contract
from dogma_protocol.errors import DogmaError
from dogma_protocol.messages import FailureClass, ProbeResult

TEMPERATURE = 0.7


@dataclass(frozen=True)
class Judge:
    check: Callable[[bytes, bytes], None]  # Of the prompt and the output. Raises a Flaw.
    max_bytes: int


JUDGES = {
    "sequence-validity": Judge(sequence.check, sequence.MAX_BYTES),
    "readable-explanation": Judge(explanation.check, prose.MAX_BYTES),
    "self-critique": Judge(critique.check, prose.MAX_BYTES),
}
_BUILT_IN_PROMPTS = {probe.name: probe.prompt or "" for probe in RECURSIVE_V2.probes}


def run_probes(model: SequenceModel, contract: Contract) -> tuple[list[ProbeResult], Counter[FailureClass]]:
    """A probe that is not one of ours goes unreported, which fails the gate by name."""
    asked = [
        (
            probe.name,
            Prompt(
                (probe.prompt or _BUILT_IN_PROMPTS[probe.name]).encode(),
                judge.max_bytes,
                seed,
                probe.min_bytes or 0,
            ),
        )
        for probe in contract.probes
        if (judge := JUDGES.get(probe.name))
        for seed in contract.seeds
    ]
    try:
        outputs = generate(model, [prompt for _, prompt in asked], TEMPERATURE)
    except DogmaError as error:
        return [
            ProbeResult(name=n, seed=p.seed, passed=False, reason=str(error)) for n, p in asked
        ], Counter()
    results: list[ProbeResult] = []
    failures: Counter[FailureClass] = Counter()
    for (name, prompt), output in zip(asked, outputs, strict=True):
        reason = None
        try:
            JUDGES[name].check(prompt.text, output)
        except Flaw as flaw:
            reason = str(flaw)
            failures[flaw.failure_class] += 1
        shown = output.decode(errors="backslashreplace")
        results.append(
            ProbeResult(name=name, seed=prompt.seed, passed=not reason, output=shown, reason=reason)
        )
    return results, failures
