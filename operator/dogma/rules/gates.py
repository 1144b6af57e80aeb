"""The eight gates. Each passes only on present, valid evidence, and says what it measured beside its limit."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from dogma.api.rounds import Gate, Interval
from dogma.rules import data
from dogma.rules.lineage import Proposal
from dogma.rules.noise import (
    DEFAULT_CONFIDENCE,
    BrokenScores,
    Difference,
    Unmeasured,
    confidence_at,
    interval_of,
)
from dogma.rules.objective import by_kind, by_source, cost, measured, names, objective, probe_faults
from dogma_protocol.contract import Contract, Metric
from dogma_protocol.corpora import Corpus
from dogma_protocol.messages import AuditResult, ChallengeResult, TrainResult
from dogma_protocol.records import exact, short

NOT_REQUIRED = "not required"
_UNAUDITED = "imported: its ancestry is unaudited"
# What an elite or a parent needs, whatever it scores.
SCIENCE_GATES = ("architecture", "lineage", "realShare", "overlap")
_MAX_MESSAGE = 1000
# A hyperparameter that went through float32 on its way back is still the declared one.
_FLOAT32_TOLERANCE = 2**-23

GateResult = tuple[bool, str]


@dataclass(frozen=True)
class Incumbent:
    """The live model, scored under the same policy as its challenger."""

    candidate: str
    result: ChallengeResult
    best: Mapping[str, float]
    difference: Difference | Unmeasured | BrokenScores  # The challenger's J minus its own.
    look: int  # Which look at this test split the comparison is.
    is_staler: bool  # Whether the challenger was trained on fresher data.

    def interval(self, contract: Contract) -> Interval | None:
        level = confidence_at(self.look, contract.confidence or DEFAULT_CONFIDENCE)
        return interval_of(self.difference, self.candidate, level)


@dataclass(frozen=True)
class GateInput:
    """All that the gates may read."""

    contract: Contract
    proposal: Proposal
    checkpoint: str
    trained: TrainResult
    result: ChallengeResult
    corpora: Mapping[str, Corpus]
    audits: Mapping[str, AuditResult]
    withdrawn: Collection[str] = ()
    live_checkpoint: str | None = None
    incumbent: Incumbent | None = None
    waiver: str = "there is no live model"


Gates = Mapping[str, Callable[[GateInput], GateResult]]


def judge(case: GateInput, gates: Gates) -> list[Gate]:
    findings = {name: gate(case) for name, gate in gates.items()}
    return [Gate(name=name, passed=ok, message=text[:_MAX_MESSAGE]) for name, (ok, text) in findings.items()]


def failures(gates: Sequence[Gate], among: Collection[str] | None = None) -> list[str]:
    return [f"{g.name}: {g.message}" for g in gates if not g.passed and (among is None or g.name in among)]


def _architecture(case: GateInput) -> GateResult:
    audit = case.result.architecture
    if not case.contract.forbid_attention:
        return True, NOT_REQUIRED
    if audit is None or audit.attention is None:
        return False, "the evaluator did not report `architecture.attention`"
    if audit.attention:
        return False, "; ".join(["the audit found attention", *audit.findings[:3]])
    return True, "the audit found no attention"


def _lineage(case: GateInput) -> GateResult:
    proposal, used = case.proposal, case.trained.hyperparameters
    faults = []
    revision = (case.trained.code_revision or "").strip()
    if not revision and not proposal.imported:
        faults.append("the trainer did not report `codeRevision`")
    if proposal.parent and proposal.parent.checkpoint == case.checkpoint:
        faults.append(f"the checkpoint is identical to its parent's, {proposal.parent.candidate}")
    elif case.checkpoint == case.live_checkpoint:
        faults.append("the checkpoint is identical to the live model's")
    if case.checkpoint in case.withdrawn:
        faults.append("this checkpoint was withdrawn by a rollback")
    if proposal.imported:
        return _unless(faults, _UNAUDITED)
    if used is None:
        faults.append("the trainer did not report `hyperparameters`")
    else:
        faults += [
            f"{name} was declared as {value!r}, but "
            + (f"{used[name]!r} was used" if name in used else "not reported")
            for name, value in proposal.hyperparameters.items()
            if name not in used or not _same(value, used[name])
        ]
    origin = proposal.parent.candidate if proposal.parent else f"initialization with seed {proposal.seed}"
    return _unless(
        faults,
        f"{proposal.mutation.kind} from {origin}, code {short(revision)}; "
        f"hyperparameters as declared (the trainer attests){_caveat(case)}",
    )


def _real_share(case: GateInput) -> GateResult:
    least, proposal = exact(case.contract.min_real_share), case.proposal
    if not least:
        return True, NOT_REQUIRED
    if proposal.data is None:
        return True, _UNAUDITED
    drawn = data.drawn_share(case.corpora[proposal.data], case.trained.drawn)
    if isinstance(drawn, str):
        return False, drawn
    drawn = min(drawn, Fraction(proposal.inherited.lowest_drawn_share))
    declared = min(case.corpora[digest].real_share() or Fraction() for digest in proposal.all_data)
    shares = f"{data.format_share(declared)} declared, {data.format_share(drawn)} drawn (the trainer attests)"
    shares += ", lowest in its ancestry" if proposal.parent else ""
    return min(declared, drawn) >= least, f"{shares}; needs {case.contract.min_real_share:g}{_caveat(case)}"


def _overlap(case: GateInput) -> GateResult:
    if case.contract.overlap_detector == "none":
        return True, NOT_REQUIRED
    if case.proposal.data is None:
        return True, _UNAUDITED
    digests = case.proposal.all_data
    for digest in digests:
        audit = case.audits.get(digest)
        if fault := data.overlap_fault(audit) if audit else "was not audited":
            name = (
                case.proposal.corpus
                if digest == case.proposal.data
                else f"an ancestor's corpus {short(digest)}"
            )
            return False, f"{name} {fault}"
    audit = case.audits[case.proposal.data]
    corpora = "1 corpus" if len(digests) == 1 else f"{len(digests)} corpora"
    opaque = max(each.whole_files + each.whole_training_files for each in case.audits.values())
    whole = f"; {opaque} file(s) have no records to read, and were compared only as whole files" * bool(
        opaque
    )
    found = f"{audit.detector} v{audit.version} found 0 overlaps in {corpora}; allows 0"
    return True, f"{found}{whole}{_caveat(case)}"


def _probes(case: GateInput) -> GateResult:
    contract = case.contract
    if not contract.probes:
        return True, NOT_REQUIRED
    return _unless(
        [f"{name} {fault}" for name, fault in probe_faults(contract, case.result).items()],
        f"all {len(contract.probes)} passed under seeds {', '.join(map(str, contract.seeds))}",
    )


def _metrics(case: GateInput) -> GateResult:
    values = measured(case.contract, case.result)
    checks: list[GateResult] = []
    for metric in case.contract.metrics:
        if (value := values.get(metric.name)) is None:
            checks.append((False, _why_unusable(metric, case.result)))
        elif metric.at_least is not None and value < metric.at_least:
            checks.append((False, f"{metric.name} {value:.6g} must be at least {metric.at_least:g}"))
        elif metric.at_most is not None and value > metric.at_most:
            checks.append((False, f"{metric.name} {value:.6g} must be at most {metric.at_most:g}"))
        elif case.incumbent:
            best = case.incumbent.best[metric.name]
            checks.append(_within(metric, metric.name, value, best, metric.regression_budget))
        elif case.result.baselines.get(metric.name) is None:
            checks.append((True, f"{metric.name} {value:.6g}"))
    if case.incumbent is None:
        for name, metric in names(case.contract):
            if name in values and (bar := case.result.baselines.get(name)) is not None:
                is_better = cost(metric, values[name]) < cost(metric, bar)
                checks.append(
                    (is_better, f"{name} {values[name]:.6g}, to beat a trivial baseline's {bar:.6g}")
                )
        checks.append((True, _waived(case)))
    return _unless([said for passed, said in checks if not passed], "; ".join(said for _, said in checks))


def _regressions(case: GateInput) -> GateResult:
    faults: list[str] = []
    readings: list[str] = []
    for name, limit in case.contract.limits.items():
        used = case.result.resources.get(name)
        if used is None or used < 0:
            faults.append(f"`resources` gives no usable {name}; the limit is {limit:,.10g}")
        else:
            (readings if used <= limit else faults).append(f"{name} {used:,.10g}, limit {limit:,.10g}")
    if case.incumbent is None:
        return _unless(faults, "; ".join([*readings, _waived(case)]))

    contract, best, values = case.contract, case.incumbent.best, measured(case.contract, case.result)
    of_kind, of_source = contract.kind_regression_budget, contract.source_regression_budget
    for part, budget, known in (
        ("kind of source", of_kind, [(name, metric) for name, metric in by_kind(contract) if name in best]),
        ("source", of_kind if of_source is None else of_source, by_source(contract, best)),
    ):
        for name, metric in known:
            if name not in values:
                faults.append(f"{name} has no usable value, but the live model's has")
            elif not (finding := _within(metric, name, values[name], best[name], budget))[0]:
                faults.append(finding[1])
        if known:
            readings.append(f"each {part} is within {budget * 100:g}% of its best")

    before, after = case.incumbent.result, case.result
    guarded = _passing(before) & {c.name for c in (*before.regressions, *after.regressions) if c.critical}
    if broken := sorted(guarded - _passing(after)):
        faults.append(
            f"{len(broken)} critical case(s) that the live model passes did not: {', '.join(broken[:8])}"
        )
    return _unless(faults, "; ".join([*readings, f"0 of {len(guarded)} critical cases regressed"]))


def _objective(case: GateInput) -> GateResult:
    mine = objective(case.contract, case.result)
    if mine is None:
        return False, "J cannot be computed without every metric"
    if case.incumbent is None:
        return True, f"J {float(mine):.6g}; {_waived(case)}"
    contract, incumbent = case.contract, case.incumbent
    if (live := objective(contract, incumbent.result)) is None:
        return False, "the live model's J cannot be computed"
    margin, least = (contract.margin or 0) * incumbent.is_staler, exact(contract.min_improvement)
    message = f"J {float(mine):.7g}; must be below {float(live):.7g} ({incumbent.candidate})"
    if margin:
        passed, message = (
            mine < live + exact(margin),
            f"{message} plus the margin of {margin:g} for fresher data",
        )
    else:
        passed, message = (
            mine < live and live - mine >= least,
            message + f" by at least {float(least):g}" * bool(least),
        )
    if contract.plain_rule:
        return passed, f"{message}; the contract asks for no allowance for noise"
    if isinstance(difference := incumbent.difference, Unmeasured) and not contract.confidence:
        return passed, f"{message}; noise was not measured, since {difference.reason}"
    if not isinstance(difference, Difference):
        return False, f"{message} beyond the noise, but {difference.reason}"
    interval = incumbent.interval(contract)
    assert interval
    return (
        passed and interval.high < margin,
        f"{message} beyond the noise: at look {incumbent.look}, {interval.span()}",
    )


GATES: Gates = {
    "architecture": _architecture,
    "lineage": _lineage,
    "realShare": _real_share,
    "overlap": _overlap,
    "probes": _probes,
    "metrics": _metrics,
    "regressions": _regressions,
    "objective": _objective,
}


def _unless(faults: list[str], otherwise: str) -> GateResult:
    return not faults, "; ".join(faults) or otherwise


def _caveat(case: GateInput) -> str:
    return "; its imported ancestor is unaudited" * case.proposal.inherited.unaudited


def _waived(case: GateInput) -> str:
    return f"comparison waived: {case.waiver}"


def _within(metric: Metric, name: str, value: float, best: float, budget: float) -> GateResult:
    relative, absolute = abs(exact(best)) * exact(budget), exact(metric.absolute_regression_budget or 0)
    ceiling = cost(metric, best) + max(relative, absolute)
    limit = float(ceiling if metric.better == "lower" else -ceiling)
    allowed = f"{float(absolute):g}" if absolute > relative else f"{budget * 100:g}%"
    is_within = cost(metric, value) <= ceiling
    remedy = "; no share of 0 is anything, so give it an absoluteRegressionBudget" * (
        not (is_within or best or absolute)
    )
    return is_within, f"{name} {value:.6g}, limit {limit:.6g} ({allowed} from {best:.6g}){remedy}"


def _why_unusable(metric: Metric, result: ChallengeResult) -> str:
    if metric.name not in result.metrics:
        return f"{metric.name} was not reported"
    if (value := result.metrics[metric.name]) is None:
        return f"{metric.name} is not a finite number"
    below = metric.min is not None and value < metric.min
    return f"{metric.name} {value:.6g} is impossible: " + (
        f"below {metric.min:g}" if below else f"above {metric.max:g}"
    )


def _passing(result: ChallengeResult) -> set[str]:
    return {case.name for case in result.regressions} - {c.name for c in result.regressions if not c.passed}


def _same(declared: Any, used: Any) -> bool:
    if type(declared) in (int, float) and type(used) is float:
        return math.isclose(declared, used, rel_tol=_FLOAT32_TOLERANCE)
    if isinstance(declared, dict) and isinstance(used, dict):
        return all(key in used and _same(value, used[key]) for key, value in declared.items())
    if isinstance(declared, list) and isinstance(used, list):
        return len(declared) == len(used) and all(map(_same, declared, used))
    return bool(declared == used) and isinstance(declared, bool) == isinstance(used, bool)
