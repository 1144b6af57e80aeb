"""The processes of one data-parallel job. Only tensors pass between them, never pickles."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, distributed

from dogma_model import hardware


@dataclass(frozen=True)
class Team:
    rank: int
    size: int
    device: torch.device

    @classmethod
    def alone(cls) -> Self:
        return cls(0, 1, hardware.device())

    @classmethod
    @contextmanager
    def joined(cls) -> Iterator[Self]:
        """Meets the other processes that torchrun started."""
        device = hardware.device(int(os.environ["LOCAL_RANK"]))
        if device.type == "cuda":
            torch.cuda.set_device(device)
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        yield cls(distributed.get_rank(), distributed.get_world_size(), device)
        # Not after an error: the others would notice, and fail, before its cause had been recorded.
        distributed.destroy_process_group()

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share_of(self, rows: int) -> slice:
        return slice(rows * self.rank // self.size, rows * (self.rank + 1) // self.size)

    def add_up(self, tensor: Tensor) -> None:
        if self.size > 1:
            distributed.all_reduce(tensor)

    def least(self, number: int) -> int:
        """Every process must ask at the same point, and all get the same answer."""
        if self.size == 1:
            return number
        distributed.all_reduce(numbers := torch.tensor(number, device=self.device), distributed.ReduceOp.MIN)
        return int(numbers)

    def anyone(self, says: bool) -> bool:
        return not self.least(int(not says))

    def copy_from_leader(self, tensors: Iterable[Tensor]) -> None:
        if self.size > 1:
            for tensor in tensors:
                travelling = tensor.to(self.device)
                distributed.broadcast(travelling, 0)
                tensor.copy_(travelling)
