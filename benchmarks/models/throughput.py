"""Bytes trained and scored per second at equal parameters, beside the machine's matrix-product rate."""

import os
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest import mock

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks.models import peers, setting
from benchmarks.models.results import Result
from dogma_corpus.shards import Shard, open_shards
from dogma_evaluator import scoring
from dogma_model.fastest import fastest_backend
from dogma_model.hardware import thread_count
from dogma_protocol.builtin import Architecture, Budget
from dogma_trainer.run import Run

LAYERS = {500_000: 2, 5_000_000: 4}
LENGTHS = (256, 2048)
_OUR_STEP_BYTES = 32_768
_LARGEST_STEP = 1.7e11  # Parameters times bytes, which bounds a step's time and memory.


def compare(corpus: Path, parameters: int, length: int) -> Result:
    rates = {name: _peer(name, parameters, length) for name in peers.MODELS if name != peers.OURS}
    return {"peers": rates} | _ours(corpus, parameters, length) | {"machine": matrix_rate()}


def _peer(name: str, parameters: int, length: int) -> Result:
    """Its best over batch sizes and precisions. Its batch is ready-made, so it pays nothing for data."""
    setting.suit_peers()
    model = peers.MODELS[name](peers.width_for(name, parameters, LAYERS[parameters]), LAYERS[parameters])

    def rate(sequences: int, precision: torch.dtype) -> Result:
        step = partial(peers.Learner(model, precision).step, torch.randint(256, (sequences, length + 1)))
        chosen = {"sequences": sequences, "precision": str(precision)}
        return chosen | {"rate": sequences * length / setting.seconds_per_call(step)}

    # The LSTM is parallel only across sequences; the others slow down once a batch outgrows the cache.
    sizes = {peers.LSTM: (64 * length, 128 * length), "mambapy": (512, 1024)}.get(name, (2048, 4096))
    batches = {max(1, min(size, int(_LARGEST_STEP / parameters)) // length) for size in sizes}
    first, *others = setting.peer_precisions()
    best = max((rate(sequences, first) for sequences in batches), key=lambda result: result["rate"])
    tried = [best, *(rate(best["sequences"], precision) for precision in others)]
    in_float32 = {"float32": tried[-1]["rate"], "parameters": peers.parameter_count(model)}
    return max(tried, key=lambda result: result["rate"]) | in_float32


def _trainer(corpus: Path, parameters: int, length: int) -> Run:
    layers = LAYERS[parameters]
    architecture = Architecture(
        family=peers.FAMILY, width=peers.width_for(peers.OURS, parameters, layers), layers=layers
    )
    budget = Budget(batch_size=_OUR_STEP_BYTES // length, sequence_length=length)
    return setting.trainer(corpus, architecture, budget)


def _step(run: Run) -> None:
    run.steps = run.step + 1  # A stretch of one step.
    run.advance()


def _ours(corpus: Path, parameters: int, length: int) -> Result:
    rates = {}
    for name, forced in (("rate", ""), ("float32", "1")):
        with mock.patch.dict(os.environ, DOGMA_FLOAT32=forced):
            run = _trainer(corpus, parameters, length)
        rates[name] = run.step_bytes / setting.seconds_per_call(partial(_step, run), 2)
    dna, backend = open_shards(corpus / "test")[0], fastest_backend(run.model)
    size = _OUR_STEP_BYTES
    part = Shard(dna.name, dna.kind, dna.provenance, dna.symbols[:size], np.array([size]))
    rates["scoring"] = size / setting.seconds_per_call(lambda: list(scoring.score(backend, part)), 2)
    return rates | {
        "parameters": run.model.parameter_count(),
        "flops": run.model.training_flops_per_byte(length),
    }


def matrix_rate() -> float:
    """The best float32 FLOP/s of OpenBLAS, MKL and oneDNN, on one large product or a small one per thread."""
    threads, rates = thread_count(), []
    for size, workers, repeats in ((2048, 1, 1), (384, threads, 40)):
        matrix, each = torch.randn(size, size), threads // workers
        threadpool_limits(each, "blas")
        libraries: list[Callable[[], object]] = [
            partial(np.matmul, matrix.numpy(), matrix.numpy()),
            partial(torch.mm, matrix, matrix),
        ]
        if torch.backends.mkldnn.is_available():
            libraries.append(
                partial(torch.ops.mkldnn._linear_pointwise, matrix, matrix, None, "none", [], "")
            )
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(each,)) as pool:
            for multiply in libraries:
                seconds = setting.seconds_per_call(partial(_on_all, pool, workers, repeats, multiply), 0.4)
                rates.append(2 * size**3 * workers * repeats / seconds)
    return max(rates)


def _on_all(pool: ThreadPoolExecutor, workers: int, repeats: int, work: Callable[[], object]) -> None:
    def repeat(worker: int) -> None:
        for _ in range(repeats):
            work()

    list(pool.map(repeat, range(workers)))


def profile(corpus: Path, parameters: int) -> Result:
    """The shares of a step's time, on one thread."""
    with mock.patch.dict(os.environ, OMP_NUM_THREADS="1"):
        run = _trainer(corpus, parameters, LENGTHS[0])
    from dogma_model.cpu import kernels, products

    spent: Counter[str] = Counter()

    def timed(owner: Any, name: str, part: str) -> Any:
        original = getattr(owner, name)

        def call(*arguments: Any, **options: Any) -> Any:
            start = perf_counter()
            result = original(*arguments, **options)
            spent.update({part: perf_counter() - start})
            return result

        return mock.patch.object(owner, name, call)

    parts = [(kernels, n, "Numba kernels") for n, value in vars(kernels).items() if hasattr(value, "py_func")]
    parts += [(*each, "matrix products") for each in ((torch, "mm"), (np, "matmul"))]
    parts += [(products.Bf16Products, name, "with rounding") for name in ("forward", "backward")]
    with ExitStack() as patches:
        for part in [*parts, (run.optimizer, "step", "optimizer")]:
            patches.enter_context(timed(*part))
        _step(run)  # Only now, since a lane keeps the scan's kernels that it first finds.
        spent.clear()
        start = perf_counter()
        while (total := perf_counter() - start) < 2:
            _step(run)
    shares = {part: seconds / total for part, seconds in spent.items()}
    if "with rounding" in shares:
        shares["to and from bf16"] = shares.pop("with rounding") - shares["matrix products"]
    return shares | {"data and the rest": 1 - sum(shares.values())}
