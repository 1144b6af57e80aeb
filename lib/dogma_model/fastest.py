"""Chooses the backend for a model and its device."""

import os
from collections.abc import Callable

import torch
from torch import Tensor

from dogma_model.backend import Backend, Network, training_precision
from dogma_model.base import SequenceModel, State
from dogma_model.gated_recurrence import GatedRecurrence
from dogma_model.hardware import thread_count
from dogma_model.long_convolution import LongConvolution
from dogma_model.turning_recurrence import TurningRecurrence


def fastest_backend(model: SequenceModel) -> Backend:
    """Also sets this process's thread counts to suit it. Call it once the weights are in their last place."""
    # Not isinstance: a subclass may compute something that the kernels do not.
    if type(model) in (TurningRecurrence, GatedRecurrence) and model.device.type == "cpu" and not _plain():
        from dogma_model.cpu.backend import FusedBackend  # Numba takes half a second to load.

        return FusedBackend(model, thread_count())
    torch.set_num_threads(thread_count())
    if model.device.type == "cuda" and not _plain():
        from dogma_model.cuda.backend import CudaBackend

        return CudaBackend(model)
    return Backend(model)


def fastest_for_reading(model: SequenceModel) -> Backend:
    """As `fastest_backend`, for weights that will not change."""
    if type(model) is LongConvolution and model.device.type == "cpu" and not _plain():
        from dogma_model.cpu.convolution import ConvolutionBackend

        return ConvolutionBackend(model, thread_count())
    return fastest_backend(model)


def fastest_network(model: SequenceModel, device: torch.device) -> Network:
    """For training through autograd, on a device that the weights are yet to reach."""
    if device.type != "cuda" or _plain():
        return Network(model)
    from dogma_model.cuda.backend import checked_network

    return checked_network(model, device, training_precision(device), trains=True)


def fastest_steps(model: SequenceModel) -> Callable[[Tensor, State], tuple[Tensor, State]]:
    """`model.step`, for one caller. What a call returns may be overwritten by the next."""
    if model.device.type != "cuda" or model.state_grows or _plain():
        return model.step
    from dogma_model.cuda.decoding import ReplayedSteps

    return ReplayedSteps(model)


def _plain() -> bool:
    return os.environ.get("DOGMA_PLAIN_TORCH") == "1"
