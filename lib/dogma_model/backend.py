"""How a model is run over batches. Any family runs through torch; a faster way overrides this one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from dogma_model.base import SequenceModel, State
from dogma_model.hardware import thread_count, trains_in_bf16

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]

# Positions times width, in one call of `resume`: what stays in a core's cache, and what fills a GPU.
_VALUES_PER_THREAD, _VALUES_PER_GPU = 1 << 18, 1 << 24


class Backend:
    """A batch holds one byte more than it has positions: each byte is predicted from those before it."""

    def __init__(self, model: SequenceModel) -> None:
        self.model = model
        has_bf16 = model.device.type == "cuda" and trains_in_bf16(model.device)
        self.precision = torch.bfloat16 if has_bf16 else torch.float32  # Of matrix products in training.
        values = _VALUES_PER_GPU if model.device.type == "cuda" else _VALUES_PER_THREAD * thread_count()
        self.positions = max(values // model.architecture.width, 1024)  # That suit one call of `resume`.

    def losses(self, batch_bt: Bytes) -> Floats:
        """The loss at each position, in nats. Always float32, since J moves in the third decimal."""
        with torch.no_grad():
            return self._losses(self._upload(batch_bt), None, torch.float32).cpu().numpy()

    @torch.no_grad()
    def resume(self, batch_bt: Bytes, state: State) -> tuple[Floats, State]:
        """`losses` for the next stretch of each sequence, and the state before the batch's last byte."""
        tokens_bt = self._upload(batch_bt).long()
        hidden_btc, state = self.model.resume(tokens_bt[:, :-1], state)
        return _cross_entropy(self.model.logits(hidden_btc), tokens_bt[:, 1:]).cpu().numpy(), state

    @torch.no_grad()
    def hidden(self, tokens_bt: Bytes, state: State) -> tuple[Floats, State]:
        """The last layer's output at each byte of the next stretch, and the state after it."""
        hidden_btc, state = self.model.resume(self._upload(tokens_bt).long(), state)
        return hidden_btc.cpu().numpy(), state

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

    def _differentiate(self, batch_bt: Tensor, keep_lbc: Tensor, gradient: Tensor) -> Tensor:
        losses_bt = self._losses(batch_bt, keep_lbc, self.precision)
        parts = torch.autograd.grad(losses_bt.sum(), list(self.model.parameters()))
        torch.cat([part.flatten() for part in parts], out=gradient)
        return losses_bt.detach().mean(1)

    def _losses(self, batch_bt: Tensor, keep_lbc: Tensor | None, precision: torch.dtype) -> Tensor:
        tokens_bt = batch_bt.long()
        return _cross_entropy(self._logits(tokens_bt[:, :-1], keep_lbc, precision), tokens_bt[:, 1:])

    def _logits(self, tokens_bt: Tensor, keep_lbc: Tensor | None, precision: torch.dtype) -> Tensor:
        if precision == torch.float32:
            return self.model.forward(tokens_bt, keep_lbc)
        with torch.autocast(tokens_bt.device.type, precision, cache_enabled=False):  # As CUDA graphs need.
            return self.model.forward(tokens_bt, keep_lbc)

    def _upload(self, array: Bytes | Floats) -> Tensor:
        """A copy from pinned memory is queued, so the host does not wait for it."""
        tensor, device = torch.from_numpy(array), self.model.device
        if device.type == "cuda":
            tensor = tensor.contiguous().pin_memory()
        return tensor.to(device, non_blocking=True)


def _cross_entropy(logits_btv: Tensor, targets_bt: Tensor) -> Tensor:
    losses = cross_entropy(logits_btv.flatten(0, 1).float(), targets_bt.flatten(), reduction="none")
    return losses.view(targets_bt.shape)
