"""Generation in a CUDA graph: a byte takes dozens of tiny launches, and replaying them takes one."""

import torch
from torch import Tensor

from dogma_model.base import SequenceModel, State
from dogma_model.cuda.replay import Replay


class ReplayedSteps:
    """`model.step`, for a state of constant size. What a call returns holds until the next call."""

    def __init__(self, model: SequenceModel) -> None:
        self._model, self._room, self._returned = model, 0, State()

    def __call__(self, tokens_b: Tensor, state: State) -> tuple[Tensor, State]:
        rows = len(tokens_b)
        if rows > self._room:  # Fewer rows use the same graph, so a sample that ends costs no capture.
            self._record(1 << (rows - 1).bit_length())
        if state is not self._returned:
            self._returned = [
                place[:rows].copy_(part) for place, part in zip(self._state, state, strict=True)
            ]
        self._tokens_b[:rows].copy_(tokens_b)
        self._step()
        return self._logits_bv[:rows], self._returned

    def _record(self, room: int) -> None:
        model, self._room = self._model, room
        self._tokens_b = tokens_b = torch.zeros(room, dtype=torch.int64, device=model.device)
        self._state = state = model.initial_state(room)
        self._logits_bv = logits_bv = model.step(tokens_b, state)[0]

        def work() -> None:
            following_bv, following = model.step(tokens_b, state)
            torch._foreach_copy_([logits_bv, *state], [following_bv, *following])

        self._step = Replay(work)
