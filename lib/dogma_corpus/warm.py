"""Compiles every kernel into Numba's cache. An image runs this as it is built, so that no Job has to."""

import random

from dogma_corpus.overlap.detectors import Reference
from dogma_corpus.pieces import Piece
from dogma_corpus.rows import words
from dogma_protocol.contract import DETECTOR_VERSIONS
from dogma_protocol.errors import DogmaError


def warm() -> None:
    bases = bytes(random.Random(0).choices(b"ACGT", k=10_000))
    reference = Reference([Piece("held", 0, bases)], [*DETECTOR_VERSIONS])
    if not reference.find([Piece("train", 0, bases[100:])]):
        raise DogmaError("The compiled detector misses a plain copy. Reinstall numba.")
    text = words.of_cells(["A cell of a table"])
    words.Runs(words.of_runs(text.words, text.bounds[:1], text.bounds[1:]), text.bounds[1:]).find(text)


if __name__ == "__main__":
    warm()
