"""One of our own models, scored just as the evaluator scores it."""

from collections.abc import Sequence

import numpy as np

from dogma_corpus.shards import Shard
from dogma_evaluator import scoring
from dogma_evaluator.genomic.estimates import Doubles
from dogma_evaluator.genomic.views import ModelViews
from dogma_model import hardware
from dogma_model.backend import Floats
from dogma_model.base import SequenceModel
from dogma_model.fastest import fastest_backend
from dogma_protocol.corpora import Kind


class Network:
    def __init__(self, model: SequenceModel) -> None:
        self._backend = fastest_backend(model.to(hardware.device()).eval())

    def nats(self, kind: Kind, blocks: Sequence[bytes]) -> Doubles:
        symbols, ends = np.frombuffer(b"".join(blocks), np.uint8), np.cumsum(list(map(len, blocks)))
        scores = scoring.score(self._backend, Shard("blocks", kind, "real", symbols, ends))
        return np.concatenate([group.nats for group in scores])

    def embed(self, sequences: Sequence[bytes]) -> Floats:
        return ModelViews(self._backend).embed(sequences)
