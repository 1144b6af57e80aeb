"""`python -m dogma_model.cuda.warm` compiles the Triton kernels ahead of time. It needs no GPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver

from dogma_jit import cache
from dogma_model.cuda import check, tiles
from dogma_protocol.builtin import Architecture, Family

CAPABILITIES = (80, 90)  # A100 and H100.
_WITH_SCANS: tuple[Family, ...] = "turning-recurrence", "gated-recurrence"


@dataclass(frozen=True)
class _AbsentGpu:
    """All that Triton asks of a driver until it launches, so that the cache's keys are a real Job's."""

    capability: int

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", self.capability, 32)

    def get_current_device(self) -> int:
        return self.capability  # Triton remembers one target for each device.

    def get_current_stream(self, device: int) -> None:
        return None


def compile_kernels(widths: Sequence[int] = tiles.NORM_WIDTHS, length: int = 67) -> None:
    """For training in bf16 and for scoring. Triton compiles a tile once for all widths that are multiples of 32."""
    cache.prepare_triton()
    for capability in CAPABILITIES:
        driver.set_active(_AbsentGpu(capability))
        for precision, family, width in product(check.TOLERANCES, _WITH_SCANS, widths):
            architecture = Architecture(family=family, width=width)
            for case in check.cases(torch.device("meta"), precision, architecture, length):
                check.results(case.fast, case.inputs, gradients=precision == torch.bfloat16)


if __name__ == "__main__":
    compile_kernels()
