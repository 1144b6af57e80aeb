"""Train: a claimed round's Job, for as long as its owner still asks for that work."""

from typing import Any

from dogma.api.cycle import CycleSpec
from dogma.api.workload import Workload
from dogma.ledger.events import Closed, Training
from dogma.ledger.snapshot import RoundInFlight
from dogma.loop.parents import cycle_branch
from dogma.loop.runner import Success, Task, Waiting
from dogma.loop.specs import Applied, Unusable
from dogma.loop.step import Append, Situation, Wait, WorkloadFailed
from dogma.rules.lineage import Proposal
from dogma_protocol.corpora import LATEST
from dogma_protocol.jobs import Manifest


def training(now: Situation, claimed: RoundInFlight) -> Training | Append | Wait:
    proposal = now.view.proposal(claimed.entry)
    owner = (
        now.specs.cycles.get(claimed.cycle) if claimed.cycle else now.specs.candidates.get(claimed.candidate)
    )
    owner = current_owner(owner, claimed.version)
    trainer = trainer_of(owner, proposal)
    task = Task(now.view.training_job(proposal), trainer, proposal.candidate, proposal.cycle)
    outputs = now.outputs(task)
    if isinstance(outputs, Success):
        lacking = WorkloadFailed(task, "InvalidOutput", "The trainer's manifest names no checkpoint.")
        return training_of(task.id, outputs.manifest) or lacking.close()
    if isinstance(outputs, WorkloadFailed):
        return outputs.close()
    # Training that is under way is left to finish. Any other would start from a snapshot of what was not meant.
    is_idle = outputs.stalled or isinstance(now.seen.get(task.id), Waiting)
    if owner and is_idle and (changed := change_to(now, owner, proposal)):
        sequel = "Another round replaces it" if claimed.cycle else "Apply it under a new name"
        message = f"Its {changed} changed before it was trained. {sequel}."
        closed = Closed(candidate=task.subject, phase="Failed", reason="Cancelled", message=message)
        return Append(closed.replace(is_replaced=claimed.cycle is not None))
    if trainer.is_concealed and isinstance(now.seen.get(task.id), Waiting):
        message = (
            "The ledger keeps no values of `env`, so it can start only from a usable spec with the same ones."
        )
        return Wait("TrainerUnknown", message, outputs.jobs, stalled=True)
    return outputs


def current_owner(owner: Applied[Any] | Unusable | None, version: str) -> Applied[Any] | None:
    """A writer whose view of the Cycle is older than a claim's must leave the work as it is."""
    # A laptop's specs have no version, and are always the newest.
    return owner if isinstance(owner, Applied) and (not owner.version or owner.version >= version) else None


def trainer_of(owner: Applied[Any] | None, proposal: Proposal) -> Workload:
    """Placement and timeout change no result, so they follow the Cycle."""
    return owner.spec.trainer if owner and owner.spec.trainer.runs_as(proposal.trainer) else proposal.trainer


def training_of(job: str, manifest: Manifest) -> Training | None:
    outputs = manifest.model_dump(include={"result", "checkpoint", "state", "seconds"})
    return Training(job=job, **outputs) if manifest.checkpoint else None


def change_to(now: Situation, owner: Applied[Any], proposal: Proposal) -> str | None:
    """What the owner no longer asks for."""
    if owner.program.identity() != proposal.declared.trainer:
        return "trainer"
    if not isinstance(spec := owner.spec, CycleSpec):
        return None

    def differs(section: str, then: dict[str, object]) -> bool:
        # Completed on both sides, so that a default which an upgrade adds is no change.
        return spec.completed(section, getattr(spec, section)) != spec.completed(section, then)

    corpus, change = now.view.registration(spec.data), proposal.mutation
    # On a schedule or a trigger, newer data is routine and no correction: the next tick takes it.
    is_routine = spec.recurs and spec.data == f"{proposal.corpus.partition(':')[0]}:{LATEST}"
    bounds = spec.bounds.get(change.parameter or "")
    changes = {
        "data": not is_routine and (corpus is None or corpus.digest != proposal.data),
        "architecture or `from`": cycle_branch(str(proposal.cycle), spec) != proposal.branch,
        "hyperparameters": differs("hyperparameters", proposal.declared.hyperparameters),
        "budget": differs("budget", proposal.budget),
        "`mutations`": change.value is not None and not (bounds and bounds.min <= change.value <= bounds.max),
    }
    return next((f"Cycle's {name}" for name, has_changed in changes.items() if has_changed), None)
