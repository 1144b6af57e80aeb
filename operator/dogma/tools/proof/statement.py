"""What is said about a model that went live, as an in-toto statement. The same entries give the same bytes."""

from collections.abc import Iterator
from itertools import islice

from dogma.ledger.chain import Head, Ledger
from dogma.ledger.events import Judged, RolledBack
from dogma.ledger.snapshot import Entry
from dogma.ledger.view import LedgerView
from dogma.rules.lineage import Proposal
from dogma_protocol import artifacts, trees
from dogma_protocol.errors import BadInputError, CorruptError, DogmaError
from dogma_protocol.messages import TrainResult
from dogma_protocol.records import Json, digest_of, hex_of, plain_numbers
from dogma_protocol.wording import clipped

# It travels in every delivery, so a long lineage is cut short. The entries that it names hold the rest.
MAX_ANCESTORS, MAX_CORPORA, MAX_SOURCES, MAX_LICENCES, MAX_READINGS, MAX_TEXT = 16, 8, 32, 256, 32, 512


def statement(ledger: Ledger, entry: int, candidate: str | None = None) -> Json:
    """About `candidate`, by default the model that is live as of `entry`, with that entry as the ledger's head."""
    head, digest = ledger.read(entry)
    view, live = LedgerView(ledger, Head(entry, digest, head.state)), head.state.live
    if live is None:
        raise DogmaError(f"{ledger.name} has no live model yet. `dogma candidates {ledger.name}` shows why.")
    is_live = candidate in (None, live.model.candidate)
    promotion = ledger.read(live.since if is_live else _promoted_in(view, str(candidate)))[0]
    verdict, policy = promotion.event, promotion.state.policy
    if not isinstance(verdict, Judged) or policy is None:
        raise CorruptError(
            f"{ledger.entries.where(promotion.number)} should be a verdict. Run `dogma verify`."
        )
    assessment, proposal = verdict.assessment, view.proposal(verdict.assessment.proposal)
    checkpoint = assessment.evidence.training.checkpoint
    move = next(moves(ledger, head.state.last_move)) if is_live else promotion
    ancestors = list(islice(_ancestors(view, proposal), MAX_ANCESTORS + 1))
    predicate = {
        "pointer": view.pointer,
        "candidate": verdict.candidate,
        "checkpoint": checkpoint,
        "standing": "live" if is_live else "withdrawn" if checkpoint in head.state.withdrawn else "replaced",
        "ledger": _place(head) | {"digest": digest, "revision": head.state.revision},
        "move": _move(ledger, move),
        "verdict": _place(promotion) | {"reason": verdict.reason, "against": assessment.against},
        "approver": (verdict.asked.to_json() if verdict.asked else {}) if verdict.approved else None,
        "gates": [gate.to_json() | {"message": _clipped(gate.message)} for gate in assessment.gates],
        "objective": assessment.objective,
        "interval": assessment.interval and assessment.interval.to_json(),
        "metrics": assessment.metrics,
        "policy": {
            "digest": policy.digest,
            "rules": assessment.rules,
            "contract": policy.contract.to_json(),
            "heldOut": {"corpus": promotion.state.corpus, "digest": policy.held_out},
            "evaluator": {
                "image": policy.image_id or policy.evaluator.image,
                "files": policy.evaluator.files,
            },
        },
        "architecture": proposal.architecture,
        "hyperparameters": proposal.hyperparameters,
        "training": {
            "image": proposal.trainer.image,
            "codeRevision": view.result(assessment.evidence.training.result, TrainResult).code_revision,
            "budget": proposal.budget,
            "seed": proposal.seed,
            "mutation": _clipped(proposal.mutation.describe()),
            "job": assessment.evidence.training.job,
        },
        "data": _data(view, proposal),
        "ancestry": {
            "ancestors": ancestors[:MAX_ANCESTORS],
            "hasMore": len(ancestors) > MAX_ANCESTORS,
            "beganWithImport": proposal.inherited.unaudited or proposal.imported is not None,
        },
    }
    # A registry knows the same files by their manifest, and cosign looks for that among the subjects.
    subjects = {
        "checkpoint": checkpoint,
        "oci": digest_of(artifacts.manifest(trees.load(view.store, checkpoint))),
    }
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": name, "digest": {"sha256": hex_of(each)}} for name, each in subjects.items()],
        "predicateType": artifacts.PREDICATE_TYPE,
        "predicate": plain_numbers(predicate),
    }


def moves(ledger: Ledger, last_move: int, after: int = 0) -> Iterator[Entry]:
    """The promotions and rollbacks, newest first."""
    while last_move > after:
        if isinstance((entry := ledger.read(last_move)[0]).event, Judged | RolledBack):
            yield entry
        last_move = ledger.read(last_move - 1)[0].state.last_move


def _promoted_in(view: LedgerView, candidate: str) -> int:
    if (past := view.candidate(candidate)) and past.was_promoted:
        return past.verdict_entry
    raise BadInputError(
        f"{candidate} has never been live at {view.pointer}, so there is nothing to attest. "
        f"`dogma history {view.ledger.name}` lists the models that have."
    )


def _place(entry: Entry) -> Json:
    return {"entry": entry.number, "time": f"{entry.time:%FT%TZ}"}


def _move(ledger: Ledger, entry: Entry) -> Json:
    event, told = entry.event, _place(entry) | {"revision": entry.state.revision}
    if not isinstance(event, RolledBack):
        return told | {"action": "promote"}
    withdrawn = (ledger.read(entry.number - 1)[0].state.live_model, *event.between)
    return told | {
        "action": "rollback",
        "asked": event.asked and event.asked.to_json(),
        "readings": [reading.to_json() for reading in event.readings[-MAX_READINGS:]],
        "withdrew": [model.checkpoint for model in withdrawn if model],
    }


def _ancestors(view: LedgerView, proposal: Proposal) -> Iterator[Json]:
    while parent := proposal.parent:
        yield {"candidate": parent.candidate, "checkpoint": parent.checkpoint}
        if (past := view.candidate(parent.candidate)) is None:
            raise CorruptError(f"The ledger has no proposal of {parent.candidate}. Run `dogma verify`.")
        proposal = past.proposal


def _data(view: LedgerView, proposal: Proposal) -> Json:
    """The licences are those of every corpus, listed or not. The gates have read each already."""
    newest_first = dict.fromkeys(filter(None, [proposal.data, *reversed(proposal.all_data)]))
    sources = {digest: view.corpus(digest).sources_in("train") for digest in newest_first}
    licences = sorted({_clipped(s.licence) or "unstated" for each in sources.values() for s in each})
    return {
        "corpus": proposal.corpus if proposal.data else None,
        "corpora": [
            {
                "digest": digest,
                "sources": [
                    {"name": s.name, "provenance": s.provenance, "weight": s.weight}
                    | {"origin": _clipped(s.origin), "licence": _clipped(s.licence)}
                    for s in each[:MAX_SOURCES]
                ],
                "sourceCount": len(each),
            }
            for digest, each in islice(sources.items(), MAX_CORPORA)
        ],
        "corpusCount": len(sources),
        "licences": licences[:MAX_LICENCES],
        "licenceCount": len(licences),
    }


def _clipped(text: str | None) -> str | None:
    return text and clipped(text, MAX_TEXT)
