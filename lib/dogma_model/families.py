"""From a declared architecture to a model."""

import torch

from dogma_model.base import SequenceModel
from dogma_model.gated_recurrence import GatedRecurrence
from dogma_model.long_convolution import LongConvolution
from dogma_model.state_space import SelectiveStateSpace
from dogma_model.transformer import Transformer
from dogma_model.turning_recurrence import TurningRecurrence
from dogma_protocol.builtin import Architecture, Family

FAMILIES: dict[Family, type[SequenceModel]] = {
    "turning-recurrence": TurningRecurrence,
    "gated-recurrence": GatedRecurrence,
    "long-convolution": LongConvolution,
    "selective-state-space": SelectiveStateSpace,
    "transformer": Transformer,
}


def unallocated(architecture: Architecture) -> SequenceModel:
    """Shapes alone, whatever the size."""
    with torch.device("meta"):
        return FAMILIES[architecture.family](architecture)


def initialized(architecture: Architecture, seed: int) -> SequenceModel:
    """Drawn on the CPU, so that a seed means the same weights on every device."""
    model = FAMILIES[architecture.family](architecture)
    model.initialize(torch.Generator().manual_seed(seed % 2**64))
    return model
