"""Keeps the ledger's policy the one that the LivePointer asks for."""

from dogma.ledger.events import PolicySet
from dogma.ledger.view import LedgerView
from dogma.loop.specs import Unusable
from dogma.loop.step import DONE, Append, Situation, Step, Wait, stall, stall_on
from dogma.rules import data
from dogma.rules.policy import Policy, resolve
from dogma_protocol.corpora import Registration


def adopt(now: Situation) -> Step:
    pointer, state, request = now.specs.pointer, now.state, now.specs.request
    if isinstance(pointer, Unusable):
        return stall_on(pointer)
    if isinstance(held_out := registered(now.view, pointer.spec.held_out), Wait):
        return held_out
    corpus, contract = now.view.corpus(held_out.digest), resolve(pointer.spec.contract)
    if pointer.spec.evaluator.is_built_in and (lack := data.held_out_fault(contract, corpus)):
        return stall("NoHeldOutData", f"{held_out.reference} {lack}")
    known = state.policy
    image_id = known.image_id if known and known.evaluator.image == pointer.program.image else None
    policy = Policy(contract=contract, held_out=corpus.held_out, evaluator=pointer.program, image_id=image_id)
    changed = known is None or policy.digest != known.digest
    if not changed and (held_out.reference, pointer.spec.approval) == (state.corpus, state.approval):
        return DONE
    # An approval may name a revision. Whenever one could be on its way, a new policy is a new revision.
    is_asked = request is not None and (request.action, request.revision) == ("approve", state.revision)
    return Append(
        PolicySet(
            policy=policy,
            corpus=held_out.reference,
            approval=pointer.spec.approval,
            rechallenge=changed,
            voids_approvals=changed and known is not None and (bool(state.held) or is_asked),
        )
    )


def check_image(now: Situation, image_id: str | None) -> Step:
    """The first run tells what a tag stands for. After that, another image is another policy."""
    known, state = now.policy, now.state
    if not known.evaluator.image or (image_id and image_id == known.image_id):
        return DONE
    policy = known.replace(image_id=image_id or known.image_id)
    return Append(
        PolicySet(
            policy=policy,
            corpus=state.corpus,
            approval=state.approval,
            rechallenge=not image_id or known.image_id is not None,
            voids_approvals=bool(state.held) and policy.digest != known.digest,
        )
    )


def registered(view: LedgerView, reference: str) -> Registration | Wait:
    message = f"The corpus {reference} is not in the store. Build it with `dogma data build CORPUS.yaml`."
    return view.registration(reference) or stall("UnknownCorpus", message)
