"""How fast `dogma score`, `variants` and `serve` are with one model, and whether its variant scores mean something.

    python -m benchmarks.use --data FOLDER --model MODEL [--store PATH] [--only score variants genes serving]

The commands run as a user would run them. Each figure is given by the clock and by CPU time, which other work on
the machine disturbs less. The targets are judged by the clock.
"""

import argparse
import asyncio
import gzip
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import aiohttp
import numpy as np
from Bio import SeqIO

from dogma.inference import Model, load, sequences
from dogma_corpus.shards import Shard
from dogma_evaluator import scoring
from dogma_evaluator.genomic import nonsense
from dogma_model.fastest import fastest_backend
from dogma_model.reading import Reader
from dogma_protocol.bases import reverse_complement

REFERENCE, ANNOTATED = "genomes/human_hg19_chr3_2Mb.fa.gz", "genomes/leptospira_contigs.gb.gz"
VARIANTS, CHANGES = 10_000, 1000
CLIENTS, _REQUESTS = 16, 8
LEAST_SHARE, MOST_SECONDS, LEAST_GAIN = 0.9, 60, 5
DOGMA = Path(sys.executable).with_name("dogma")


def timed(work: Callable[[], object]) -> np.ndarray:
    """Seconds by the clock, and of CPU."""
    clock, cpu = time.perf_counter(), sum(os.times()[:4])
    work()
    return np.array([time.perf_counter() - clock, sum(os.times()[:4]) - cpu])


def command(*arguments: object) -> np.ndarray:
    words = [DOGMA, *map(str, arguments)]
    return timed(lambda: subprocess.run(words, stdout=subprocess.DEVNULL, check=True))


def score(name: str, model: Model, data: Path, scratch: Path) -> bool:
    """Both sides leave out their start: imports, and loading the model."""
    [record] = sequences.records(data / REFERENCE)
    symbols = np.frombuffer(record.letters.replace(b"N", b""), np.uint8)
    backend, shard = (
        fastest_backend(model.network),
        Shard("x", "dna", "real", symbols, np.array([len(symbols)])),
    )
    (scratch / "tiny.fa").write_text(">x\nACGT\n")
    start = command("score", name, scratch / "tiny.fa")
    ours = len(symbols) / (command("score", name, data / REFERENCE) - start)
    theirs = len(symbols) / timed(lambda: list(scoring.score(backend, shard)))
    for way, mine, other, seconds in zip(("clock", "CPU"), ours, theirs, start, strict=True):
        print(f"score, {way}: {mine:,.0f} bases/s, {mine / other:.0%} of the evaluator's {other:,.0f}")
        print(f"  after {seconds:.1f} s to start")
    return bool(ours[0] >= LEAST_SHARE * theirs[0])


def variants(name: str, model: Model, data: Path, scratch: Path) -> bool:
    """A tenth are insertions, and a tenth deletions. The start is included."""
    [record] = sequences.records(data / REFERENCE)
    rng, bases, lines = random.Random(0), record.letters.decode(), []
    for at in sorted(rng.sample(range(len(bases) - 10), VARIANTS)):
        ref, size = bases[at], rng.randint(1, 6)
        insertion, deletion = (
            (ref, ref + "".join(rng.choices("ACGT", k=size))),
            (bases[at : at + size + 1], ref),
        )
        alleles = rng.choice([insertion, deletion, *[(ref, rng.choice("ACGT".replace(ref, "")))] * 8])
        lines.append("\t".join([record.id, str(at + 1), ".", *alleles]))
    (scratch / "calls.vcf").write_text("\n".join(lines))
    clock, cpu = command("variants", name, scratch / "calls.vcf", "--reference", data / REFERENCE)
    print(f"{VARIANTS:,} variants: {clock:.1f} s, {cpu:.1f} s of CPU")
    return bool(clock < MOST_SECONDS)


def genes(name: str, model: Model, data: Path, scratch: Path) -> bool:
    """The suite's measurement, on the genes that RefSeq annotates in a species that no example trains on."""
    found, strands = [], []
    with gzip.open(data / ANNOTATED, "rt") as file:
        for record in SeqIO.parse(file, "genbank"):
            forward = bytes(record.seq).upper()
            if forward.translate(None, b"ACGT"):
                continue
            strands.append(forward)
            reverse = reverse_complement(forward)
            for gene in (f for f in record.features if f.type == "CDS" and "translation" in f.qualifiers):
                start, end = int(gene.location.start), int(gene.location.end)
                if len(gene.location.parts) == 1 and (end - start) % 3 == 0:
                    on_reverse = nonsense.Gene(reverse, len(forward) - end, len(forward) - start)
                    found.append(
                        on_reverse if gene.location.strand < 0 else nonsense.Gene(forward, start, end)
                    )
    trial = nonsense.draw(found, CHANGES)
    assert trial
    ours, markov = (
        nonsense.auroc(read, trial)
        for read in (Reader.fastest(model.network).forks, nonsense.by_markov(strands))
    )
    for who, (value, low, high) in (("model", ours), ("Markov", markov)):
        print(
            f"nonsense below synonymous in {len(found):,} genes, {who}: AUROC {value:.3f} [{low:.3f}, {high:.3f}]"
        )
    return ours.low > max(markov.high, 0.5)


def serving(name: str, model: Model, data: Path, scratch: Path) -> bool:
    """Bytes generated a second, for one client and for many. Each asks for 400 after a DNA prompt."""

    async def rate(url: str, clients: int) -> float:
        async with aiohttp.ClientSession(url) as session:

            async def client(number: int) -> int:
                total = 0
                for seed in range(number * _REQUESTS, (number + 1) * _REQUESTS):
                    async with session.post(
                        "/v1/generate", json={"prompt": "ATGGCTAGT", "seed": seed}
                    ) as reply:
                        total += len((await reply.json())["output"])
                return total

            started = time.perf_counter()
            return sum(await asyncio.gather(*map(client, range(clients)))) / (time.perf_counter() - started)

    words = [DOGMA, "serve", name, "--port=0", "--no-observe", "--max-rate=100000"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stderr or () if line.startswith("Listening")).split()[-1]
            one, many = (max(asyncio.run(rate(url, clients)) for _ in range(3)) for clients in (1, CLIENTS))
        finally:
            server.terminate()
    print(f"serving: {one:,.0f} bytes/s for one client, {many:,.0f} for {CLIENTS}: {many / one:.1f} times")
    return many >= LEAST_GAIN * one


def main() -> None:
    parts = {part.__name__: part for part in (score, variants, genes, serving)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "--model", required=True, help="A pointer; except for serving, also a candidate or a folder."
    )
    parser.add_argument("--store")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    given = parser.parse_args()
    if given.store:
        os.environ["DOGMA_STORE"] = given.store
    with tempfile.TemporaryDirectory() as scratch:
        model = load(given.model)
        missed = [
            name for name in given.only if not parts[name](given.model, model, given.data, Path(scratch))
        ]
    sys.exit(f"Missed the target: {', '.join(missed)}." if missed else 0)


if __name__ == "__main__":
    main()
