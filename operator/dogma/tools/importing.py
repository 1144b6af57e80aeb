"""Brings an existing model in, to be challenged and become the incumbent."""

from itertools import count
from pathlib import Path

from dogma.api.recipe import built_in_shape
from dogma.api.rounds import Mutation
from dogma.api.workload import Workload
from dogma.ledger.chain import Ledger
from dogma.ledger.events import Proposed
from dogma.ledger.view import LedgerView
from dogma.loop import parents
from dogma.loop.reconcile import Clock, utc_now
from dogma.rules.lineage import ANY_SHAPE, Ancestry, Declared, Proposal
from dogma_protocol import blobs, jobs, trees
from dogma_protocol.errors import BadInputError
from dogma_protocol.jobs import Manifest
from dogma_protocol.records import Json, short


def import_model(
    ledger: Ledger, folder: Path, name: str | None, architecture: Json | None, clock: Clock = utc_now
) -> Proposal:
    """`architecture` is given for a built-in model.

    Importing the same files again changes nothing, unless they failed or were rejected: then they get
    another try, since it may have been the evaluator that was at fault.
    """
    store, checkpoint = ledger.store, trees.digest_of_folder(folder)
    shape = built_in_shape(architecture) if architecture else ANY_SHAPE
    default_name = f"import-{short(checkpoint)[:8]}"
    spare_names = (f"{default_name}-{attempt}" for attempt in count(2))
    proposal = Proposal(
        candidate=name or default_name,
        round=1,
        branch=parents.branch_of(shape),
        shape=shape,
        corpus="",
        architecture=architecture or {},
        hyperparameters={},
        budget={},
        seed=0,
        trainer=Workload(),
        inherited=Ancestry(unaudited=True),
        mutation=Mutation(kind="import"),
        declared=Declared(hyperparameters={}, trainer=ANY_SHAPE),
        why="A user imported it, so its ancestry is unaudited.",
        imported=checkpoint,
    )
    while True:
        view = LedgerView(ledger)
        if known := view.candidate(proposal.candidate):
            lost = known.ending and known.ending.phase in ("Failed", "Rejected")
            if known.proposal.imported == checkpoint and not lost:
                return known.proposal
            if name:
                raise BadInputError(f"{ledger.name} has had a candidate {name}. Give another --name.")
            proposal = proposal.replace(candidate=next(spare_names))
            continue
        job = view.training_job(proposal)
        if trees.put(store, folder, home=jobs.home_of(job.id)) != checkpoint:
            raise BadInputError(
                f"{folder} changed while it was being imported. Try again once it is at rest."
            )
        blobs.put(store, job.to_bytes())
        jobs.commit(
            store,
            job.id,
            Manifest(attempt="import", result=blobs.put(store, b"{}"), checkpoint=checkpoint, seconds=0),
        )
        if ledger.append(view.head, Proposed(proposal=proposal), clock()):
            return proposal
