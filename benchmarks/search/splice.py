"""A task that the search was not developed on: splice junctions, with a convolution and PyTorch's own SGD."""

import csv
import hashlib
from pathlib import Path
from typing import ClassVar

import numpy as np

from benchmarks.search import convolution, foreign
from benchmarks.search.setting import Bench, Size
from dogma_protocol.workload import Folders


class Splice(foreign.Foreign):
    rows: ClassVar = {"train": 1200, "validation": 600, "test": 600, "sealed": 600}
    forward_flops: ClassVar = convolution.FORWARD_FLOPS
    starts: ClassVar = {
        "poor": {"learningRate": 0.0003, "weightDecay": 0.01, "dropout": 0.5},
        "good": {"learningRate": 0.01, "weightDecay": 0.0001, "dropout": 0.1},
        "high": {"learningRate": 0.3, "weightDecay": 0.0001, "dropout": 0.1},
    }
    bounds: ClassVar = {"learningRate": (0.0001, 0.3), "weightDecay": (0.00001, 0.01), "dropout": (0.0, 0.5)}
    logarithmic: ClassVar = ("learningRate", "weightDecay")

    def fit(self, folders: Folders) -> None:
        convolution.train(folders.inputs, folders.outputs)

    def losses(self, checkpoint: Path, split: Path) -> np.ndarray:
        return convolution.losses(checkpoint, split)


def prepare(path: Path, folder: Path, size: Size) -> Bench:
    """UCI's splice junctions without repeats. The rows of one gene stay together, unless a split ends among them."""
    with path.open(newline="") as file:
        records = list(
            {record["sequence"]: record for record in csv.DictReader(file, delimiter="\t")}.values()
        )
    records.sort(key=lambda record: hashlib.sha256(record["group"].encode()).digest())
    labels = sorted({record["label"] for record in records})
    table = np.array(
        [[*record["sequence"].encode(), labels.index(record["label"])] for record in records], np.uint8
    )
    return Splice(folder, foreign.build(folder, table, Splice.rows, "UCI splice junctions"), size)
