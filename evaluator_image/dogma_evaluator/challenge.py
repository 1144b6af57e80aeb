"""The evaluator's side of the job protocol. It measures; the engine computes J and decides."""

import itertools
import resource
import sys
import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch

from dogma_corpus.shards import Shard, open_shards
from dogma_corpus.suite import stored
from dogma_evaluator import scoring
from dogma_evaluator.audit import Audit
from dogma_evaluator.cases import run_cases
from dogma_evaluator.genomic.likelihood import record_lengths
from dogma_evaluator.genomic.suite import Material, run_suite
from dogma_evaluator.genomic.views import ModelViews
from dogma_evaluator.probes.suite import run_probes
from dogma_model import checkpoint, hardware
from dogma_model.backend import Bytes
from dogma_model.base import SequenceModel
from dogma_model.fastest import fastest_backend
from dogma_protocol.contract import Contract
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import BlockScores, ChallengeRequest, ChallengeResult, FailureCount, Reading
from dogma_protocol.workload import Folders

SPLITS = ("validation", "test")
_PROGRESS_SECONDS = 0.2


def challenge(folders: Folders) -> None:
    request = folders.request(ChallengeRequest)
    tree = folders.inputs / "heldout"
    # A trial is given the validation split alone, and asks for nothing else.
    is_trial = not (tree / "test").exists() and all(
        metric.name == "validationPerplexity" for metric in request.contract.metrics
    )
    held_out = {split: open_shards(tree / split) for split in (SPLITS[:1] if is_trial else SPLITS)}
    if empty := [split for split, shards in held_out.items() if not shards]:
        raise BadInputError(
            f"The held-out corpus has no DNA or text in its {empty[0]} split. "
            f"Add a source with `split: {empty[0]}`, or give the LivePointer an evaluator of your own."
        )
    material = None
    if request.contract.suite:
        material = Material(held_out["test"], stored.open_unseen(tree), stored.read_tasks(tree))
        material.require_enough(request.contract, request.contract.suite)
    model = checkpoint.load(folders.inputs / "checkpoint").to(hardware.device())
    total = sum(len(shard.symbols) for shards in held_out.values() for shard in shards)
    done, due = 0, 0.0

    def advance(scored: int) -> None:
        nonlocal done, due
        done += scored
        if done == total or time.monotonic() >= due:
            folders.report_progress(done, total)
            due = time.monotonic() + _PROGRESS_SECONDS

    if is_trial:
        # It can never go live, so there is nothing to audit.
        backend = fastest_backend(model.eval())
        metrics, _ = scoring.perplexities(
            backend, "validation", held_out["validation"], advance, _context(request.contract)
        )
        folders.report_result(ChallengeResult(metrics=dict(metrics)))
        return
    cases = stored.read_cases(tree / stored.CASES)
    folders.report_result(evaluate(model, held_out, request.contract, advance, material, cases))


def evaluate(
    model: SequenceModel,
    held_out: Mapping[str, Sequence[Shard]],
    contract: Contract,
    advance: Callable[[int], None] = lambda scored: None,
    material: Material | None = None,
    cases: Sequence[stored.Case] = (),
) -> ChallengeResult:
    started = time.monotonic()
    backend = fastest_backend(model.eval())
    audit = Audit(backend, _audit_blocks(held_out, _context(contract)))
    metrics: dict[str, float | None] = {}
    blocks: dict[str, BlockScores] = {}
    baselines: dict[str, float | None] = {}
    if sound := audit.likelihood_is_sound(contract.forbid_attention):
        for split, shards in held_out.items():
            values, blocks[f"{split}Perplexity"] = scoring.perplexities(
                backend, split, shards, advance, _context(contract)
            )
            metrics |= values
            baselines |= scoring.guessing(split, shards)
    probes, failures = run_probes(model, contract)
    readings: list[Reading] = []
    if contract.suite and material and sound:
        readings, measured, weaknesses = run_suite(ModelViews(backend), material, contract.suite)
        metrics |= measured
        failures += weaknesses
    regressions = run_cases(backend, cases) if cases else []
    failures["factuality"] += sum(not case.passed for case in regressions)
    resources = {
        "seconds": time.monotonic() - started,
        "peakMemoryBytes": _peak_memory(),
        "parameters": model.parameter_count(),
    }
    if model.device.type == "cuda":
        resources["peakGpuMemoryBytes"] = torch.cuda.max_memory_allocated()
    failures["resource-cost"] = sum(resources.get(name, 0) > limit for name, limit in contract.limits.items())
    return ChallengeResult(
        metrics=metrics,
        blocks=blocks,
        baselines=baselines,
        probes=probes,
        suite=readings,
        regressions=regressions,
        architecture=audit.report(),
        resources=dict(resources),
        failures=[FailureCount.model_validate({"class": c, "count": n}) for c, n in failures.items() if n],
    )


def _context(contract: Contract) -> int:
    return contract.context_length or scoring.BLOCK_BYTES


def _audit_blocks(held_out: Mapping[str, Sequence[Shard]], context: int) -> list[Bytes]:
    """A block of each kind, filled up to the full length, so that the audit covers every scored position."""
    by_kind = {shard.kind: shard for shard in held_out["test"]}
    longest = max(int(record_lengths(shards).max()) for shards in held_out.values())
    samples = [list(itertools.islice(scoring.blocks_of(shard, context), 8)) for shard in by_kind.values()]
    return [
        np.resize(np.concatenate(blocks), max(min(context, longest), scoring.BLOCK_BYTES))
        for blocks in samples
    ]


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
