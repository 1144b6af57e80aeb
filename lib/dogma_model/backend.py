"""How a model is run over batches. Any family runs through torch; a faster way overrides this one."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from dogma_model import families, flat, passes
from dogma_model.base import BOUNDARY, BYTE_VALUES, SequenceModel, State
from dogma_model.hardware import thread_count, trains_in_bf16

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]

# Positions times width, in one call of `resume`: what stays in a core's cache, and what fills a GPU.
_VALUES_PER_THREAD, _VALUES_PER_GPU = 1 << 18, 1 << 25
_SCORED_ON_A_CPU = 16_384
_MOST_BYTES_KEPT = 4096  # By any family, for a position, channel and layer.


class Network(nn.Module):
    """A way to compute a model, in the precision that autocast gives. This one is its definition."""

    def __init__(self, model: SequenceModel) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, tokens_bt: Tensor, keep_lbc: Tensor | None, state: State | None
    ) -> tuple[Tensor, State]:
        """The logits and, if it went on from a state, the state after them."""
        if state is None:
            return self.model(tokens_bt, keep_lbc), []
        hidden_btc, state = self.hidden(tokens_bt, keep_lbc, state)
        return self.model.logits(hidden_btc), state

    def hidden(self, tokens_bt: Tensor, keep_lbc: Tensor | None, state: State) -> tuple[Tensor, State]:
        return self.model.resume(tokens_bt, state, keep_lbc)

    def compile_mixers(self, wanted: bool) -> bool:
        """Whether training will now run them through `torch.compile`."""
        return False


class Backend:
    """A batch holds one byte more than it has positions: each byte is predicted from those before it."""

    def __init__(self, model: SequenceModel) -> None:
        self.model = model
        self.share = model  # The weights that this process updates.
        on_gpu = model.device.type == "cuda"
        self.precision = training_precision(model.device)
        width = max(model.architecture.width, BYTE_VALUES * on_gpu)  # The logits may be the widest.
        values = _VALUES_PER_GPU if on_gpu else _VALUES_PER_THREAD * thread_count()
        self.positions = max(values // width, 1024)  # That suit one call of `resume`.
        self.feature_positions = self.positions  # And one of `features`, which always runs through torch.
        self.scored_positions = 2 * self.positions if on_gpu else _SCORED_ON_A_CPU  # And of `losses`.
        # What one pass of training may keep for its backward pass, if there is a limit.
        self.activation_bytes = passes.activation_budget(model.device, model.parameter_count())
        self._plain = Network(model)

    @torch.no_grad()
    def losses(self, batch_bt: Bytes) -> Floats:
        """The loss at each position, in nats. Never through bf16, since J moves in the third decimal."""
        return self._losses(None, torch.float32, self._upload(batch_bt))[0].cpu().numpy()

    @torch.no_grad()
    def resume(self, batch_bt: Bytes, state: State) -> tuple[Floats, State]:
        """`losses` for the next stretch of each sequence, and the state before the batch's last byte."""
        losses_bt, state = self._losses(None, torch.float32, self._upload(batch_bt), state)
        return losses_bt.cpu().numpy(), passes.kept(state)

    @torch.no_grad()
    def features(self, batch_bt: Bytes, state: State) -> tuple[Floats, State]:
        """The model's features at each byte of the next stretch, and the state after it."""
        tokens_bt = self._upload(batch_bt).long()
        hidden_btc, after = self.network(torch.float32).hidden(tokens_bt, None, state)
        return self.model.features(tokens_bt, state, hidden_btc).cpu().numpy(), passes.kept(after)

    def network(self, precision: torch.dtype) -> Network:
        return self._plain

    def differentiate(self, batch_bt: Bytes, keep_lbc: Floats, gradient: Tensor) -> Tensor:
        """Fills `gradient`, flat, for the sum of all losses. Returns each sequence's mean loss."""
        return self._differentiate(self._upload(batch_bt), self._upload(keep_lbc), gradient)

    def repeated(self, work: Callable[[], None]) -> Callable[[], None]:
        """`work` may be recorded and replayed. All that varies must be in tensors that keep their place."""
        return work

    def share_out(self, work: Callable[[Sequence[str]], None], names: Sequence[str]) -> None:
        """Has `work` done for every one of `names`, in whatever groups suit the device."""
        if names:
            work(names)

    def transform(self, function: Callable[[Any], Any], matrices: Sequence[Tensor]) -> list[Tensor]:
        """Applies a function made of matrix products, which must suit NumPy arrays and stacks of tensors."""
        results = list(matrices)
        for shape in dict.fromkeys(matrix.shape for matrix in matrices):
            alike = [index for index, matrix in enumerate(matrices) if matrix.shape == shape]
            stack = torch.stack([matrices[index] for index in alike]).to(self.precision)
            for index, result in zip(alike, function(stack), strict=True):
                results[index] = result
        return results

    def whole_norm(self, norm: Tensor) -> Tensor:
        """From the norm of this process's share of a tensor."""
        return norm

    def _differentiate(self, batch_bt: Tensor, keep_lbc: Tensor, gradient: Tensor) -> Tensor:
        for name, part in flat.split(gradient.zero_(), self.model).items():
            self.model.get_parameter(name).grad = part
        try:
            return self._backward(batch_bt, keep_lbc)
        finally:
            self.model.zero_grad()  # Only lets go of the views.

    def _backward(self, batch_bt: Tensor, keep_lbc: Tensor) -> Tensor:
        """Adds to the parameters' `grad`, in as many passes as memory asks for."""
        sequences, length, means = len(batch_bt), batch_bt.shape[1] - 1, []
        most = self._positions_in_a_pass(sequences * length)
        for rows in passes.even_parts(sequences, most // length):
            run = partial(self._losses, keep_lbc[:, rows], self.precision)
            if length > most and not self.model.state_grows:
                first = [torch.zeros(part.shape, device=batch_bt.device) for part in self._empty_state]
                losses_bt = passes.backward_by_stretches(run, batch_bt[rows], first, most)
            else:
                losses_bt = run(batch_bt[rows])[0]
                torch.autograd.backward(losses_bt.sum())
            means.append(losses_bt.detach().mean(1))
        return torch.cat(means)

    def _positions_in_a_pass(self, wanted: int) -> int:
        shape, budget = self.model.architecture, self.activation_bytes
        if budget is None or wanted * shape.width * shape.layers * _MOST_BYTES_KEPT <= budget:
            return wanted
        return min(max(budget // self._bytes_per_position, 1), passes.MOST_POSITIONS)

    @cached_property
    def _empty_state(self) -> State:
        """For its shapes, which a sharded model cannot tell."""
        return families.unallocated(self.model.architecture).initial_state(1)

    @cached_property
    def _bytes_per_position(self) -> int:
        """Measured on one layer. The head is then counted for every layer, which errs toward safety."""
        shape, device = self.model.architecture, self.model.device
        layer = families.unallocated(shape.replace(layers=1)).to_empty(device=device)
        flat.flatten(layer).zero_()
        network = type(self.network(self.precision))(layer)

        def forward(length: int) -> Tensor:
            tokens_bt = torch.zeros(1, length, dtype=torch.int64, device=device)
            with _autocast(device, self.precision):
                logits_btv, _ = network(tokens_bt, torch.ones(1, 1, shape.width, device=device), None)
            return _cross_entropy(logits_btv, tokens_bt)

        return shape.layers * passes.bytes_per_position(forward)

    def _losses(
        self, keep_lbc: Tensor | None, precision: torch.dtype, batch_bt: Tensor, state: State | None = None
    ) -> tuple[Tensor, State]:
        tokens_bt, network = batch_bt.long(), self.network(precision)
        with _autocast(tokens_bt.device, precision):
            logits_btv, after = network(tokens_bt[:, :-1], keep_lbc, state)
        return _cross_entropy(logits_btv, tokens_bt[:, 1:]), after

    def _upload(self, array: Bytes | Floats) -> Tensor:
        """A copy from pinned memory is queued, so the host does not wait for it."""
        tensor, device = torch.from_numpy(array), self.model.device
        if device.type == "cuda":
            tensor = tensor.contiguous().pin_memory()
        return tensor.to(device, non_blocking=True)


def as_batch(sequences: Sequence[bytes | Bytes]) -> Bytes:
    """Opened, and padded, with boundaries."""
    batch_bt = np.full((len(sequences), max(map(len, sequences)) + 1), BOUNDARY, np.uint8)
    for row, tokens in enumerate(sequences):
        batch_bt[row, 1 : len(tokens) + 1] = np.frombuffer(tokens, np.uint8)
    return batch_bt


def training_precision(device: torch.device) -> torch.dtype:
    """Of torch's matrix products."""
    return torch.bfloat16 if device.type == "cuda" and trains_in_bf16(device) else torch.float32


def _autocast(device: torch.device, precision: torch.dtype) -> AbstractContextManager[Any]:
    if precision == torch.float32:
        return nullcontext()
    return torch.autocast(device.type, precision, cache_enabled=False)  # As CUDA graphs need.


def _cross_entropy(logits_btv: Tensor, targets_bt: Tensor) -> Tensor:
    losses = cross_entropy(logits_btv.flatten(0, 1).float(), targets_bt.flatten(), reduction="none")
    return losses.view(targets_bt.shape)
