"""Train: a claimed round's Job, for as long as its owner still asks for that work."""

from dogma.api.cycle import CycleSpec
from dogma.ledger.events import Closed, Training
from dogma.ledger.snapshot import RoundInFlight
from dogma.loop.parents import cycle_branch
from dogma.loop.runner import Success, Task, Waiting
from dogma.loop.specs import Applied
from dogma.loop.step import Append, Situation, Wait, WorkloadFailed
from dogma.rules.lineage import Proposal
from dogma_protocol.corpora import LATEST
from dogma_protocol.jobs import Manifest


def training(now: Situation, claimed: RoundInFlight) -> Training | Append | Wait:
    proposal = now.view.proposal(claimed.entry)
    owner = (
        now.specs.cycles.get(claimed.cycle) if claimed.cycle else now.specs.candidates.get(claimed.candidate)
    )
    # A writer whose view of the Cycle is older than the round's must leave the round as it is.
    owner = owner if isinstance(owner, Applied) and owner.version >= claimed.version else None
    # Placement and timeout change no result, so they follow the Cycle.
    trainer = (
        owner.spec.trainer if owner and owner.spec.trainer.runs_as(proposal.trainer) else proposal.trainer
    )
    task = Task(now.view.training_job(proposal), trainer, proposal.candidate, proposal.cycle)
    outputs = now.outputs(task)
    if isinstance(outputs, Success):
        lacking = WorkloadFailed(task, "InvalidOutput", "The trainer's manifest names no checkpoint.")
        return training_of(task.id, outputs.manifest) or lacking.close()
    if isinstance(outputs, WorkloadFailed):
        return outputs.close()
    # Training that is under way is left to finish. Any other would start from a snapshot of what was not meant.
    if owner and (outputs.stalled or isinstance(now.seen.get(task.id), Waiting)):
        changed = "trainer" if owner.program.identity() != proposal.declared.trainer else None
        if isinstance(owner.spec, CycleSpec):
            changed = changed or _change_to(now, owner.spec, proposal)
        if changed:
            sequel = "Another round replaces it" if claimed.cycle else "Apply it under a new name"
            message = f"Its {changed} changed before it was trained. {sequel}."
            closed = Closed(candidate=task.subject, phase="Failed", reason="Cancelled", message=message)
            return Append(closed.replace(is_replaced=claimed.cycle is not None))
    return outputs


def training_of(job: str, manifest: Manifest) -> Training | None:
    outputs = manifest.model_dump(include={"result", "checkpoint", "state", "seconds"})
    return Training(job=job, **outputs) if manifest.checkpoint else None


def _change_to(now: Situation, spec: CycleSpec, proposal: Proposal) -> str | None:
    def differs(section: str, then: dict[str, object]) -> bool:
        # Completed on both sides, so that a default which an upgrade adds is no change.
        return spec.completed(section, getattr(spec, section)) != spec.completed(section, then)

    corpus, change = now.view.registration(spec.data), proposal.mutation
    # On a schedule, newer data is routine and no correction: the next tick takes it.
    is_routine = spec.schedule is not None and spec.data == f"{proposal.corpus.partition(':')[0]}:{LATEST}"
    bounds = spec.bounds.get(change.parameter or "")
    changes = {
        "data": not is_routine and (corpus is None or corpus.digest != proposal.data),
        "architecture or `from`": cycle_branch(str(proposal.cycle), spec) != proposal.branch,
        "hyperparameters": differs("hyperparameters", proposal.declared.hyperparameters),
        "budget": differs("budget", proposal.budget),
        "`mutations`": change.value is not None and not (bounds and bounds.min <= change.value <= bounds.max),
    }
    return next((f"Cycle's {name}" for name, has_changed in changes.items() if has_changed), None)
