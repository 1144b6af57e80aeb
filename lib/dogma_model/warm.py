"""`python -m dogma_model.warm` compiles the kernels ahead of time, into NUMBA_CACHE_DIR if it is set."""

import importlib

import torch


def main() -> None:
    importlib.import_module("dogma_model.cpu.kernels")  # Importing compiles.
    if torch.version.cuda:
        importlib.import_module("dogma_model.cuda.warm").compile_kernels()


if __name__ == "__main__":
    main()
