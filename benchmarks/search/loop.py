"""The real engine, with all gates but the probes."""

import shutil
import sys

from benchmarks.search.setting import Bench, Cost, Outcome, Scalars
from dogma.client import Pointer
from dogma.ledger import history
from dogma_protocol import jobs
from dogma_protocol.jobs import Job
from dogma_protocol.messages import TrainResult
from dogma_protocol.store import open_store
from tests.support.in_process import RealWorld
from tests.support.world import World


def loop(bench: Bench, start: Scalars, seed: int, *, share: int) -> Outcome:
    """With 1/`share` of the budget."""
    store = shutil.copytree(bench.folder / "store", bench.scratch(), dirs_exist_ok=True)
    world, rounds = RealWorld(open_store(str(store)), "search:1"), bench.size.rounds // share
    pointer, cycle = bench.specs(start)
    world.pointer |= pointer
    world.cycle.update(cycle, seed=seed, rounds=rounds)
    world.stages |= bench.stages
    spend(world, rounds, bench.amount)
    outputs = bench.scratch()
    Pointer("dna", world.store).pull(outputs / "checkpoint")
    cost = Cost(
        training=sum(
            world.view.result(jobs.find_manifest(world.store, job.id).result, TrainResult).flops
            for job in started(world, "train")
        ),
        evaluation=sum(bench.scoring_flops(outputs, *_splits(job)) for job in started(world, "challenge")),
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
    """Runs until rounds and trials have used `rounds` times `budget[amount]`. The last round takes what is left."""
    each, is_cut = world.cycle["budget"][amount], False

    def left() -> int:
        return int(rounds * each - sum(job.request["budget"][amount] for job in started(world, "train")))

    while world.reconcile() and (running := world.runner.running):
        if world.state.in_flight and left() < 2 * each and not is_cut:
            world.cycle["rounds"] = world.state.counts("evolve").round + (left() > 0)
            world.cycle["budget"][amount], is_cut = left() or each, True
        world.finish(running[0])
    if left():
        raise RuntimeError(f"The loop ended with {left()} {amount} left, not 0.")


def started(world: World, stage: str) -> list[Job]:
    return [task.job for task in world.runner.started if task.job.stage == stage]


def _splits(challenge: Job) -> list[str]:
    return [
        split for split in ("validation", "test") if {"heldout", f"heldout/{split}"} & challenge.inputs.keys()
    ]
