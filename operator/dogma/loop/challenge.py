"""Challenge: the evaluator's Job and the audits of the data, under today's policy."""

from collections.abc import Iterable
from dataclasses import replace

from dogma.api.workload import Workload
from dogma.ledger import plans
from dogma.ledger.audits import planned
from dogma.ledger.events import Evidence, JobResult, Training
from dogma.loop import policy
from dogma.loop.runner import Success, Task
from dogma.loop.specs import Applied
from dogma.loop.step import Append, Situation, Wait, WorkloadFailed
from dogma.rules.lineage import Proposal
from dogma_protocol.builds import JointAuditResult
from dogma_protocol.corpora import is_erased

_AUDITOR = Workload()


def evidence(
    now: Situation, proposal: Proposal, training: Training, occasion: int | str = 0
) -> Evidence | WorkloadFailed | Append | Wait:
    """Another `occasion`, such as a later entry's number, has the same model challenged anew."""
    assert isinstance(now.specs.pointer, Applied), "only a usable LivePointer challenges"
    job = plans.challenge(now.view.pointer, proposal, training, now.policy, occasion or now.state.epoch)
    task = Task(job, now.specs.pointer.spec.evaluator, proposal.candidate, proposal.cycle)
    outputs, audited = now.outputs(task), audits(now, proposal.all_data, f"the data of {proposal.candidate}")
    if isinstance(audited, Wait):
        return audited if isinstance(outputs, Success) else replace(audited, jobs=(*audited.jobs, task))
    if not isinstance(outputs, Success):
        return outputs
    result = JobResult(job=task.id, result=outputs.manifest.result)
    return policy.check_image(now, outputs.image_id) or Evidence(
        training=training, challenge=result, audits=audited
    )


def audits(now: Situation, corpora: Iterable[str], subject: str) -> dict[str, JobResult] | Wait:
    """By corpus. One that was erased before it could be audited is left out, which fails the overlap gate."""
    results, waits = {}, {}
    for digest, job in planned(now.view, now.policy, corpora).items():
        corpus, outputs = now.view.corpus(digest), now.outputs(Task(job, _AUDITOR, subject))
        is_told = not isinstance(outputs, Success) or now.view.result(
            outputs.manifest.result, JointAuditResult
        ).of(corpus.train)
        if not is_told and (own := plans.audit(corpus, now.policy)):
            job, outputs = own, now.outputs(Task(own, _AUDITOR, subject))
        if isinstance(outputs, Success):
            results[digest] = JobResult(job=job.id, result=outputs.manifest.result)
        elif not ("data" in job.inputs and is_erased(now.view.store, corpus.train)):
            assert isinstance(outputs, Wait), "an audit is our own Job, and no candidate's fault"
            waits[job.id] = outputs
    tasks = tuple(task for wait in waits.values() for task in wait.jobs)
    return replace(next(iter(waits.values())), jobs=tasks) if waits else results
