"""Chooses the backend for a model and its device."""

import os

import torch

from dogma_model.backend import Backend
from dogma_model.base import SequenceModel
from dogma_model.gated_recurrence import GatedRecurrence
from dogma_model.hardware import thread_count


def fastest_backend(model: SequenceModel) -> Backend:
    """Also sets this process's thread counts to suit it. Call it once the weights are in their last place."""
    plain = os.environ.get("DOGMA_PLAIN_TORCH") == "1"
    # Not isinstance: a subclass may compute something that the kernels do not.
    if type(model) is GatedRecurrence and model.device.type == "cpu" and not plain:
        from dogma_model.cpu.backend import FusedBackend  # Numba takes half a second to load.

        return FusedBackend(model, thread_count())
    torch.set_num_threads(thread_count())
    if model.device.type == "cuda" and not plain:
        from dogma_model.cuda.backend import CudaBackend

        return CudaBackend(model)
    return Backend(model)
