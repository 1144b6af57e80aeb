"""From evidence to a verdict. `dogma verify` runs these same functions on what the ledger recorded."""

from dataclasses import replace

from dogma.ledger.ancestry import descends_from
from dogma.ledger.effects import is_comparable, round_of
from dogma.ledger.events import Assessment, Evidence, Judged
from dogma.ledger.view import LedgerView
from dogma.rules import gates, noise, objective, promotion
from dogma.rules.archive import Cell
from dogma.rules.diagnosis import diagnose
from dogma.rules.gates import GateInput, Incumbent
from dogma.rules.lineage import Proposal
from dogma.rules.policy import Policy
from dogma.rules.versions import CURRENT, Rules
from dogma_protocol.messages import ChallengeResult, TrainResult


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
        is_unstable=round_of(state, proposal.candidate).is_unstable,
        is_pinned=state.pinned,
        needs_approval=state.approval == "Manual",
        is_approved=approved,
        is_watched=state.open_watch is not None,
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
        audits=view.audits(evidence.audits),
        withdrawn=view.state.withdrawn,
    )
    if not as_challenger:
        case = replace(case, waiver="it is only being scored")
    elif live:
        waiver = f"{live.candidate} has no sound score under this policy"
        case = replace(
            case,
            live_checkpoint=live.checkpoint,
            incumbent=_incumbent(view, proposal, evidence),
            waiver=waiver,
        )
    findings = gates.judge(case, rules.gates)
    value, faults = objective.objective(contract, result), objective.probe_faults(contract, result)
    # One that some other gate stops could not have been promoted by luck, so it uses up no look.
    is_look = rules.version > 1 and not gates.failures(findings, (*gates.SCIENCE_GATES, "probes"))
    return Assessment(
        rules=rules.version,
        proposal=proposed,
        evidence=evidence,
        policy=policy.digest,
        against=live.candidate if live and as_challenger else None,
        gates=findings,
        objective=None if value is None else float(value),
        interval=case.incumbent.interval(contract) if case.incumbent else None,
        look=case.incumbent.look if case.incumbent and is_look else None,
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


def _incumbent(view: LedgerView, challenger: Proposal, evidence: Evidence) -> Incumbent | None:
    live, score, policy = view.state.live, _live_score(view), _policy(view)
    if live is None or score is None:
        return None
    ours, theirs = (
        view.result(each.challenge.result, ChallengeResult) for each in (evidence, score.evidence)
    )
    return Incumbent(
        candidate=live.model.candidate,
        result=theirs,
        best=objective.best_of(policy.contract, live.best.get(policy.digest, {}), score.metrics),
        difference=noise.compare(policy.contract, ours, theirs),
        look=_look(view, challenger, live.model.candidate),
        is_staler=bool(policy.contract.margin)
        and _is_fresher(view, challenger, view.proposal(score.proposal)),
    )


def _look(view: LedgerView, challenger: Proposal, live: str) -> int:
    """A held candidate that faces the same model on the same data again takes no new one."""
    hold = view.state.hold(challenger.candidate)
    before = view.last_assessment(hold.model) if hold else None
    if before and before.look and (before.against, before.policy) == (live, _policy(view).digest):
        return before.look
    return sum(looks.count for looks in view.state.looks[-1:]) + 1


def _is_fresher(view: LedgerView, ours: Proposal, theirs: Proposal) -> bool:
    """Whether it was trained on data that the other never saw, and not on an older version of the other's."""
    if ours.data is None or ours.data in theirs.all_data:
        return False
    newest_first = (each.reference for each in view.versions(ours.corpus.partition(":")[0]))
    return (
        next((each for each in newest_first if each in (ours.corpus, theirs.corpus)), None) != theirs.corpus
    )
