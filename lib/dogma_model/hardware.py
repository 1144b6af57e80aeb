"""What this process may compute on."""

import contextlib
import math
import os
from pathlib import Path

import torch

from dogma_protocol.errors import DogmaError
from dogma_protocol.threads import cores

_CGROUP = Path("/sys/fs/cgroup")


def device(local_rank: int = 0) -> torch.device:
    """Never the CPU for a Job that was given GPUs, where it would crawl along unnoticed."""
    asked = os.environ.get("DOGMA_GPUS", "")
    if asked.isdecimal() and int(asked) > (
        usable := torch.cuda.device_count() if torch.cuda.is_available() else 0
    ):
        raise DogmaError(f"This Job asks for {asked} GPU(s), and torch can use {usable}. {_why_no_gpu()}")
    return torch.device("cuda", local_rank) if torch.cuda.is_available() else torch.device("cpu")


def _why_no_gpu() -> str:
    if not torch.version.cuda:
        return "This image's torch has no CUDA. Use the -cuda image."
    try:
        torch.cuda.init()  # type: ignore[no-untyped-call]
    except RuntimeError as error:
        return f"{' '.join(str(error).split())} The node's driver must support CUDA {torch.version.cuda}."
    return "Check the node's device plugin, and `gpuResource`."


def trains_in_bf16(device: torch.device) -> bool:
    """Whether the device has instructions for bf16 matrix products, and DOGMA_FLOAT32 does not forbid them."""
    if os.environ.get("DOGMA_FLOAT32") == "1":
        return False
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch._C._has_mkldnn and torch.cpu._is_avx512_bf16_supported())


def thread_count(cgroup: Path = _CGROUP) -> int:
    """OMP_NUM_THREADS, or else the cores that both the scheduler and the container's limit allow."""
    requested = os.environ.get("OMP_NUM_THREADS", "")
    if requested.isdecimal() and int(requested) > 0:
        return int(requested)
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, then v1.
        with contextlib.suppress(OSError):
            quota, period = " ".join((cgroup / name).read_text() for name in files).split()
            if quota.isdecimal():  # No limit is "max" or -1.
                return min(cores(), math.ceil(int(quota) / int(period)))
    return cores()
