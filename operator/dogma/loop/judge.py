"""From evidence to a verdict. `dogma verify` runs these same functions on what the ledger recorded."""

from dataclasses import replace

from dogma.ledger.ancestry import descends_from
from dogma.ledger.effects import is_comparable
from dogma.ledger.events import Assessment, Evidence, Judged
from dogma.ledger.view import LedgerView
from dogma.rules import gates, objective, promotion, statistics
from dogma.rules.archive import Cell
from dogma.rules.diagnosis import diagnose
from dogma.rules.gates import GateInput, Incumbent
from dogma.rules.policy import Policy
from dogma.rules.versions import CURRENT, Rules
from dogma_protocol.messages import AuditResult, ChallengeResult, TrainResult


def verdict(
    view: LedgerView, proposed: int, evidence: Evidence, *, approved: bool = False, rules: Rules = CURRENT
) -> Judged:
    state, proposal = view.state, view.proposal(proposed)
    assessment = assess(view, proposed, evidence, as_challenger=True, rules=rules)
    given = promotion.Circumstances(
        contract=_policy(view).contract_label,
        is_scored=assessment.objective is not None,
        is_import=proposal.imported is not None,
        has_withdrawn_ancestor=descends_from(view, proposal, state.withdrawn),
        has_live_model=state.live is not None,
        has_unscored_incumbent=bool(state.live or state.expects_incumbent) and _live_score(view) is None,
        is_pinned=state.pinned,
        needs_approval=state.approval == "Manual",
        is_approved=approved,
    )
    return Judged(
        candidate=proposal.candidate,
        **vars(rules.verdict(assessment.gates, given)),
        assessment=assessment,
        approved=approved,
        is_doubtful=given.has_withdrawn_ancestor or given.is_import,
    )


def assess(
    view: LedgerView, proposed: int, evidence: Evidence, *, as_challenger: bool, rules: Rules = CURRENT
) -> Assessment:
    """Runs the gates. A model that is only being scored again is compared with nothing."""
    proposal, policy, live = view.proposal(proposed), _policy(view), view.state.live_model
    contract, result = policy.contract, view.result(evidence.challenge.result, ChallengeResult)
    case = GateInput(
        contract=contract,
        proposal=proposal,
        checkpoint=evidence.training.checkpoint,
        trained=view.result(evidence.training.result, TrainResult),
        result=result,
        corpora={digest: view.corpus(digest) for digest in proposal.all_data},
        audits={digest: view.result(audit.result, AuditResult) for digest, audit in evidence.audits.items()},
        withdrawn=view.state.withdrawn,
    )
    if not as_challenger:
        case = replace(case, waiver="it is only being scored")
    elif live:
        waiver = f"{live.candidate} has no sound score under this policy"
        case = replace(
            case, live_checkpoint=live.checkpoint, incumbent=_incumbent(view, result), waiver=waiver
        )
    findings = gates.judge(case, rules.gates)
    value, faults = objective.objective(contract, result), objective.probe_faults(contract, result)
    interval = case.incumbent.interval if case.incumbent else None
    return Assessment(
        rules=rules.version,
        proposal=proposed,
        evidence=evidence,
        policy=policy.digest,
        against=live.candidate if live and as_challenger else None,
        gates=findings,
        objective=None if value is None else float(value),
        interval=None if isinstance(interval, str) else interval,
        metrics=objective.measured(contract, result),
        cell=Cell(
            branch=proposal.branch,
            features=sorted(set(result.architecture.features if result.architecture else [])),
            probes_passed=[probe.name for probe in contract.probes if probe.name not in faults],
        ),
        shape=proposal.shape,
        diagnosis=diagnose(result, findings, contract.limits),
    )


def _policy(view: LedgerView) -> Policy:
    if view.state.policy is None:
        raise ValueError("it was judged without a policy")
    return view.state.policy


def _live_score(view: LedgerView) -> Assessment | None:
    """If a challenger may be measured against it."""
    live = view.state.live_model
    assessment = view.judgement(live).assessment if live and view.state.is_current(live) else None
    return assessment if is_comparable(assessment) else None


def _incumbent(view: LedgerView, challenger: ChallengeResult) -> Incumbent | None:
    live, score, policy = view.state.live, _live_score(view), _policy(view)
    if live is None or score is None:
        return None
    result = view.result(score.evidence.challenge.result, ChallengeResult)
    return Incumbent(
        candidate=live.model.candidate,
        result=result,
        best=objective.best_of(policy.contract, live.best.get(policy.digest, {}), score.metrics),
        interval=statistics.paired_interval(policy.contract, challenger, result, live.model.candidate),
    )
