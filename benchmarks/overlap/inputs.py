"""The overlap benchmark's inputs: planted homologs, windows of real genomes, and a large corpus."""

import random
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from dogma_corpus.files import InputFile
from dogma_corpus.reading import Reader
from dogma_protocol.bases import reverse_complement

BACTERIA = (
    "ecoli_mg1655.fa.gz",
    "saureus_col.fa.gz",
    "vcholerae_n16961.fa.gz",
    "mtuberculosis_h37rv.fa.gz",
    "leptospira_contigs.gb.gz",
)
IDENTITIES = (90, 85, 80, 75)
PLANTED_EACH, SHUFFLED = 750, 2000
QUERY, COPY = 500, 200


def sequences(*paths: Path) -> list[bytes]:
    """Clean upper-case stretches, so that every tool is given the same bases."""
    files = [InputFile(path, path.name, str(path)) for path in paths]
    return [piece.symbols for file in files for piece, _ in Reader("dna").pieces(file)]


def write_fasta(path: Path, records: Iterable[tuple[str, bytes]]) -> Path:
    with path.open("wb") as file:
        for name, bases in records:
            file.write(f">{name}\n".encode())
            file.writelines(bases[at : at + 80] + b"\n" for at in range(0, len(bases), 80))
    return path


def numbered(records: Iterable[bytes]) -> Iterator[tuple[str, bytes]]:
    return ((f"r{number}", bases) for number, bases in enumerate(records))


def mutate(bases: bytes, identity: float, rng: random.Random) -> bytes:
    """Edits each base with probability 1 - identity. A tenth of the edits are indels."""
    edited = bytearray()
    for base in bases:
        if rng.random() < identity:
            edited.append(base)
        elif (kind := rng.random()) < 0.9:
            edited.append(rng.choice([other for other in b"ACGT" if other != base]))
        elif kind < 0.95:
            edited += bytes([base, rng.choice(b"ACGT")])
    return bytes(edited)


def planted(
    genomes: list[bytes], seed: int, flank_odds: Sequence[float] | None = None
) -> Iterator[tuple[str, bytes]]:
    """Random queries, each hiding a mutated or shuffled copy from either strand. The name says which."""
    rng = random.Random(seed)
    weights = [max(len(genome) - COPY, 0) for genome in genomes]
    labels = [str(identity) for identity in IDENTITIES] * PLANTED_EACH + ["shuffled"] * SHUFFLED
    for number, label in enumerate(labels):
        genome = rng.choices(genomes, weights)[0]
        start = rng.randrange(len(genome) - COPY)
        copy = genome[start : start + COPY]
        copy = bytes(rng.sample(copy, COPY)) if label == "shuffled" else mutate(copy, int(label) / 100, rng)
        if rng.random() < 0.5:
            copy = reverse_complement(copy)
        flanks = bytes(rng.choices(b"ACGT", flank_odds, k=QUERY - len(copy)))
        cut = rng.randrange(len(flanks))
        yield f"{label}_{number}", flanks[:cut] + copy + flanks[cut:]


def composition(percent: int) -> list[float]:
    """The odds of A, C, G and T, where A and T are that share of the bases."""
    return [share / 200 for share in (percent, 100 - percent, 100 - percent, percent)]


def random_bases(seed: int, size: int, odds: Sequence[float]) -> bytes:
    return np.random.default_rng(seed).choice(np.frombuffer(b"ACGT", np.uint8), size, p=odds).tobytes()


def windows(genomes: list[bytes], most: int = 5000) -> list[bytes]:
    tiles = [g[at : at + QUERY] for g in genomes for at in range(0, len(g) - QUERY + 1, QUERY)]
    return random.Random(0).sample(tiles, min(most, len(tiles)))


def relatives(genomes: list[bytes], size: int) -> Iterator[bytes]:
    """`size` bases of copies of the genomes, each with a tenth of its bases redrawn."""
    rng = np.random.default_rng(0)
    while True:
        for genome in genomes:
            copy = np.frombuffer(genome[:size], np.uint8).copy()
            places = rng.integers(len(copy), size=len(copy) // 10)
            copy[places] = rng.choice(np.frombuffer(b"ACGT", np.uint8), len(places))
            yield copy.tobytes()
            if not (size := size - len(copy)):
                return


def write_chromosomes(path: Path, size: int, count: int = 4) -> Path:
    """Random bases, in records as long as the longest human chromosome when there is 1 Gbp."""
    rng, lines = np.random.default_rng(0), size // count // 80
    with path.open("wb") as file:
        for number in range(count):
            file.write(f">chr{number}\n".encode())
            for done in range(0, lines, 100_000):
                codes = rng.integers(4, size=(min(100_000, lines - done), 81), dtype=np.uint8)
                codes[:, -1] = 4
                file.write(codes.tobytes().translate(b"ACGT\n".ljust(256)))
    return path
