"""One round's training in memory: the model, its optimizer and its data, and how they advance."""

import copy
import math
import os
from pathlib import Path

import torch
from pydantic import ValidationError
from torch import Tensor

from dogma_corpus.shards import open_shards
from dogma_model import checkpoint, families, flat, strands
from dogma_model.backend import Backend, Bytes, Floats
from dogma_model.fastest import fastest_backend
from dogma_model.passes import STATE_BYTES_PER_PARAMETER
from dogma_protocol.builtin import Architecture, Budget, Hyperparameters
from dogma_protocol.errors import BadInputError, DivergedError
from dogma_protocol.messages import CurvePoint, TrainRequest
from dogma_protocol.records import Record
from dogma_trainer import batches, state
from dogma_trainer.mixture import Indices, Mixture
from dogma_trainer.optimizer import Optimizer, Vectors
from dogma_trainer.pace import Pace
from dogma_trainer.team import Team

# Steps between two looks at the loss. Within such a stretch the host never waits for a GPU.
STRETCH = 8
_CURVE_POINTS = 200


class Settings(Record):
    architecture: Architecture
    hyperparameters: Hyperparameters
    budget: Budget


class Run:
    """`model` holds the averaged weights, which become the checkpoint. A copy of it trains on the raw ones."""

    def __init__(
        self, request: TrainRequest, data: Path, team: Team, home: torch.device | None = None
    ) -> None:
        """With a `home`, the state is only kept there, and a subclass trains."""
        settings = _settings(request)
        self.budget, self._seed, self._team = settings.budget, request.seed, team
        if self.budget.batch_size < team.size:
            raise BadInputError(
                f"budget.batchSize is {self.budget.batch_size}, but {team.size} processes share each batch. "
                f"Raise it to {team.size} or more."
            )
        self.step_bytes = self.budget.batch_size * self.budget.sequence_length
        self.steps = -(-self.budget.bytes // self.step_bytes)
        self.mixture = Mixture(open_shards(data), request.sources, settings.hyperparameters, request.seed)
        if home == torch.device("meta"):
            self.model = families.unallocated(settings.architecture)
        else:
            self.model = families.initialized(settings.architecture, request.seed).to(home or team.device)
        learner = copy.deepcopy(self.model)
        self._weights, self._average = flat.flatten(learner), flat.flatten(self.model)
        self._gradient = torch.zeros_like(self._weights)
        self._backend = Backend(learner) if home else fastest_backend(learner)
        self._pace = Pace.of(len(self._weights), self.step_bytes)
        self.optimizer = Optimizer(
            self._backend,
            Vectors(self._weights, self._gradient, self._average),
            settings.hyperparameters.learning_rate,
            self._pace,
        )
        self._dropout = settings.hyperparameters.dropout
        self._curve = torch.zeros(
            _CURVE_POINTS, 3, dtype=torch.float64
        )  # Summed loss, steps, and the last of them.

    @property
    def step(self) -> int:
        return int(self.mixture.sequences.sum()) // self.budget.batch_size

    def hyperparameters(self) -> Hyperparameters:
        """Read back from the parts that use them."""
        return Hyperparameters(
            learning_rate=self.optimizer.learning_rate,
            dropout=self._dropout,
            curriculum_temperature=self.mixture.temperature,
            adaptive_sampling=self.mixture.adaptive_sampling,
        )

    def state(self) -> dict[str, Tensor]:
        """Everything that changes during training. Writing to these tensors changes the run."""
        return {
            "average": self._average,
            "curve": self._curve,
            "mixture.losses": torch.from_numpy(self.mixture.losses),
            "mixture.sequences": torch.from_numpy(self.mixture.sequences),
        } | self.optimizer.state()

    def inherit(self, parent_folder: Path) -> None:
        parent, architecture = checkpoint.load(parent_folder / "checkpoint"), self.model.architecture
        if not architecture.can_start_from(parent.architecture):
            raise BadInputError(
                f"The parent's weights ({parent.architecture}) do not fit the architecture ({architecture}). "
                "Keep the parent's family and width, or start the branch with `from: init`."
            )
        self.model.load_state_dict(parent.state_dict(), strict=False)  # The number of layers may differ.
        self._weights.copy_(self._average)
        if parent.architecture == architecture and (parent_folder / "state").exists():
            # A state of 0.1.0 has no raw weights, since its checkpoint holds them.
            state.restore(self.optimizer.state(), architecture.identity(), parent_folder / "state", "weights")

    def resume(self, request: TrainRequest, snapshot: Path) -> None:
        if "average" not in state.restore(self.state(), request.identity(), snapshot, "average", "curve"):
            self._average.copy_(self._weights)  # 0.1.0 kept none.

    def spread(self) -> None:
        """Has every process start from the leader's state."""
        self._team.copy_from_leader(self.state().values())

    def collect(self) -> None:
        """Brings the leader's `state` and `model` up to date. Every process calls it."""

    def advance(self) -> float:
        """Trains for one stretch, and returns its mean loss."""
        parts, losses = self.queue_stretch()
        loss = float(losses.mean())
        if not math.isfinite(loss + float(self._weights_norm())):
            what = "weights are" if math.isfinite(loss) else "loss is"
            raise DivergedError(
                f"Training diverged: the {what} not finite by step {self.step} of {self.steps}. "
                f"Lower learningRate, which is {self.optimizer.learning_rate:g}."
            )
        self.mixture.observe(parts.ravel(), losses.cpu().numpy().ravel())
        point = self._curve[(self.step - 1) * _CURVE_POINTS // self.steps]
        point += torch.tensor([loss * len(parts), len(parts), self.step - float(point[2])], dtype=point.dtype)
        return loss

    def curve(self) -> list[CurvePoint]:
        return [
            CurvePoint(done=last * self.step_bytes, loss=round(total / steps, 6))
            for total, steps, last in self._curve.tolist()
            if steps
        ]

    def queue_stretch(self) -> tuple[Indices, Tensor]:
        """Each sequence's part and loss. Nothing is read back, so the host prepares batches ahead of a GPU."""
        first, rows = self.step, self.budget.batch_size
        steps, mine = min(STRETCH, self.steps - first), self._team.share_of(rows)
        parts = self.mixture.draw(steps * rows, first / self.steps).reshape(steps, rows)
        losses = torch.zeros(steps, rows, device=self._team.device)
        for offset, step in enumerate(range(first, first + steps)):
            chosen = [self.mixture.parts[index] for index in parts[offset, mine]]
            batch_bt = batches.read_sequences(
                chosen, self.budget.sequence_length, self._seed, step * rows + mine.start
            )
            if self.model.architecture.reverse_complement:
                kinds = [part.shard.kind for part in chosen]
                strands.flip_half(batch_bt, kinds, self._seed, step * rows + mine.start)
            keep_lbc = batches.dropout_masks(self.model.architecture, rows, self._dropout, self._seed, step)
            losses[offset, mine] = self._learn(batch_bt, keep_lbc[:, mine])
        self._team.add_up(losses)
        return parts, losses

    def _learn(self, batch_bt: Bytes, keep_lbc: Floats) -> Tensor:
        losses_b = self._backend.differentiate(batch_bt, keep_lbc, self._gradient)
        self._team.add_up(self._gradient)
        self._gradient /= self.step_bytes
        self.optimizer.step()
        return losses_b

    def _weights_norm(self) -> Tensor:
        norm: Tensor = torch.linalg.vector_norm(self._weights)
        return norm


def needs_sharding(request: TrainRequest, team: Team) -> bool:
    """Whether a copy of the state for each process would leave a GPU too little to work in."""
    if team.size == 1:
        return False
    crowded = os.environ.get("DOGMA_SHARD") == "1"
    if team.device.type == "cuda":
        parameters = families.unallocated(_settings(request).architecture).parameter_count()
        total = torch.cuda.get_device_properties(team.device).total_memory
        crowded |= STATE_BYTES_PER_PARAMETER * parameters > total / 2
    return team.anyone(crowded)


def _settings(request: TrainRequest) -> Settings:
    try:
        return Settings.model_validate(request.model_dump(include=set(Settings.model_fields)))
    except ValidationError as error:
        problem = error.errors()[0]
        raise BadInputError(
            f"request.json: {'.'.join(map(str, problem['loc']))}: {problem['msg']}. Correct it in the Cycle."
        ) from error
