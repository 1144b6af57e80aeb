"""The corpus, the model, the budget and the starts that every search shares, and the count of what it spends."""

import json
import math
import random
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from Bio import SeqIO
from xopen import xopen

from dogma_corpus.build import build
from dogma_corpus.shards import open_shards
from dogma_evaluator import scoring
from dogma_model import checkpoint
from dogma_model.fastest import fastest_backend
from dogma_protocol import trees
from dogma_protocol.builtin import MUTATION_BOUNDS, Hyperparameters
from dogma_protocol.contract import RECURSIVE_V2
from dogma_protocol.messages import Source, TrainRequest
from dogma_protocol.records import Json, Record
from dogma_protocol.store import open_store
from dogma_protocol.workload import Folders
from dogma_trainer.team import Team
from dogma_trainer.training import train

Scalars = dict[str, float]

BATCHES = {"batchSize": 4, "sequenceLength": 128}
ROUND_STEPS, STEP_BYTES = 128, 512
STARTS: dict[str, Scalars] = {
    "poor": Hyperparameters(learning_rate=0.0003, dropout=0.4).to_json(),
    "good": Hyperparameters().to_json(),
    "high": Hyperparameters(learning_rate=MUTATION_BOUNDS["learningRate"][1]).to_json(),
}
GENOMES = ("ecoli_dh1", "saureus_col", "mtuberculosis_h37rv")
# Bases of each genome, and bytes of text.
SIZES = {"train": 600_000, "validation": 6_000, "test": 6_000, "sealed": 40_000}


class Size(Record):
    width: int = 32
    rounds: int = 24  # The whole budget of a search.

    @property
    def architecture(self) -> dict[str, int]:
        return {"width": self.width, "layers": 2}


class Cost(Record):
    training: float  # FLOPs, as the trainer reports them.
    evaluation: float  # FLOPs of scoring the validation and test splits.


class Outcome(Record):
    bits: float  # Per byte, or image, of the sealed split.
    cost: Cost
    seconds: float = 0


@dataclass(frozen=True)
class Bench:
    """The corpus's splits in `folder`, and the built-in trainer and scoring on them."""

    folder: Path
    sources: list[Source]
    size: Size

    starts: ClassVar = STARTS
    bounds: ClassVar = MUTATION_BOUNDS
    logarithmic: ClassVar[tuple[str, ...]] = ("learningRate", "curriculumTemperature")
    amount: ClassVar = "bytes"  # What a budget counts.

    @property
    def stages(self) -> dict[str, Callable[[Folders], None]]:
        """In place of the built-in workloads."""
        return {}

    def budget(self, steps: int) -> Json:
        return BATCHES | {"bytes": steps * STEP_BYTES}

    def fit(self, folders: Folders) -> None:
        with redirect_stdout(None):
            train(folders, Team.alone())

    def specs(self, start: Scalars) -> tuple[Json, Json]:
        """For the LivePointer and the Cycle. No model this small passes the probes."""
        return {"contract": {"name": "no-probes", "extends": RECURSIVE_V2.name, "probes": []}}, {
            "architecture": self.size.architecture,
            "hyperparameters": start,
            "budget": self.budget(ROUND_STEPS),
        }

    def scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def train(self, scalars: Scalars, steps: int, seed: int, parent: Path | None = None) -> Path:
        """The trainer's outputs."""
        job = self.scratch()
        inputs, outputs = job / "in", job / "out"
        inputs.mkdir()
        outputs.mkdir()
        (inputs / "data").symlink_to(self.folder / "data")
        if parent:
            (inputs / "parent").symlink_to(parent)
        request = TrainRequest(
            candidate="trial",
            round=1,
            seed=seed,
            architecture=self.size.architecture,
            hyperparameters=scalars,
            budget=self.budget(steps),
            sources=self.sources,
        )
        (inputs / "request.json").write_bytes(request.to_bytes())
        self.fit(Folders(inputs, outputs))
        return outputs

    def perplexity(self, outputs: Path, split: str) -> float:
        backend = fastest_backend(checkpoint.load(outputs / "checkpoint"))
        scores, _ = scoring.perplexities(
            backend, split, open_shards(self.folder / split), lambda scored: None
        )
        return scores[f"{split}Perplexity"]

    def scoring_flops(self, outputs: Path, *splits: str) -> float:
        """A forward pass is a third of a training step."""
        symbols = sum(len(shard.symbols) for split in splits for shard in open_shards(self.folder / split))
        return (
            symbols * checkpoint.load(outputs / "checkpoint").training_flops_per_byte(scoring.BLOCK_BYTES) / 3
        )

    def seal(self, outputs: Path, cost: Cost) -> Outcome:
        return Outcome(bits=math.log2(self.perplexity(outputs, "sealed")), cost=cost)


def round_seed(seed: int, number: int) -> int:
    return random.Random(f"{seed}/{number}").getrandbits(31)


class Account:
    """Trains and scores for one search. It counts in a file, since Ray's trials run in other processes."""

    def __init__(self, bench: Bench) -> None:
        self._bench, self._file = bench, bench.scratch() / "costs.jsonl"
        self._file.touch()

    def train(self, scalars: Scalars, rounds: int, seed: int, parent: Path | None = None) -> Path:
        outputs = self._bench.train(scalars, rounds * ROUND_STEPS, seed, parent)
        self._charge(rounds=rounds, training=json.loads((outputs / "result.json").read_text())["flops"])
        return outputs

    def train_round(self, scalars: Scalars, number: int, seed: int, parent: Path | None) -> Path:
        """Every trial of one search reads the same batches in its round of that number."""
        return self.train(scalars, 1, round_seed(seed, number), parent)

    def objective(self, outputs: Path) -> float:
        """The loop's J, without the probes."""
        weights = {metric.name.removesuffix("Perplexity"): metric.weight for metric in RECURSIVE_V2.metrics}
        self._charge(evaluation=self._bench.scoring_flops(outputs, *weights))
        return sum(weight * self._bench.perplexity(outputs, split) for split, weight in weights.items())

    @property
    def rounds_left(self) -> int:
        return self._bench.size.rounds - int(self._total("rounds"))

    def close(self, chosen: Path) -> Outcome:
        if self.rounds_left:
            raise RuntimeError(f"The search ended with {self.rounds_left} rounds left, not 0.")
        return self._bench.seal(chosen, Cost(**{name: self._total(name) for name in Cost.model_fields}))

    def _charge(self, **amounts: float) -> None:
        with self._file.open("a") as file:
            print(json.dumps(amounts), file=file)

    def _total(self, name: str) -> float:
        return float(sum(json.loads(line).get(name, 0) for line in self._file.read_text().splitlines()))


def prepare(data: Path, folder: Path, size: Size) -> Bench:
    """Three bacteria and a textbook, with equal weight on DNA and on text."""
    sources = []

    def add(name: str, kind: str, split: str, content: str, weight: int) -> None:
        path = folder / f"{name}-{split}.{'fa' if kind == 'dna' else 'jsonl'}"
        path.write_text(content)
        known = {"name": f"{name}-{split}", "path": path.name, "kind": kind, "split": split, "weight": weight}
        sources.append(known | {"provenance": "real", "origin": name})

    for genome in GENOMES:
        with xopen(data / "genomes" / f"{genome}.fa.gz") as file:
            bases = str(next(SeqIO.parse(file, "fasta")).seq)
        for place, (split, length) in enumerate(SIZES.items()):
            add(genome, "dna", split, f">{split}\n{bases[place * 700_000 :][:length]}\n", 1)
    paragraphs = (data / "text" / "openstax_biology.jsonl").read_text().splitlines(keepends=True)
    random.Random(0).shuffle(paragraphs)
    for split, length in reversed(SIZES.items()):
        content = ""
        while paragraphs and len(content) < len(GENOMES) * length:
            content += paragraphs.pop()
        add("openstax", "text", split, content, len(GENOMES))
    (folder / "corpus.yaml").write_text(json.dumps({"name": "search", "version": "1", "sources": sources}))
    return Bench(folder, built(folder), size)


def built(folder: Path) -> list[Source]:
    """Builds the folder's corpus.yaml, lays its splits out beside it, and returns what is trained on."""
    store = open_store(str(folder / "store"))
    corpus = build(folder / "corpus.yaml", store).corpus
    for tree, place in ((corpus.train, "data"), (corpus.held_out, "."), (str(corpus.sealed), "sealed")):
        trees.fetch(store, tree, folder / place)
    return [Source(name=s.name, provenance=s.provenance, weight=s.weight) for s in corpus.sources_in("train")]
