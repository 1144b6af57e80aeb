"""Does the loop find better models than other searches do, for the same training?

    python -m benchmarks.search --data FOLDER

FOLDER holds `genomes/` and `text/`. Every search uses the built-in trainer, counts the FLOPs that it
reports, chooses by the same J, and has its one chosen model scored on the sealed split.
"""

import argparse
import json
import math
import os
import random
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from Bio import SeqIO
from xopen import xopen

from dogma.engine import history
from dogma.engine.checkout import check_out
from dogma.rules.mutation import derive_seed
from dogma.rules.objective import objective
from dogma_corpus.build import build
from dogma_corpus.shards import open_shards
from dogma_evaluator import scoring
from dogma_model import checkpoint
from dogma_model.fastest import fastest_backend
from dogma_protocol import trees
from dogma_protocol.builtin import MUTATION_BOUNDS, Hyperparameters
from dogma_protocol.contract import RECURSIVE_V2
from dogma_protocol.messages import ChallengeResult, Source, TrainRequest, TrainResult
from dogma_protocol.store import Store, open_store
from dogma_protocol.workload import Folders
from dogma_trainer.team import Team
from dogma_trainer.training import train
from tests.support.in_process import RealWorld

Scalars = dict[str, float]

ARCHITECTURE = {"width": 32, "layers": 2}
BATCHES = {"batchSize": 4, "sequenceLength": 128}
ROUND_BYTES = 128 * 512
ROUNDS, POPULATION, SEEDS = 24, 4, (1, 2, 3)
STARTS: dict[str, Scalars] = {
    "poor": Hyperparameters(learning_rate=0.0003, dropout=0.4).to_json(),
    "good": Hyperparameters().to_json(),
}
LOGARITHMIC = ("learningRate", "curriculumTemperature")
GENOMES = ("ecoli_dh1", "saureus_col", "mtuberculosis_h37rv")
# Bases of each genome, and bytes of text.
SIZES = {"train": 600_000, "validation": 6_000, "test": 6_000, "sealed": 40_000}


@dataclass(frozen=True)
class Outcome:
    bits: float  # Per byte of the sealed split.
    flops: float


@dataclass(frozen=True)
class Bench:
    """The corpus's splits in `folder`, and the built-in trainer and scoring on them."""

    folder: Path
    sources: list[Source]

    def train(
        self, scalars: Scalars, rounds: int, seed: int, parent: Path | None = None
    ) -> tuple[Path, float]:
        """The trainer's outputs, and its FLOPs."""
        job = Path(tempfile.mkdtemp(dir=self.folder))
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
            architecture=ARCHITECTURE,
            hyperparameters=scalars,
            budget=BATCHES | {"bytes": rounds * ROUND_BYTES},
            sources=self.sources,
        )
        (inputs / "request.json").write_bytes(request.to_bytes())
        with redirect_stdout(None):
            train(Folders(inputs, outputs), Team.alone())
        return outputs, json.loads((outputs / "result.json").read_text())["flops"]

    def objective(self, outputs: Path) -> float:
        metrics = {f"{split}Perplexity": self._perplexity(outputs, split) for split in ("validation", "test")}
        value = objective(RECURSIVE_V2.replace(probes=[]), ChallengeResult(metrics=dict(metrics)))
        return math.inf if value is None else float(value)

    def seal(self, outputs: Path, flops: float) -> Outcome:
        return Outcome(math.log2(self._perplexity(outputs, "sealed")), flops)

    def _perplexity(self, outputs: Path, split: str) -> float:
        backend, shards = (
            fastest_backend(checkpoint.load(outputs / "checkpoint")),
            open_shards(self.folder / split),
        )
        return scoring.perplexities(backend, split, shards, lambda scored: None)[0][f"{split}Perplexity"]


def prepare(data: Path, folder: Path, store: Store) -> Bench:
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
        for place, (split, size) in enumerate(SIZES.items()):
            add(genome, "dna", split, f">{split}\n{bases[place * 700_000 :][:size]}\n", 1)
    paragraphs = (data / "text" / "openstax_biology.jsonl").read_text().splitlines(keepends=True)
    random.Random(0).shuffle(paragraphs)
    for split, size in reversed(SIZES.items()):
        content = ""
        while paragraphs and len(content) < len(GENOMES) * size:
            content += paragraphs.pop()
        add("openstax", "text", split, content, len(GENOMES))
    (folder / "corpus.yaml").write_text(json.dumps({"name": "search", "version": "1", "sources": sources}))
    corpus = build(folder / "corpus.yaml", store).corpus
    for tree, place in ((corpus.train, "data"), (corpus.held_out, "."), (str(corpus.sealed), "sealed")):
        trees.fetch(store, tree, folder / place)
    drawn = [
        Source(name=s.name, provenance=s.provenance, weight=s.weight) for s in corpus.sources_in("train")
    ]
    return Bench(folder, drawn)


def draw(name: str, chance: random.Random) -> float:
    low, high = MUTATION_BOUNDS[name]
    return low * (high / low) ** chance.random() if name in LOGARITHMIC else chance.uniform(low, high)


def population(start: Scalars, seed: int) -> list[Scalars]:
    """The starting point, and random points within the loop's own bounds."""
    chance = random.Random(seed)
    return [start, *({name: draw(name, chance) for name in MUTATION_BOUNDS} for _ in range(POPULATION - 1))]


def fixed(bench: Bench, start: Scalars, seed: int) -> Iterator[tuple[str, Outcome]]:
    yield "fixed, one run", bench.seal(*bench.train(start, ROUNDS, seed))
    outputs, total = None, 0.0
    for number in range(ROUNDS):
        outputs, flops = bench.train(start, 1, derive_seed(seed, number), outputs)
        total += flops
    assert outputs
    yield "fixed, in rounds", bench.seal(outputs, total)


def random_search(bench: Bench, start: Scalars, seed: int) -> Iterator[tuple[str, Outcome]]:
    trials = [bench.train(scalars, ROUNDS // POPULATION, seed) for scalars in population(start, seed)]
    best = min((outputs for outputs, _ in trials), key=bench.objective)
    yield "random search", bench.seal(best, sum(flops for _, flops in trials))


def loop(bench: Bench, start: Scalars, seed: int) -> Iterator[tuple[str, Outcome]]:
    return evolve(bench, start, seed, {"the loop, half the compute": ROUNDS // 2, "the loop": ROUNDS})


def tuning_loop(bench: Bench, start: Scalars, seed: int) -> Iterator[tuple[str, Outcome]]:
    """The manual's settings for an unknown start. Each round but the first trains twice."""
    low, high = MUTATION_BOUNDS["learningRate"]
    mutations = {"learningRate": {"min": low, "max": high, "factors": [0.33, 3]}}
    stops = {"the loop with controls, half the compute": ROUNDS // 4, "the loop with controls": ROUNDS // 2}
    return evolve(bench, start, seed, stops, control=True, mutations=mutations)


def evolve(
    bench: Bench, start: Scalars, seed: int, stops: dict[str, int], **settings: object
) -> Iterator[tuple[str, Outcome]]:
    """With all gates but the probes, which a model of this size cannot pass."""
    store = shutil.copytree(bench.folder / "store", tempfile.mkdtemp(dir=bench.folder), dirs_exist_ok=True)
    world = RealWorld(open_store(store), "search:1")
    world.pointer["contract"] = {"name": "no-probes", "extends": RECURSIVE_V2.name, "probes": []}
    budget = BATCHES | {"bytes": ROUND_BYTES}
    world.cycle.update(architecture=ARCHITECTURE, hyperparameters=start, budget=budget, seed=seed, **settings)
    for label, rounds in stops.items():
        world.cycle["rounds"] = rounds
        world.settle()
        outputs = Path(tempfile.mkdtemp(dir=bench.folder))
        check_out(world.facts, world.state.live.model, outputs / "checkpoint")
        results = [dossier.assessment.evidence.training.result for dossier in history.dossiers(world.facts)]
        flops = sum(world.facts.result(result, TrainResult).flops for result in results)
        promoted, scalars = world.phases().count("Promoted"), world.proposal(world.live).hyperparameters
        print(f"Seed {seed}: {promoted} promotions in {rounds} rounds, ending at {scalars}", file=sys.stderr)
        yield label, bench.seal(outputs, flops)


def pbt(bench: Bench, start: Scalars, seed: int) -> Iterator[tuple[str, Outcome]]:
    """Ray Tune's defaults, but synchronous, so that one process can take the members in turn."""
    import numpy as np
    from ray import tune
    from ray.tune.schedulers import PopulationBasedTraining
    from ray.tune.search.basic_variant import BasicVariantGenerator

    ledger = Path(tempfile.mkdtemp(dir=bench.folder)) / "flops"

    class Member(tune.Trainable):
        """A checkpoint names the trainer's outputs, which hold the weights and the optimizer's state."""

        def setup(self, config: Scalars) -> None:
            self.outputs: Path | None = None

        def reset_config(self, new_config: Scalars) -> bool:
            self.setup(new_config)
            return True

        def step(self) -> dict[str, Any]:
            self.outputs, flops = bench.train(self.config, 1, derive_seed(seed, self.iteration), self.outputs)
            with ledger.open("a") as file:
                print(flops, file=file)
            return {"J": bench.objective(self.outputs), "outputs": str(self.outputs)}

        def save_checkpoint(self, checkpoint_dir: str) -> dict[str, Any]:
            return {"outputs": self.outputs}

        def load_checkpoint(self, saved: Any) -> None:
            self.outputs = saved["outputs"]

    random.seed(seed)
    np.random.seed(seed)
    space = {
        n: (tune.loguniform if n in LOGARITHMIC else tune.uniform)(*b) for n, b in MUTATION_BOUNDS.items()
    }
    scheduler = PopulationBasedTraining(
        time_attr="training_iteration",
        perturbation_interval=1,
        hyperparam_mutations=dict(space),
        custom_explore_fn=lambda scalars: {
            n: float(np.clip(v, *MUTATION_BOUNDS[n])) for n, v in scalars.items()
        },
        synch=True,
    )
    tuner = tune.Tuner(
        Member,
        param_space=space,
        tune_config=tune.TuneConfig(
            metric="J",
            mode="min",
            scheduler=scheduler,
            search_alg=BasicVariantGenerator(points_to_evaluate=population(start, seed)),
            num_samples=POPULATION,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(
            stop={"training_iteration": ROUNDS // POPULATION}, storage_path=str(ledger.parent), verbose=0
        ),
    )
    with redirect_stdout(sys.stderr):
        results = tuner.fit()
    spent = list(map(float, ledger.read_text().split()))
    if results.errors or len(spent) != ROUNDS:
        sys.exit(f"PBT trained {len(spent)} rounds, not {ROUNDS}. Errors: {results.errors}")
    best = Path(results.get_best_result().metrics["outputs"])
    yield "Ray Tune's PBT", bench.seal(best, sum(spent))


SEARCHES = {"fixed": fixed, "random": random_search, "pbt": pbt, "loop": loop, "tuning": tuning_loop}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", choices=SEARCHES, nargs="+", default=list(SEARCHES))
    options = parser.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "RAY_USAGE_STATS_ENABLED": "0"}
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Despite its name, this keeps Ray on loopback.
    with tempfile.TemporaryDirectory() as scratch:
        bench = prepare(options.data, Path(scratch), open_store(f"{scratch}/store"))
        print("| search | start | FLOPs | sealed bits per byte | by seed |\n|---|---|--:|--:|---|")
        for search in options.only:
            with ray_running() if search == "pbt" else nullcontext():
                for name, start in STARTS.items():
                    runs = [dict(SEARCHES[search](bench, start, seed)) for seed in SEEDS]
                    for label in runs[0]:
                        bits = [run[label].bits for run in runs]
                        flops, each = (
                            max(run[label].flops for run in runs),
                            ", ".join(f"{b:.4f}" for b in bits),
                        )
                        print(
                            f"| {label} | {name} | {flops:.3g} | {statistics.mean(bits):.4f} | {each} |",
                            flush=True,
                        )


@contextmanager
def ray_running() -> Iterator[None]:
    import ray

    ray.init(
        "local",
        num_cpus=1,
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        logging_level="ERROR",
        log_to_driver=False,
    )
    try:
        yield
    finally:
        ray.shutdown()


if __name__ == "__main__":
    main()
