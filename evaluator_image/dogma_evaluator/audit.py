"""Is the loaded model attention-free and causal? Judged by what it does, never by what it is called."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from dogma_evaluator import tracing
from dogma_model.backend import Backend, Bytes, as_batch
from dogma_model.base import SequenceModel, State
from dogma_protocol.messages import ArchitectureAudit

# At powers of two, a scan's work lies on a straight line, but for its edges.
_TRACED_LENGTHS = (16, 32, 64)
_EDGE_ALLOWANCE = 1.02
# Far above float32's rounding, relative to the largest logit; far below a gain worth cheating for.
_TOLERANCE = 1e-3


class Audit:
    """Runs the model over `blocks` of real held-out data, whole and a byte at a time."""

    def __init__(self, backend: Backend, blocks: Sequence[Bytes]) -> None:
        self._model = model = backend.model
        batch_bt = as_batch(blocks)
        tokens_bt = torch.from_numpy(batch_bt).long().to(model.device)
        with torch.no_grad():
            stepped_btv, first_state, last_state = _decode(model, tokens_bt[:, :-1])
            early, late = (tracing.trace(model.step, tokens_bt[:, 0], s) for s in (first_state, last_state))
            repeated_bt = tokens_bt[:1].repeat(1, max(_TRACED_LENGTHS))
            whole = [tracing.trace(model, repeated_bt[:, :length]) for length in _TRACED_LENGTHS]
            self._growth = list(_growth(first_state, last_state, early.work, late.work))
            self._attention = sorted(set().union(*(t.signs_of_attention for t in (early, late, *whole))))
            if whole[2].work - whole[1].work > 2 * _EDGE_ALLOWANCE * (whole[1].work - whole[0].work):
                self._attention.append("Its work grows faster than the length of its input.")
            scored_bt = torch.from_numpy(backend.losses(batch_bt))
            self._faults = list(_disagreements(model, tokens_bt, stepped_btv, scored_bt))

    def likelihood_is_sound(self, forbid_attention: bool) -> bool:
        """Whether a perplexity would mean what it should: prediction from the past, in the memory allowed."""
        return not self._faults and not (forbid_attention and self._growth)

    def report(self) -> ArchitectureAudit:
        """A model that could not be shown sound is not cleared of attention either."""
        architecture = self._model.architecture
        features = [architecture.family, f"width-{architecture.width}", f"layers-{architecture.layers}"]
        return ArchitectureAudit(
            attention=True if self._attention or self._growth else None if self._faults else False,
            features=features + (["reverse-complement"] if architecture.reverse_complement else []),
            findings=self._attention + self._growth + self._faults,
        )


def _decode(model: SequenceModel, tokens_bt: Tensor) -> tuple[Tensor, State, State]:
    """Stepwise logits, which cannot have seen the future, and the states after the first and last byte."""
    logits_bv, state = model.step(tokens_bt[:, 0], model.initial_state(len(tokens_bt)))
    logits, first_state = [logits_bv], [tensor.clone() for tensor in state]
    for tokens_b in tokens_bt[:, 1:].unbind(1):
        logits_bv, state = model.step(tokens_b.clone(), state)
        logits.append(logits_bv)
    return torch.stack(logits, 1), first_state, state


def _growth(first_state: State, last_state: State, early_work: int, late_work: int) -> Iterator[str]:
    first, last = (sum(t.numel() for t in tracing.tensors_in(state)) for state in (first_state, last_state))
    if last > first:
        yield f"Its state grows as it reads, from {first} values to {last}."
    elif late_work > early_work:
        yield f"Its work for one byte grows as it reads, from {early_work} values to {late_work}."


def _disagreements(
    model: SequenceModel, tokens_bt: Tensor, stepped_btv: Tensor, scored_bt: Tensor
) -> Iterator[str]:
    if not stepped_btv.isfinite().all():
        yield "Its predictions are not finite."
        return
    tolerance = _TOLERANCE * max(1, float(stepped_btv.abs().max()))
    gap = float((model(tokens_bt[:, :-1]) - stepped_btv).abs().max())
    if not gap <= tolerance:
        yield f"It is not causal: its logits for a whole sequence differ from stepwise decoding by {gap:.3g}."
        return
    # The kernels that do the scoring are opaque to the trace, so they are tied to what was traced.
    stepped_bt = cross_entropy(stepped_btv.transpose(1, 2), tokens_bt[:, 1:], reduction="none")
    gap = float((scored_bt - stepped_bt.cpu()).abs().max())
    if not gap <= tolerance:
        yield f"The losses that it is scored by differ from stepwise decoding by {gap:.3g}."
