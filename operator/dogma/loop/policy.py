"""Keeps the ledger's policy the one that the LivePointer asks for."""

import math
from functools import cache, partial

from dogma.api.workload import Workload
from dogma.ledger.events import PolicySet
from dogma.ledger.snapshot import Looks
from dogma.ledger.view import LedgerView
from dogma.loop.specs import Unusable
from dogma.loop.step import DONE, Append, Done, Situation, Step, Wait, stall, stall_on
from dogma.rules import data
from dogma.rules.policy import Policy, resolve
from dogma.rules.versions import CURRENT
from dogma_protocol import corpora, sketches
from dogma_protocol.corpora import Registration


def adopt(now: Situation) -> Step:
    pointer, state, request = now.specs.pointer, now.state, now.specs.request
    if isinstance(pointer, Unusable):
        return stall_on(pointer)
    if isinstance(held_out := registered(now.view, pointer.spec.held_out), Wait):
        return held_out
    corpus = now.view.corpus(held_out.digest)
    contract = resolve(pointer.spec.contract, corpus)
    if pointer.spec.evaluator.is_built_in and (lack := data.held_out_fault(contract, corpus)):
        return stall("NoHeldOutData", f"{held_out.reference} {lack}")
    known = state.policy
    image_id = known.image_id if known and known.evaluator.image == pointer.program.image else None
    evaluator = pointer.program.concealed()
    policy = Policy(contract=contract, held_out=corpus.held_out, evaluator=evaluator, image_id=image_id)
    changed = known is None or policy.digest != known.digest
    wanted = (held_out.reference, pointer.spec.approval, CURRENT.version, _is_open(pointer.spec.evaluator))
    if not changed and wanted == (state.corpus, state.approval, state.rules, state.is_open):
        return DONE
    if step := require_kept(now.view, held_out):
        return step
    # An approval may name a revision. Whenever one could be on its way, a new policy is a new revision.
    is_asked = request is not None and (request.action, request.revision) == ("approve", state.revision)
    return Append(
        PolicySet(
            policy=policy,
            corpus=held_out.reference,
            approval=pointer.spec.approval,
            # Scores from before the evaluator was known to be open have nothing to vouch for their yardstick.
            rechallenge=changed or wanted[-1] > state.is_open,
            voids_approvals=changed and known is not None and (bool(state.held) or is_asked),
            rules=CURRENT.version,
            looks=_looks_at(now.view, corpus.held_out),
            is_open=wanted[-1],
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
            rules=state.rules,
            looks=state.looks[-1].count,
            is_open=state.is_open,
        )
    )


def _is_open(evaluator: Workload) -> bool:
    """Only the built-in evaluator is known to read nothing else. Any other may, if only over the network."""
    secrets = [variable.value_from.secret_key_ref for variable in evaluator.env if variable.value_from]
    return not evaluator.is_built_in or any(
        [*secrets, *(each.config_map is None for each in evaluator.volumes)]
    )


def _looks_at(view: LedgerView, held_out: str) -> int:
    """They follow the content: a split inherits the looks at an earlier one, in the share that it repeats it."""
    state, earlier = view.state, view.state.looks
    if state.policy and not earlier:  # Release 0.1.0 counted none. A round made two entries.
        earlier = [Looks(held_out=state.policy.held_out, count=(view.head.number - state.epoch) // 2)]
    sketch = cache(partial(sketches.of_test_split, view.store))
    shares = (
        (
            looks,
            1
            if looks.held_out == held_out
            else sketches.share_seen(sketch(held_out), sketch(looks.held_out)),
        )
        for looks in earlier
    )
    return max((math.ceil(looks.count * share) for looks, share in shares), default=0)


def registered(view: LedgerView, reference: str) -> Registration | Wait:
    message = f"The corpus {reference} is not in the store. {corpora.remedy(view.ledger.namespace)}"
    return view.registration(reference) or stall("UnknownCorpus", message)


def require_kept(view: LedgerView, corpus: Registration) -> Wait | Done:
    """A version is remembered once it has been found, so this is asked as it comes into use."""
    is_gone = not view.store.exists(corpus.key())
    return (
        stall("UnknownCorpus", f"The corpus {corpus.reference} was deleted. Name another.")
        if is_gone
        else DONE
    )
