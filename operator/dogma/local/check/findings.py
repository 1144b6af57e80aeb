"""Words what is wrong with a workload's outputs, and how to mend it.

The gates decide what is wrong. A weak model is no finding: only what no amount of training would mend is.
"""

import difflib
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from dogma.rules import gates, noise, objective
from dogma.rules.gates import GateInput
from dogma_protocol.contract import Contract
from dogma_protocol.documents import FieldPath, dotted
from dogma_protocol.messages import ChallengeResult, Report
from dogma_protocol.records import Record

Subject = Literal["trainer", "evaluator", "data"]

# Close enough for `regression` and `hyperparams`; not for `loss`, which is a trainer's own, beside `flops`.
_NEAR_MISS = 0.75
# Sums in another order differ by less, and no gate can be meant to turn on so little.
_ROUNDING = 1e-6
_SHOWN = 5
_MEASURE_NOISE = "Report `scores: {metric: [one number for each example]}`, always in the same order."

# By a phrase of the gate's or the runner's own message. The first that matches applies.
_REMEDIES = {
    "`codeRevision`": "Add `codeRevision` to result.json: a commit, or a hash of the script.",
    "`hyperparameters`": "Add `hyperparameters` to result.json, with the values that were really used.",
    "but not reported": "Report every key of the request's `hyperparameters` in result.json.",
    "was declared as": "Take its value from `hyperparameters` in request.json: each round may change it.",
    "is identical to": "Train the weights from parent/checkpoint/, and save the result to checkpoint/.",
    "`drawn`": "Report `drawn` as {source: amount trained on}, by the names under `sources` in request.json.",
    "drawn (the trainer attests)": "Sample the sources by their `weight` in request.json, rounding toward real.",
    "`architecture.attention`": "Report `architecture: {attention: false}`, or set `forbidAttention: false`.",
    "found attention": "Set `forbidAttention: false` in a contract of your own, or use another architecture.",
    "result.json was not written": "Write $DOGMA_OUT/result.json before exiting.",
    "checkpoint was not written": "Save the model to $DOGMA_OUT/checkpoint/.",
    "exited 0, but result.json": "docs/reference/protocol.md lists the fields of result.json.",
    "exited 0, but": "",
    "longer than its timeout": "Raise its `timeout`, or try a smaller --budget.",
    "code 127": "Check its `command`. It runs in the YAML file's folder, without a shell.",
    "exited with code": "It must read $DOGMA_IN, write $DOGMA_OUT and exit 0.",
}


class Fault(Record):
    subject: Subject
    problem: str
    remedy: str = ""


def worded(subject: Subject, problem: str) -> Fault:
    own_words = problem.partition("\n")[0]  # What follows is the workload's log.
    remedy = next((remedy for phrase, remedy in _REMEDIES.items() if phrase in own_words), "")
    return Fault(subject=subject, problem=problem, remedy=remedy)


def of_training(case: GateInput, written: Any) -> Iterator[Fault]:
    """`written` is result.json as the workload wrote it."""
    yield from _misspelt("trainer", written, type(case.trained), ())
    if not (lineage := gates.GATES["lineage"](case))[0]:
        yield from (worded("trainer", fault) for fault in lineage[1].split("; "))
    if not (share := gates.GATES["realShare"](case))[0]:
        yield worded("trainer", f"realShare: {share[1]}")


def of_challenge(case: GateInput, written: Any, earlier: ChallengeResult) -> Iterator[Fault]:
    """`earlier` is the result with which this one must be comparable."""
    yield from _misspelt("evaluator", written, ChallengeResult, ())
    if not (audit := gates.GATES["architecture"](case))[0]:
        yield worded("evaluator", audit[1])
    for problem, remedy in (
        *_metrics(case, written),
        *_probes(case),
        *_resources(case),
        *_blocks(case, earlier),
    ):
        yield Fault(subject="evaluator", problem=problem, remedy=remedy)


def of_repetition(contract: Contract, first: ChallengeResult, second: ChallengeResult) -> Iterator[Fault]:
    ours, theirs = _readings(contract, first), _readings(contract, second)
    changes = [
        f"{name} was {ours.get(name, 'absent')}, then {theirs.get(name, 'absent')}"
        for name in ours | theirs
        if not _agree(ours.get(name), theirs.get(name))
    ]
    if changes:
        yield Fault(
            subject="evaluator",
            problem=f"it judged one checkpoint twice, and disagreed with itself: {'; '.join(changes[:_SHOWN])}",
            remedy="Seed all sampling from `contract.seeds`, switch dropout off, and read files in sorted order. "
            "Otherwise noise can promote a model.",
        )


def _misspelt(subject: Subject, written: Any, annotation: Any, path: FieldPath) -> Iterator[Fault]:
    """Unknown keys are a workload's own business, unless one looks like a field that it left out."""
    if isinstance(annotation, type) and issubclass(annotation, Report) and isinstance(written, dict):
        fields = {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
        absent = {name.lower(): name for name in fields if name not in written}
        for key, value in written.items():
            if key in fields:
                yield from _misspelt(subject, value, fields[key], (*path, key))
            elif close := difflib.get_close_matches(key.lower(), absent, 1, _NEAR_MISS):
                problem = f"result.json has `{dotted((*path, key))}`, which nothing reads"
                yield Fault(subject=subject, problem=problem, remedy=f"Did you mean {absent[close[0]]}?")
    elif get_origin(annotation) is list and isinstance(written, list):
        # One place for every item, so that a slip in a loop is told once.
        for item in written:
            yield from _misspelt(subject, item, get_args(annotation)[0], (*path[:-1], f"{path[-1]}[]"))
    elif isinstance(annotation, UnionType):
        for alternative in get_args(annotation):
            yield from _misspelt(subject, written, alternative, path)


def _metrics(case: GateInput, written: Any) -> Iterator[tuple[str, str]]:
    names = [metric.name for metric in case.contract.metrics]
    for metric in case.contract.metrics:
        # A floor or a baseline that a short training misses is no fault of the evaluator.
        alone = case.contract.replace(metrics=[metric.replace(at_least=None, at_most=None)])
        weak = case.result.replace(baselines={})
        passed, problem = gates.GATES["metrics"](replace(case, contract=alone, result=weak))
        if passed:
            continue
        if metric.name not in case.result.metrics:
            remedy = _name_it(metric.name, "metrics", case.result.metrics.keys() - names)
        elif case.result.metrics[metric.name] is None:
            remedy = (
                f"It is {json.dumps(written['metrics'][metric.name])[:60]}. Write a finite number, unquoted."
            )
        else:
            remedy = "Correct its scale, or the metric's `min` and `max` in the contract."
        yield f"the metric {problem}", remedy


def _probes(case: GateInput) -> Iterator[tuple[str, str]]:
    reported = {probe.name for probe in case.result.probes}
    spare = reported - {probe.name for probe in case.contract.probes}
    # Failing a probe is the model's affair. Leaving one out, or giving it twice, is the evaluator's.
    forgiven = case.result.replace(probes=[probe.replace(passed=True) for probe in case.result.probes])
    for name, fault in objective.probe_faults(case.contract, forgiven).items():
        remedy = "Report it exactly once for each of `contract.seeds` in request.json."
        yield f"the probe {name} {fault}", remedy if name in reported else _name_it(name, "probes", spare)


def _resources(case: GateInput) -> Iterator[tuple[str, str]]:
    for name in case.contract.limits:
        if (used := case.result.resources.get(name)) is None or used < 0:
            spare = case.result.resources.keys() - case.contract.limits
            problem = f"the contract limits {name}, but `resources` gives no usable value for it"
            yield problem, _name_it(name, "resources", spare)


def _blocks(case: GateInput, earlier: ChallengeResult) -> Iterator[tuple[str, str]]:
    if case.contract.plain_rule or any(
        objective.objective(case.contract, r) is None for r in (case.result, earlier)
    ):
        return
    found = noise.compare(case.contract, case.result, earlier)
    if isinstance(found, noise.BrokenScores):
        yield f"no gain could be told from noise: {found.reason}", ""
    elif isinstance(found, noise.Unmeasured) and case.contract.confidence:
        yield (
            f"the contract asks for `confidence`, but {found.reason}",
            f"{_MEASURE_NOISE} Or take `confidence` out.",
        )


def notes_on(contract: Contract, result: ChallengeResult) -> Iterator[str]:
    is_optional = not (contract.plain_rule or contract.confidence)
    if is_optional and isinstance(found := noise.compare(contract, result, result), noise.Unmeasured):
        yield f"Noise was not measured, since {found.reason}, so any lower J wins, even by luck. {_MEASURE_NOISE}"


def _name_it(name: str, section: str, spare: Iterable[str]) -> str:
    others = {other.lower(): other[:80] for other in sorted(spare)}
    if close := difflib.get_close_matches(name.lower(), others, 1):
        return f"`{section}` has {others[close[0]]}. Did you mean {name}?"
    has = f" (not {', '.join(list(others.values())[:_SHOWN])})" if others else ""
    return f"Report it by this name{has} under `{section}`, or take it out of the contract."


def _readings(contract: Contract, result: ChallengeResult) -> dict[str, object]:
    """All that a verdict turns on, except `resources`, which vary by nature."""
    read = [name for name, _ in objective.names(contract)]
    verdicts = {True: "passed", False: "failed"}
    return {
        **{name: result.metrics[name] for name in read if name in result.metrics},
        **{
            f"score {n} of {name}": score
            for name in read
            for n, score in enumerate(result.scores.get(name, []))
        },
        **{f"{probe.name} under seed {probe.seed}": verdicts[probe.passed] for probe in result.probes},
        **{f"the case {case.name}": verdicts[case.passed] for case in result.regressions},
        **{
            f"block {number} of {name}": total
            for name, blocks in result.blocks.items()
            if name in read
            for number, total in enumerate(blocks.totals)
        },
        "attention": result.architecture and result.architecture.attention,
    }


def _agree(one: object, other: object) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=_ROUNDING)
    return one == other
