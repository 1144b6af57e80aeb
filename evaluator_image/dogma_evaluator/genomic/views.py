"""One of our models, as the callables that the measurements take."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from dogma_evaluator.genomic.estimates import Doubles
from dogma_evaluator.genomic.tasks import pool
from dogma_model.backend import Backend, Bytes, Floats, as_batch
from dogma_model.reading import Fork, Reader
from dogma_model.strands import embed_both
from dogma_protocol.errors import DogmaError

_BATCH_POSITIONS = 8192


class ModelViews:
    def __init__(self, backend: Backend) -> None:
        self._backend, self._model = backend, backend.model

    def losses(self, sequences: Sequence[bytes]) -> Floats:
        return np.concatenate([self._backend.losses(batch_bt) for _, batch_bt in _batches(sequences)])

    def forks(self, forks: Sequence[Fork]) -> Doubles:
        try:
            return Reader(self._backend).forks(forks)
        except DogmaError:  # What is not finite is a finding here, and no fault of the evaluator's.
            return np.full((len(forks), 2), np.nan)

    @torch.no_grad()
    def predict(self, sequences: Sequence[bytes]) -> Floats:
        logits = (self._model(self._tokens(batch_bt[:, :-1])) for _, batch_bt in _batches(sequences))
        return np.concatenate([part.softmax(-1)[..., list(b"ACGT")].cpu().numpy() for part in logits])

    def embed(self, sequences: Sequence[bytes]) -> Floats:
        if self._model.architecture.reverse_complement:
            return embed_both(self._embed_strand, sequences)
        return self._embed_strand(sequences)

    @torch.no_grad()
    def _embed_strand(self, sequences: Sequence[bytes]) -> Floats:
        """The model's features, pooled."""
        pooled: dict[int, Floats] = {}
        for rows, batch_bt in _batches(sequences):
            tokens_bt, state = self._tokens(batch_bt), self._model.initial_state(len(rows))
            states_btc = self._model.features(tokens_bt, state, self._model.hidden(tokens_bt)).cpu().numpy()
            pooled |= {row: pool(states_tc[1:]) for row, states_tc in zip(rows, states_btc, strict=True)}
        return np.array([pooled[row] for row in range(len(sequences))])

    def _tokens(self, batch_bt: Bytes) -> torch.Tensor:
        return torch.from_numpy(batch_bt).long().to(self._model.device)


def _batches(sequences: Sequence[bytes]) -> Iterator[tuple[list[int], Bytes]]:
    """Sequences of one length share a batch, so that nothing is padded. Among them the order is kept."""
    lengths = list(map(len, sequences))
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    for length, equal in itertools.groupby(order, lengths.__getitem__):
        while rows := list(itertools.islice(equal, max(1, _BATCH_POSITIONS // length))):
            yield rows, as_batch([sequences[row] for row in rows])
