"""A built-in model at work: scores, variant effects, embeddings and export. It needs the `train` extra."""

from dogma.inference.model import Model, load
from dogma.inference.reference import Reference, Regions
from dogma.inference.scoring import Bin, Embedding, Score
from dogma.inference.sequences import Record
from dogma.inference.variants import Effect, Variant

__all__ = [
    "Bin",
    "Effect",
    "Embedding",
    "Model",
    "Record",
    "Reference",
    "Regions",
    "Score",
    "Variant",
    "load",
]
