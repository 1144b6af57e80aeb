"""Any family in CUDA graphs, and on Triton kernels once they have passed their check."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from dogma_jit.cache import prepare_triton
from dogma_model.backend import Backend, Bytes, Floats, Network
from dogma_model.base import SequenceModel
from dogma_model.cuda.replay import Replay, warn
from dogma_model.families import FAMILIES
from dogma_model.passes import even_parts
from dogma_protocol.builtin import Architecture

# Loading and checking the kernels takes seconds. Below both sizes, plain torch in a graph is done sooner.
KERNELS_FROM_PARAMETERS, _KERNELS_FROM_STEP_VALUES = 1_000_000, 1 << 18
# How far float16 products may move a loss: half of what the audit allows. And their mean, in nats.
_HALF_ERROR_OF_LARGEST_LOGIT, _HALF_MEAN_ERROR = 5e-4, 1e-4


class CudaBackend(Backend):
    def __init__(self, model: SequenceModel) -> None:
        super().__init__(model)
        self._wants_kernels = model.parameter_count() >= KERNELS_FROM_PARAMETERS
        self._may_compile = model.architecture.family == "transformer"
        self._networks: dict[tuple[torch.dtype, bool], Network] = {}
        self._recorded: tuple[tuple[int, ...], int] | None = None
        # Undecided until the first batch.
        self.scores_in_half = None if self._wants_kernels and self.precision != torch.float32 else False

    def network(self, precision: torch.dtype) -> Network:
        if not self._wants_kernels:
            return super().network(precision)
        if (use := (precision, torch.is_grad_enabled())) not in self._networks:
            self._networks[use] = checked_network(self.model, self.model.device, *use)
        return self._networks[use]

    @torch.no_grad()
    def losses(self, batch_bt: Bytes) -> Floats:
        """With float16 products, if on the first batch they gave what float32 does."""
        if batch_bt.shape[1] - 1 > self.scored_positions and not self.model.state_grows:
            return self._losses_by_stretches(batch_bt)
        if self.scores_in_half is False:
            return super().losses(batch_bt)
        tokens_bt = self._upload(batch_bt)
        coarse_bt = self._losses(None, torch.float16, tokens_bt)[0].cpu().numpy()
        if self.scores_in_half is None:
            logits_btv, _ = self.network(torch.float32)(tokens_bt[:, :-1].long(), None, None)
            errors_bt = coarse_bt - super().losses(batch_bt)
            self.scores_in_half = bool(
                np.abs(errors_bt).max()
                <= _HALF_ERROR_OF_LARGEST_LOGIT * max(1, float(logits_btv.abs().max()))
                and abs(errors_bt.mean()) <= _HALF_MEAN_ERROR
            )
        # float16 overflows long before the model does.
        return coarse_bt if self.scores_in_half and np.isfinite(coarse_bt).all() else super().losses(batch_bt)

    def _losses_by_stretches(self, batch_bt: Bytes) -> Floats:
        state, parts = self.model.initial_state(len(batch_bt)), []
        for part in even_parts(batch_bt.shape[1] - 1, self.positions):
            losses_bt, state = self.resume(batch_bt[:, part.start : part.stop + 1], state)
            parts.append(losses_bt)
        return np.hstack(parts)

    def differentiate(self, batch_bt: Bytes, keep_lbc: Floats, gradient: Tensor) -> Tensor:
        """Returns before the GPU has begun, so the caller reads the next batch while this one trains."""
        given = self._upload(batch_bt), self._upload(keep_lbc)
        if self._recorded != (batch_bt.shape, gradient.data_ptr()):
            self._recorded = batch_bt.shape, gradient.data_ptr()
            self._wants_kernels |= batch_bt.size * self.model.architecture.width >= _KERNELS_FROM_STEP_VALUES
            # A graph reads and writes the same addresses every time.
            self._inputs = inputs = [torch.empty_like(tensor) for tensor in given]
            self._losses_b = losses_b = gradient.new_empty(len(batch_bt))

            def work() -> None:
                losses_b.copy_(self._differentiate(inputs[0], inputs[1], gradient))

            self._step = self.repeated(work)
        for place, tensor in zip(self._inputs, given, strict=True):
            place.copy_(tensor)
        self._step()
        return self._losses_b.clone()

    def repeated(self, work: Callable[[], None]) -> Callable[[], None]:
        return Replay(work)

    def _differentiate(self, batch_bt: Tensor, keep_lbc: Tensor, gradient: Tensor) -> Tensor:
        """Attention's rotary positions are many small operations, which torch's compiler makes one."""
        network = self.network(self.precision)
        if self._may_compile:
            self._may_compile = False
            if network.compile_mixers(True):
                try:  # The compiler fails only when it is called, forward or backward.
                    return super()._differentiate(batch_bt, keep_lbc, gradient)
                except Exception as error:
                    warn("Attention could not be compiled", error)
                    network.compile_mixers(False)
        return super()._differentiate(batch_bt, keep_lbc, gradient)


def checked_network(
    model: SequenceModel, device: torch.device, precision: torch.dtype, trains: bool
) -> Network:
    # A subclass may compute something that the kernels do not.
    if type(model) not in FAMILIES.values() or not _kernels_agree(
        model.architecture, device, precision, trains
    ):
        return Network(model)
    from dogma_model.cuda.network import FusedNetwork

    return FusedNetwork(model)


def _kernels_agree(
    architecture: Architecture, device: torch.device, precision: torch.dtype, trains: bool
) -> bool:
    try:
        prepare_triton()
        from dogma_model.cuda import check

        faults = list(check.faults(check.cases(device, precision, architecture), trains))
    except Exception as error:  # No Triton, no C compiler, or a GPU that Triton does not support.
        faults = [f"{type(error).__name__}: {error}"]
    if faults:
        warn("The Triton kernels failed their check", "; ".join(faults))
    return not faults
