"""The data, the threads and the trainer that every part measures with."""

import ctypes
import gzip
import json
import platform
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from Bio import SeqIO
from threadpoolctl import threadpool_limits

from dogma_corpus.shards import open_shards
from dogma_evaluator import scoring
from dogma_model.backend import Bytes, as_batch
from dogma_model.hardware import thread_count
from dogma_protocol.builtin import Architecture, Budget
from dogma_protocol.messages import Source, TrainRequest
from dogma_trainer.run import Run
from dogma_trainer.team import Team
from tests.model.support import write_split

FILES = {
    "train": ("genomes/ecoli_mg1655.fa.gz", "text/openstax_biology.jsonl"),
    "test": ("genomes/vcholerae_n16961.fa.gz", "text/ghr_genetics.jsonl"),
}
CPU = torch.device("cpu")
_HELD_OUT_BLOCKS = 128  # Of each kind.
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def write_corpus(data: Path, corpus: Path) -> None:
    for split, (genome, prose) in FILES.items():
        with gzip.open(data / genome, "rt") as file:
            dna = [bytes(record.seq.upper()) for record in SeqIO.parse(file, "fasta")]
        text = [json.loads(line)["text"].encode() for line in (data / prose).read_bytes().splitlines()]
        write_split(corpus / split, {"dna": ("dna", "real", dna), "text": ("text", "real", text)})


def held_out(corpus: Path) -> dict[str, Bytes]:
    """A batch of each kind: the evaluator's blocks, evenly spread over the split."""
    batches = {}
    for shard in open_shards(corpus / "test"):
        blocks = list(scoring.blocks_of(shard))
        chosen = np.linspace(0, len(blocks) - 1, _HELD_OUT_BLOCKS).astype(int)
        batches[shard.kind] = as_batch([blocks[index] for index in chosen])
    return batches


def trainer(
    corpus: Path,
    architecture: Architecture,
    budget: Budget,
    seed: int = 1,
    device: torch.device = CPU,
    **scalars: float,
) -> Run:
    request = TrainRequest(
        candidate="benchmark-1",
        round=1,
        seed=seed,
        architecture=architecture.to_json(),
        hyperparameters=scalars,
        budget=budget.to_json(),
        sources=[Source(name=name, provenance="real", weight=1) for name in ("dna", "text")],
    )
    return Run(request, corpus / "train", Team(0, 1, device))


def suit_peers() -> None:
    """Gives torch and BLAS all threads, which our backend keeps for itself, and spares torch page faults."""
    torch.set_num_threads(thread_count())
    threadpool_limits(thread_count(), "blas")
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def peer_precisions() -> list[torch.dtype]:
    """The likely fastest first."""
    return [torch.bfloat16, torch.float32] if torch.cpu._is_avx512_bf16_supported() else [torch.float32]


def seconds_per_call(work: Callable[[], object], seconds: float = 0.7) -> float:
    """The median over about `seconds`, after one call that is not timed."""
    work()
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
