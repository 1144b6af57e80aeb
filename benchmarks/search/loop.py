"""The real engine, with all gates but the probes, which a model of this size cannot pass."""

import shutil
import sys

from benchmarks.search.setting import BATCHES, ROUND_STEPS, STEP_BYTES, Bench, Cost, Outcome, Scalars
from dogma.client import Pointer
from dogma.ledger import history
from dogma_protocol.contract import RECURSIVE_V2
from dogma_protocol.messages import TrainResult
from dogma_protocol.store import open_store
from tests.support.in_process import RealWorld


def loop(bench: Bench, start: Scalars, seed: int, *, share: int) -> Outcome:
    """With 1/`share` of the budget."""
    store = shutil.copytree(bench.folder / "store", bench.scratch(), dirs_exist_ok=True)
    world, rounds = RealWorld(open_store(str(store)), "search:1"), bench.size.rounds // share
    world.pointer["contract"] = {"name": "no-probes", "extends": RECURSIVE_V2.name, "probes": []}
    world.cycle.update(
        architecture=bench.size.architecture,
        hyperparameters=start,
        budget=BATCHES | {"bytes": ROUND_STEPS * STEP_BYTES},
        seed=seed,
        rounds=rounds,
    )
    world.settle()
    outputs = bench.scratch()
    Pointer("dna", world.store).pull(outputs / "checkpoint")
    results = [past.assessment.evidence.training.result for past in history.candidates(world.view)]
    cost = Cost(
        training=sum(world.view.result(result, TrainResult).flops for result in results),
        evaluation=len(world.started("challenge")) * bench.scoring_flops(outputs, "validation", "test"),
    )
    promoted, scalars = world.phases().count("Promoted"), world.proposal(world.live).hyperparameters
    print(f"Seed {seed}: {promoted} promotions in {rounds} rounds, ending at {scalars}", file=sys.stderr)
    return bench.seal(outputs, cost)
