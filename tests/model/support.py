"""Small real models, data and jobs for the tests of the model, the trainer and the evaluator."""

import json
import os
import random
import subprocess
import sys

import numpy as np
import pytest
import torch

from dogma_corpus.shards import IndexedSource, ShardWriter, open_shards, write_index
from dogma_model import families
from dogma_protocol.builtin import Architecture

SMALL = Architecture(width=16, layers=2)
RECURRENCES = ["turning-recurrence", "gated-recurrence"]  # The families with kernels of their own.
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")


def random_model(architecture=SMALL, seed=0, kind=None):
    """Unlike a freshly initialized model, every weight matters to its output."""
    model = families.initialized(architecture, seed)
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn(parameter.shape, generator=generator)
    if kind is None:
        return model
    variant = kind(architecture)
    variant.load_state_dict(model.state_dict())
    return variant


def batch_for(model, sequences, length):
    rng = np.random.default_rng(length)
    shape = (model.architecture.layers, sequences, model.architecture.width)
    keep = (rng.random(shape) > 0.2) * np.float32(1.25)
    return rng.integers(0, 256, (sequences, length + 1), np.uint8), keep


def differentiate(backend, batch, keep):
    gradient = torch.empty(backend.model.parameter_count(), device=backend.model.device)
    return backend.differentiate(batch, keep, gradient).cpu(), gradient.cpu()


def assert_close(actual, expected, tolerance=2e-5):
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance * float(expected.abs().max()) + 1e-7)


def random_dna(length, seed=0):
    return "".join(random.Random(seed).choices("ACGT", k=length)).encode()


def write_split(folder, sources):
    """`sources` maps a name to (kind, provenance, records)."""
    write_index(folder, [IndexedSource(name=n, kind=k, provenance=p) for n, (k, p, _) in sources.items()])
    for name, (_, _, records) in sources.items():
        with ShardWriter(folder / name) as writer:
            for number, record in enumerate(records):
                writer.add(str(number), 0, record)
    return open_shards(folder)


def start_workload(package, inputs, outputs, **environment):
    outputs.mkdir(exist_ok=True)
    return subprocess.Popen(
        [sys.executable, "-m", package],
        env=os.environ | {"DOGMA_IN": str(inputs), "DOGMA_OUT": str(outputs)} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process):
    """The exit code and the log."""
    try:
        log, _ = process.communicate(timeout=180)
    finally:
        process.terminate()
    return process.returncode, log


def result_in(outputs):
    return json.loads((outputs / "result.json").read_text())
