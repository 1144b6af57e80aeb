"""The gradient of a batch that is too large for one pass. It is the same gradient, in bounded memory.

Sequences are taken a few at a time, and their gradients added. One that is too long by itself is read once for
the state before each stretch. Each stretch is then computed again, last first, and hands its state's gradient back.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from dogma_model.base import State

Stretch = Callable[[Tensor, State], tuple[Tensor, State]]  # Gives its losses, and the state after it.

# The weights, their average, their gradient, its momentum, and rounded copies.
STATE_BYTES_PER_PARAMETER = 20
MOST_POSITIONS = 1 << 18  # In one pass. More would take memory, and save no time.
_PROBED_LENGTH = 16


def activation_budget(device: torch.device, parameters: int) -> int | None:
    """Half of what the state leaves on a GPU. The rest is for the backward pass and the optimizer."""
    if device.type != "cuda":
        return None
    total: int = torch.cuda.get_device_properties(device).total_memory
    return max(total - STATE_BYTES_PER_PARAMETER * parameters, total // 8) // 2


def bytes_per_position(forward: Callable[[int], object]) -> int:
    """What `forward(length)` keeps for its backward pass. It runs two lengths, so that the weights cancel."""

    def saved(length: int) -> int:
        storages: dict[int, torch.UntypedStorage] = {}

        def note(tensor: Tensor) -> None:
            storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

        with torch.autograd.graph.saved_tensors_hooks(note, lambda _: torch.empty(0)):
            forward(length)
        return sum(storage.nbytes() for storage in storages.values())

    return (saved(2 * _PROBED_LENGTH) - saved(_PROBED_LENGTH)) // _PROBED_LENGTH


def even_parts(size: int, most: int) -> list[slice]:
    """The fewest that are no longer than `most`, or than 1."""
    count = -(-size // max(most, 1))
    return [slice(size * n // count, size * (n + 1) // count) for n in range(count)]


def kept(state: State) -> State:
    """A copy, since a state may be a view of a whole stretch's activations."""
    return [part.clone() for part in state]


def backward_by_stretches(run: Stretch, batch_bt: Tensor, first: State, most: int) -> Tensor:
    """Adds the gradient of all losses to the parameters' `grad`, and returns those losses."""
    stretches = [batch_bt[:, part.start : part.stop + 1] for part in even_parts(batch_bt.shape[1] - 1, most)]
    states, losses, d_after = [first], list[Tensor](), list[Tensor | None]()
    with torch.no_grad():
        for stretch_bt in stretches[:-1]:
            states.append(kept(run(stretch_bt, states[-1])[1]))
    for stretch_bt in reversed(stretches):
        before = [part.requires_grad_() for part in states.pop()]
        losses_bt, after = run(stretch_bt, before)
        torch.autograd.backward([losses_bt.sum(), *after[: len(d_after)]], [None, *d_after])
        d_after = [part.grad for part in before]
        losses.insert(0, losses_bt.detach())
        del after
    return torch.cat(losses, 1)
