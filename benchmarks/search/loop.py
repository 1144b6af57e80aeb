"""The real engine, with all gates but the probes, which a model of this size cannot pass."""

import math
import shutil
import sys
from fractions import Fraction

from benchmarks.search.setting import BATCHES, ROUND_STEPS, STEP_BYTES, Bench, Cost, Outcome, Scalars
from dogma.client import Pointer
from dogma.ledger import history
from dogma_protocol import jobs
from dogma_protocol.contract import RECURSIVE_V2
from dogma_protocol.jobs import Job
from dogma_protocol.messages import TrainResult
from dogma_protocol.store import open_store
from tests.support.in_process import RealWorld
from tests.support.world import World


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
    spend(world, rounds, "bytes")
    outputs = bench.scratch()
    Pointer("dna", world.store).pull(outputs / "checkpoint")
    cost = Cost(
        training=sum(
            world.view.result(jobs.find_manifest(world.store, job.id).result, TrainResult).flops
            for job in started(world, "train")
        ),
        evaluation=sum(
            bench.scoring_flops(outputs, "validation", *["test"] * ("heldout" in job.inputs))
            for job in started(world, "challenge")
        ),
    )
    promoted, live = world.phases().count("Promoted"), world.proposal(world.live)
    print(
        f"Seed {seed}: {promoted} promotions in {world.cycle['rounds']} rounds; "
        f"{live.candidate} is live, at {live.hyperparameters}",
        file=sys.stderr,
    )
    for past in history.candidates(world.view):
        for trial in past.proposed.trials:
            said = f"{trial.mutation.describe()}: {trial.describe()}, which gained {trial.progress:.3g}"
            print(f"  {past.proposal.candidate} tried {said}", file=sys.stderr)
    return bench.seal(outputs, cost)


def spend(world: World, rounds: int, amount: str) -> None:
    """Runs a Cycle, and takes a round off it for each round's worth of `budget[amount]` that its trials use."""

    def worth(job: Job) -> Fraction:
        return Fraction(job.request["budget"][amount], world.cycle["budget"][amount])

    while world.reconcile() and (running := world.runner.running):
        world.finish(running[0])
        trials = [job for job in started(world, "train") if "-trial-" in job.request["candidate"]]
        world.cycle["rounds"] = rounds - math.ceil(sum(map(worth, trials)))
    if (spent := sum(map(worth, started(world, "train")))) > rounds:
        raise RuntimeError(f"The loop spent {float(spent)} rounds' worth, not {rounds}.")


def started(world: World, stage: str) -> list[Job]:
    return [task.job for task in world.runner.started if task.job.stage == stage]
