"""Which Job audits which corpus.

New held-out data must be compared with all that the pointer's models were trained on, which after a year of nights is
365 versions. One Job does that. What it covers is read from the entry that adopted the held-out data, so that every
step asks for the same Job for as long as that data judges.
"""

from collections.abc import Iterable, Iterator, Mapping
from threading import Lock

from cachetools import LRUCache, cached

from dogma.ledger import plans
from dogma.ledger.events import JobResult
from dogma.ledger.snapshot import State
from dogma.ledger.view import LedgerView
from dogma.rules.policy import Policy
from dogma_protocol import blobs, series
from dogma_protocol.jobs import Job


def planned(view: LedgerView, policy: Policy, corpora: Iterable[str]) -> dict[str, Job]:
    """By corpus. Data that came later has a Job of its own."""
    covered, joint = _joint(view, policy)
    jobs = {
        digest: joint if digest in covered else plans.audit(view.corpus(digest), policy) for digest in corpora
    }
    return {digest: job for digest, job in jobs.items() if job}


def due(
    view: LedgerView, policy: Policy, audits: Mapping[str, JobResult]
) -> Iterator[tuple[JobResult, Job | None]]:
    """Each recorded audit, with the inputs that it must have had. A joint one names what it covered in its result."""
    joint: set[JobResult] = set()
    for digest, audit in audits.items():
        if audit not in joint:
            inputs = blobs.load(view.store, audit.job, Job).inputs
            if versions := {name: tree for name, tree in inputs.items() if name.startswith(series.VERSIONS)}:
                joint.add(audit)
            yield audit, plans.audit_of(versions or {"data": view.corpus(digest).train}, policy)


@cached(LRUCache(1024), key=lambda view, policy: (view.ledger, view.state.epoch, policy.digest), lock=Lock())
def _joint(view: LedgerView, policy: Policy) -> tuple[frozenset[str], Job | None]:
    then = _at_adoption(view, policy)
    entries = {view.last_assessment(model).proposal for model in then.models}
    proposals = list(map(view.proposal, sorted(entries | {claimed.entry for claimed in then.in_flight})))
    digests = [digest for proposal in reversed(proposals) for digest in reversed(proposal.all_data)]
    # The corpus that brought the held-out data is the one to be trained on next, if its earlier versions were.
    names = {proposal.corpus.partition(":")[0] for proposal in proposals}
    if (own := view.registration(then.corpus)) and own.name in names:
        digests.insert(0, own.digest)
    inputs = series.as_inputs(view.corpus(digest).train for digest in digests)
    return (frozenset(digests), plans.audit_of(inputs, policy)) if len(inputs) > 1 else (frozenset(), None)


def _at_adoption(view: LedgerView, policy: Policy) -> State:
    """The state in which audits were first asked what this policy asks."""
    number, question = view.state.epoch, plans.audit_of({}, policy)
    while number > 1:
        before = view.ledger.read(number - 1)[0].state
        if before.policy is None or plans.audit_of({}, before.policy) != question:
            break
        number = before.epoch
    return view.ledger.read(number)[0].state if number else view.state
