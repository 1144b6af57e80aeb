"""How long we take to reach the held-out bits per byte that the best LSTM reaches in a minute."""

import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from benchmarks.models import peers, setting
from benchmarks.models.results import Result, Results
from dogma_corpus.shards import open_shards
from dogma_model.backend import Bytes, Floats
from dogma_model.base import BOUNDARY
from dogma_model.fastest import fastest_backend
from dogma_protocol.builtin import Architecture, Budget
from dogma_trainer.batches import read_sequences
from dogma_trainer.mixture import Portion

SECONDS = 60
SEEDS = (1, 2, 3)
LSTM_WIDTHS, LSTM_RATES = (192, 320, 512), (0.003, 0.008, 0.02)
_LSTM_EMBEDDING, _LSTM_SEQUENCES, _LSTM_LENGTH = 64, 32, 128
_WARM_UP, _COOL_DOWN = 0.05, 0.5  # Shares of the LSTM's run, which knows its length.

# Chosen on other held-out data than ours is judged on, as docs/reference/speed.md says.
ARCHITECTURE = Architecture(family=peers.FAMILY, width=64, layers=2)
SEQUENCES, LENGTH = 8, 256
SCALARS = {"learningRate": 0.006, "dropout": 0.0, "adaptiveSampling": 0.0}
# Each rung is a whole round, from the start.
_FIRST_RUNG, _RUNG_FACTOR = 1_280_000, 1.25


def best_lstm(results: Results, corpus: Path) -> list[Result]:
    def run(width: int, rate: float, seed: int) -> Result:
        work = partial(train_lstm, corpus, width, rate, seed)
        return results.measure(f"quality/lstm/{width}/{rate}/{seed}", work, SECONDS + 3)

    tried = [run(width, rate, SEEDS[0]) for width in LSTM_WIDTHS for rate in LSTM_RATES]
    best = min(tried, key=lambda result: result["bits"])
    return [run(best["width"], best["rate"], seed) for seed in SEEDS]


def shortest_round(results: Results, corpus: Path, target: float) -> list[Result]:
    """The rounds on the lowest rung whose median reaches `target`, or on the first to take over a minute."""

    def rounds(rung: int) -> list[Result]:
        size = round(_FIRST_RUNG * _RUNG_FACTOR**rung)
        work = partial(train_ours, corpus, size)
        return [results.measure(f"quality/ours/{size}/{seed}", partial(work, seed), 40) for seed in SEEDS]

    rung = 0
    while median(rounds(rung), "bits") > target and median(rounds(rung), "seconds") < SECONDS:
        rung += 1
    while rung <= 0 and median(rounds(rung - 1), "bits") <= target:
        rung -= 1
    return rounds(rung)


def median(runs: list[Result], name: str) -> float:
    return float(statistics.median(run[name] for run in runs))


def train_lstm(corpus: Path, width: int, rate: float, seed: int) -> Result:
    setting.suit_peers()
    torch.manual_seed(seed)
    learner = peers.Learner(peers.lstm(width, 1, _LSTM_EMBEDDING), setting.peer_precisions()[0])
    sources = [Portion(shard, 0, len(shard.symbols)) for shard in open_shards(corpus / "train")]
    parts, read, start = sources * (_LSTM_SEQUENCES // len(sources)), 0, time.perf_counter()
    while (progress := (time.perf_counter() - start) / SECONDS) < 1:
        batch_bt = torch.from_numpy(read_sequences(parts, _LSTM_LENGTH, seed, read)).long()
        learner.step(batch_bt, rate * min(1, progress / _WARM_UP, (1 - progress) / _COOL_DOWN))
        read += len(parts)

    @torch.no_grad()
    def losses(batch_bt: Bytes) -> Floats:
        tokens_bt = torch.from_numpy(batch_bt).long()
        logits_btv = learner.model(tokens_bt[:, :-1])
        return cross_entropy(logits_btv.mT, tokens_bt[:, 1:], reduction="none").numpy()

    shape = {"width": width, "rate": rate, "parameters": peers.parameter_count(learner.model)}
    return shape | {"bytes": read * _LSTM_LENGTH} | _bits(losses, corpus)


def train_ours(corpus: Path, size: int, seed: int) -> Result:
    budget = Budget(bytes=size, batch_size=SEQUENCES, sequence_length=LENGTH)
    setting.trainer(
        corpus, ARCHITECTURE, budget
    )  # Loads the kernels: the LSTM's imports are not timed either.
    start = time.perf_counter()
    run = setting.trainer(corpus, ARCHITECTURE, budget, seed, **SCALARS)
    while run.step < run.steps:
        run.advance()
    spent = {"seconds": time.perf_counter() - start, "bytes": size, "parameters": run.model.parameter_count()}
    return spent | _bits(fastest_backend(run.model).losses, corpus)


def _bits(losses: Callable[[Bytes], Floats], corpus: Path) -> Result:
    by_kind = {
        kind: float(losses(batch_bt).mean(dtype=np.float64, where=batch_bt[:, 1:] != BOUNDARY)) / math.log(2)
        for kind, batch_bt in setting.held_out(corpus).items()
    }
    return by_kind | {"bits": statistics.mean(by_kind.values())}
