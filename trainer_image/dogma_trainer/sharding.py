"""Training a model whose state is too large for one GPU: each process holds some rows of every parameter.

torch's FSDP2 gathers one layer at a time. The leader's host keeps the whole state, for all that is read or
written, so checkpoints and snapshots are the same files however many processes made them.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard, register_fsdp_forward_method
from torch.distributed.tensor import DTensor, Shard

from dogma_model import families, flat, hardware
from dogma_model.backend import Backend, Bytes, Floats, Network
from dogma_model.fastest import fastest_network
from dogma_model.passes import activation_budget
from dogma_protocol.builtin import Architecture
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import TrainRequest
from dogma_trainer.optimizer import Optimizer, Vectors
from dogma_trainer.run import Run
from dogma_trainer.team import Team


class ShardedBackend(Backend):
    def __init__(self, architecture: Architecture, team: Team) -> None:
        torch.set_num_threads(hardware.thread_count())
        model, self._team = families.unallocated(architecture), team
        self._network = network = fastest_network(model, team.device)
        self._mesh = init_device_mesh(team.device.type, (team.size,))
        for layer in model.get_submodule("layers").children():
            fully_shard(layer, mesh=self._mesh)
            for method in ("resume", "through"):
                register_fsdp_forward_method(layer, method)
        fully_shard(network, mesh=self._mesh, reshard_after_forward=True)
        network.to_empty(device=team.device)
        super().__init__(model)
        self.share = families.unallocated(architecture)
        for name, whole in model.named_parameters():
            owner, _, attribute = name.rpartition(".")
            setattr(self.share.get_submodule(owner), attribute, nn.Parameter(_local(whole).clone()))
        self.activation_bytes = activation_budget(team.device, self.share.parameter_count())
        self._agreed = 0

    def own_rows(self, whole: Tensor) -> Tensor:
        rows = -(-len(whole) // self._team.size)
        return whole[rows * self._team.rank :][:rows]

    def gathered(self, rows: Tensor, total: int) -> Tensor:
        like = torch.empty(total, *rows.shape[1:], device="meta")
        whole = DTensor.from_local(rows, self._mesh, [Shard(0)], shape=like.shape, stride=like.stride())
        return whole.full_tensor()

    def whole_norm(self, norm: Tensor) -> Tensor:
        self._team.add_up(squares := norm.square())
        return squares.sqrt()

    def transform(self, function: Callable[[Any], Any], matrices: Sequence[Tensor]) -> list[Tensor]:
        """One at a time, since each is needed whole."""
        self._team.add_up(totals := torch.tensor(list(map(len, matrices)), device=self._team.device))
        wholes = map(self.gathered, matrices, totals.tolist())
        return [self.own_rows(function(whole.to(self.precision))).clone() for whole in wholes]

    def network(self, precision: torch.dtype) -> Network:
        return self._network

    def _positions_in_a_pass(self, wanted: int) -> int:
        """The same in every process, or one would wait for a layer that the others never gather."""
        self._agreed = self._agreed or self._team.least(super()._positions_in_a_pass(wanted))
        return self._agreed

    def _differentiate(self, batch_bt: Tensor, keep_lbc: Tensor, gradient: Tensor) -> Tensor:
        """`gradient` is for this process's rows, and over the sequences of all processes."""
        for whole, rows in zip(self.model.parameters(), self.share.parameters(), strict=True):
            _local(whole).copy_(rows.detach())
        losses_b = self._backward(batch_bt, keep_lbc)
        torch.cat([_local(whole.grad).flatten() for whole in self.model.parameters()], out=gradient)
        self.model.zero_grad()
        gradient *= self._team.size  # FSDP takes the mean.
        return losses_b


class ShardedRun(Run):
    """What it inherits from `Run` is the whole state, on the leader's host. Other processes know only its shapes."""

    def __init__(self, request: TrainRequest, data: Path, team: Team) -> None:
        super().__init__(request, data, team, home=torch.device("cpu" if team.leads else "meta"))
        if self.budget.batch_size % team.size:
            raise BadInputError(
                f"budget.batchSize is {self.budget.batch_size}, but this model is sharded over {team.size} "
                f"processes, which need equal shares of a batch. Make it a multiple of {team.size}."
            )
        self._sharded = backend = ShardedBackend(self.model.architecture, team)
        weights = flat.flatten(backend.share)
        self._own = Vectors(weights, torch.zeros_like(weights), torch.zeros_like(weights))
        self._own_optimizer = Optimizer(backend, self._own, self.optimizer.learning_rate, self._pace)

    def spread(self) -> None:
        shared = [tensor for name, tensor in self.state().items() if name.startswith(("mixture.", "curve"))]
        if self._team.leads:
            self._own_optimizer.state()["updates"].copy_(self.state()["updates"])
        self._team.copy_from_leader([*shared, self._own_optimizer.state()["updates"]])
        for whole, rows in self._counterparts():
            travelling = whole.to(rows.device) if self._team.leads else rows.new_empty(whole.shape)
            self._team.copy_from_leader([travelling])
            rows.copy_(self._sharded.own_rows(travelling))

    def collect(self) -> None:
        self.state()["updates"].copy_(self._own_optimizer.state()["updates"])
        for whole, rows in self._counterparts():
            whole.copy_(self._sharded.gathered(rows, len(whole)))

    def _counterparts(self) -> Iterator[tuple[Tensor, Tensor]]:
        wholes = self.state()
        for name, own in ({"average": self._own.average} | self._own_optimizer.state()).items():
            if name.startswith("squares."):
                yield wholes[name], own
            elif name != "updates":
                parts = flat.split(wholes[name], self.model), flat.split(own, self._sharded.share)
                yield from zip(parts[0].values(), parts[1].values(), strict=True)

    def _learn(self, batch_bt: Bytes, keep_lbc: Floats) -> Tensor:
        losses_b = self._sharded.differentiate(batch_bt, keep_lbc, self._own.gradient)
        self._own.gradient.div_(self.step_bytes)
        self._own_optimizer.step()
        return losses_b

    def _weights_norm(self) -> Tensor:
        return self._sharded.whole_norm(torch.linalg.vector_norm(self._own.weights))


def _local(sharded: Any) -> Tensor:
    rows: Tensor = sharded.detach().to_local()
    return rows
