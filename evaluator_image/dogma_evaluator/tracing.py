"""Watches the operations that a model really runs, and which of them depend on its input."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

# Names vary with the release, the device, the shapes and grad mode.
_FUSED_ATTENTION = re.compile("attention|attn|transformer|scaled_dot_product")
# The last two tensors that these take are the factors.
_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "addbmm", "mv", "addmv", "dot", "vdot"}


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, dict):
        yield from tensors_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


class OperationTrace(TorchDispatchMode):
    """Dependence is tracked by storage, so it follows views and writes into a preallocated buffer."""

    def __init__(self, inputs: Any) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.signs_of_attention: set[str] = set()
        self.work = 0  # How many values were computed from the input.
        self._dependent: dict[int, Any] = {}
        self._mark(inputs)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Nothing is compiled here, and the default spends a second importing the compiler.

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__
        if _FUSED_ATTENTION.search(name):
            self.signs_of_attention.add(f"It runs the fused attention operation {name}.")
        if any(map(self._depends, tensors_in([args, kwargs]))):
            if "softmax" in name:
                self.signs_of_attention.add(f"It weights its own activations by a softmax ({name}).")
            if name.rstrip("_") in _PRODUCTS and all(map(self._depends, list(tensors_in(args))[-2:])):
                self.signs_of_attention.add(
                    f"It multiplies two matrices that both depend on the input ({name})."
                )
            self._mark(result)
            if not func.is_view:
                self.work += sum(tensor.numel() for tensor in tensors_in(result))
        return result

    def _mark(self, value: Any) -> None:
        for tensor in tensors_in(value):
            storage = tensor.untyped_storage()
            self._dependent[id(storage)] = storage  # Kept alive, so that its identity is not reused.

    def _depends(self, tensor: Tensor) -> bool:
        return id(tensor.untyped_storage()) in self._dependent


def trace(function: Callable[..., Any], *inputs: Any) -> OperationTrace:
    record = OperationTrace(inputs)
    with record:
        function(*inputs)
    return record
