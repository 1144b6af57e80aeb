"""Trials: short trainings, scored on the validation split alone, that choose a round's mutation.

They are claimed in waves before their round is. None is a candidate, so none has a verdict or can go live.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dogma.api.cycle import CycleSpec
from dogma.api.rounds import Mutation, Trial
from dogma.api.workload import Workload
from dogma.ledger import plans
from dogma.ledger.events import Baseline, Proposed, TrialsClaimed, TrialsEnded
from dogma.ledger.memory import Memory
from dogma.ledger.view import LedgerView
from dogma.loop import train
from dogma.loop.rounds import ABANDONED_AFTER
from dogma.loop.runner import Success, Task
from dogma.loop.specs import Applied, Unusable
from dogma.loop.step import POINTER_STALLED, Append, Situation, Step, Wait, WorkloadFailed, stall, stall_on
from dogma.rules.lineage import Parent, Proposal
from dogma.rules.objective import objective
from dogma.search import arms, lengths, moves, plateau
from dogma_protocol.errors import CorruptError
from dogma_protocol.messages import ChallengeResult
from dogma_protocol.records import digest_of
from dogma_protocol.wording import counted

_FAULT_CHARACTERS = 400


@dataclass(frozen=True)
class Outcome:
    """What a round takes from its trials."""

    winner: Mutation | None  # On a plateau, a move that no trial chose.
    why: str
    trials: list[Trial]
    memory: Memory


def are_run(now: Situation, spec: CycleSpec) -> bool:
    """Without a validation split, only a Cycle that names a `trialBudget` insists on them."""
    return bool(lengths.of(spec) and (spec.trial_budget or now.view.validation.files))


def choose(
    now: Situation,
    cycle: Applied[CycleSpec],
    draft: Proposal,
    owed: int,
    *,
    is_new_lineage: bool,
    fruitless: int,
) -> Outcome | Append | Wait:
    """The next wave of trials of `draft`, which is the round without a mutation, or what they all came to."""
    spec, counts, budget = cycle.spec, now.state.counts(str(draft.cycle)), lengths.of(cycle.spec)
    assert budget, "only a Cycle with trials asks"
    if not now.view.validation.files:
        message = f"Trials need validation data, and {now.state.corpus} has none."
        return stall(
            "NoValidationData", f"{message} Add a `split: validation` source, or drop `trialBudget`."
        )
    last = now.view.ledger.event(counts.search).event if counts.search else None
    memory = (last.memory if isinstance(last, Proposed | TrialsEnded) else None) or Memory()
    baseline = None
    claim = _claim(now.view, last.claim) if isinstance(last, TrialsEnded) else None
    if isinstance(last, TrialsEnded) and claim and _still_apply(now, spec, claim, draft):
        if last.fault:
            return Outcome(None, f"Its trials could not be run. {last.fault}", [], memory)
        draft, baseline = claim.draft, last.baseline
    if baseline is None:
        memory = moves.first_memory(spec, draft.hyperparameters, memory.spent) if is_new_lineage else memory
        memory = memory.replace(from_scratch=draft.parent is None, trials=[])
    allowed = moves.allowance(counts.round - counts.replaced + owed, budget.share)
    if wave := moves.next_moves(memory, draft.hyperparameters, spec.bounds, allowed, spec.parallelism):
        return Append(
            TrialsClaimed(
                draft=draft,
                budget=budget.times(memory.trial_length),
                moves=wave,
                memory=memory,
                baseline=baseline,
                validation=digest_of(now.view.validation.to_bytes()),
                epoch=now.state.epoch,
                version=cycle.version,
            )
        )
    winner, following = moves.start_round(memory, draft.hyperparameters, spec.bounds)
    if not winner and (move := plateau.move(memory, fruitless, draft.hyperparameters, spec.bounds)):
        rounds = f"{fruitless} rounds have" if fruitless > 1 else "round has"
        why = f"The last {rounds} gained nothing on validation, so this one tries {move.describe()}."
        return Outcome(move, why, memory.trials, following.replace(plateau_moves=memory.plateau_moves + 1))
    return Outcome(
        winner.mutation if winner else None, _sentence(memory.trials, winner), memory.trials, following
    )


def advance(now: Situation, name: str) -> Step:
    """Takes the wave that a Cycle has in flight to its end."""
    entry = now.state.counts(name).trials_in_flight
    claim, cycle = _claim(now.view, entry), now.specs.cycles.get(name)
    wave = arms.of(claim, entry)
    ended = TrialsEnded(
        cycle=name,
        claim=entry,
        jobs=[plans.train(now.view.pointer, arm, now.view.corpus(str(arm.data))).id for arm in wave],
        memory=claim.memory.replace(
            spent=claim.memory.spent + len(wave) * claim.memory.trial_length, trials=[]
        ),
    )
    if cycle is None:
        is_abandoned = now.now - now.view.ledger.event(entry).time > ABANDONED_AFTER
        return Append(ended) if is_abandoned else Wait("OwnerMissing", f"Apply the Cycle {name} to resume.")
    if isinstance(cycle, Unusable):
        return stall_on(cycle)
    owner = train.current_owner(cycle, claim.version)
    if not now.can_judge:
        return stall(POINTER_STALLED, "Its trials wait for its LivePointer to be mended.")
    # Unlike a round's, their training is of no use once it answers an old question.
    if claim.epoch != now.state.epoch or (
        owner and (train.change_to(now, owner, claim.draft) or not _has_budget(owner.spec, claim))
    ):
        return Append(ended)

    trainer = train.trainer_of(owner, claim.draft)
    scores = [_train_and_score(now, claim, arm, trainer) for arm in wave]
    if parent := claim.draft.parent if claim.baseline is None else None:
        scores.append(_score(now, claim, parent))
    failures = [each for each in scores if isinstance(each, WorkloadFailed)]
    waits = [each for each in scores if isinstance(each, Wait)]
    if waits := waits[: cycle.spec.parallelism]:
        # A runner forgets a Job that is not wanted, and one that failed would then be run again.
        jobs = (*(task for wait in waits for task in wait.jobs), *(failure.task for failure in failures))
        tried = ", ".join(move.describe() for move in claim.moves)
        usual = Wait("Trials", f"Trying {tried} before {claim.draft.candidate}.")
        return replace(
            next((w for w in waits if w.reason not in ("Training", "Challenging")), usual), jobs=jobs
        )
    if all(isinstance(each, WorkloadFailed) for each in scores[: len(wave)]) and claim.baseline is None:
        # No move is to blame for what the control suffers too.
        failed = failures[0]
        return Append(ended.replace(fault=f"{failed.reason}: {failed.message[-_FAULT_CHARACTERS:]}"))
    return Append(_with_gains(ended, claim, [each if isinstance(each, float) else None for each in scores]))


def _with_gains(ended: TrialsEnded, claim: TrialsClaimed, scores: list[float | None]) -> TrialsEnded:
    """`scores` are those of the arms and then, in a round's first wave, the parent's."""
    baseline, memory = claim.baseline, claim.memory
    if baseline is None:
        control, parent = scores.pop(0), scores.pop() if claim.draft.parent else None
        if control is None:
            # Any move that trains soundly is better than none that does, unless it loses ground.
            worst = max((score for score in scores if score is not None), default=0)
            control = worst + 1 if parent is None else parent
        baseline = Baseline(score=control, progress=0 if parent is None else parent - control)
    for move, score in zip(claim.moves, scores, strict=True):
        gain = None if score is None else baseline.score - score
        memory = moves.after_trial(memory, move, gain, baseline.progress)
    return ended.replace(memory=memory, baseline=baseline)


def _train_and_score(
    now: Situation, claim: TrialsClaimed, arm: Proposal, trainer: Workload
) -> float | WorkloadFailed | Wait | None:
    job = plans.train(now.view.pointer, arm, now.view.corpus(str(arm.data)))
    # Its round is the subject, and so is billed for it.
    task = Task(job, trainer, claim.draft.candidate, arm.cycle)
    if not isinstance(outputs := now.outputs(task), Success):
        return outputs
    if checkpoint := outputs.manifest.checkpoint:
        return _score(now, claim, Parent(candidate=arm.candidate, job=job.id, checkpoint=checkpoint))
    return None


def _score(now: Situation, claim: TrialsClaimed, model: Parent) -> float | WorkloadFailed | Wait | None:
    """J without the probes, which are too coarse to tell two short trainings apart."""
    assert isinstance(now.specs.pointer, Applied), "only a usable LivePointer scores"
    evaluator = now.specs.pointer.spec.evaluator
    job = arms.scoring(now.view.pointer, now.policy, claim, model, is_built_in=evaluator.is_built_in)
    outputs = now.outputs(Task(job, evaluator, claim.draft.candidate, claim.draft.cycle))
    if not isinstance(outputs, Success):
        return outputs
    result = now.view.result(outputs.manifest.result, ChallengeResult)
    value = objective(arms.contract(now.policy, is_built_in=evaluator.is_built_in).replace(probes=[]), result)
    return None if value is None else float(value)


def _still_apply(now: Situation, spec: CycleSpec, claim: TrialsClaimed, draft: Proposal) -> bool:
    """Another parent with the same settings is no reason to begin again."""
    same = ("candidate", "branch", "data", "hyperparameters", "budget", "declared")
    return (
        all(getattr(claim.draft, name) == getattr(draft, name) for name in same)
        and (claim.draft.parent is None) == (draft.parent is None)
        and claim.epoch == now.state.epoch
        and _has_budget(spec, claim)
    )


def _has_budget(spec: CycleSpec, claim: TrialsClaimed) -> bool:
    budget = lengths.of(spec)
    return budget is not None and budget.times(claim.memory.trial_length) == claim.budget


def _claim(view: LedgerView, entry: int) -> TrialsClaimed:
    if isinstance(event := view.ledger.event(entry).event, TrialsClaimed):
        return event
    raise CorruptError(f"{view.ledger.entries.where(entry)} should claim trials. Run `dogma verify`.")


def _sentence(trials: Sequence[Trial], winner: Trial | None) -> str:
    if not trials:
        return "No trial was both due and affordable, so nothing is mutated."
    names = ", ".join(dict.fromkeys(str(trial.mutation.parameter) for trial in trials))
    tried = f"In {counted(len(trials), 'short trial')} of {names}"
    if winner is None:
        return f"{tried}, no move clearly beat the control, so nothing is mutated."
    return f"{tried}, {winner.mutation.describe()} won: it was {winner.describe()} on validation."
