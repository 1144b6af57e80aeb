"""Seeded runs of the engine, which `record` stores for later releases to verify."""

import io
import json
import math
import random
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

from dogma.loop.runner import Failure
from dogma.tools.importing import import_model
from dogma_protocol.errors import DogmaError
from tests.support.world import World, register, scores

HERE = Path(__file__).parent
SEEDS = (0, 1, 2, 3, 4, 5, 7, 12)
OWN = {"name": "own", "extends": "dogma-recursive-v2"}
CONTRACTS = [{}, OWN | {"minImprovement": 0.05}, OWN | {"confidence": 0.95}]


def run(seed):
    """Rounds in parallel, controls, flawed models, new policies, an import, restarts and every request."""
    world, dice = World(), random.Random(seed)
    register(world.store, "other:1", held_out="other")
    world.cycle.update(rounds=24, parallelism=1 + seed % 3, control=seed % 4 == 1)
    if seed % 5 == 2:
        world.cycles["wide"] = world.cycle | {"architecture": {"width": 128}, "rounds": 6}
    if seed % 4 == 3:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "weights").write_text("imported")
            import_model(world.ledger(), Path(folder), "production", None, lambda: world.now)
    for step in range(90):
        world.reconcile()
        if running := world.runner.running:
            task = dice.choice(sorted(running, key=lambda task: (task.subject, task.job.stage)))
            if task.job.stage == "challenge":
                is_first = not world.state.live or task.subject not in world.scores
                world.scores[task.subject] = _result(dice, 9 - step / 30, may_crash=is_first)
            world.finish(task)
        if step > 10 and dice.random() < 0.2:
            world.reconcile()
            _interfere(world, dice)
    return world


def _result(dice, level, may_crash):
    flaw = dice.choice([None] * 12 + ["probe", "probe", "attention", "crash"])
    if flaw == "crash" and may_crash:
        return Failure("Crashed", "The evaluator exited with code 1.")
    nats = [round(math.log(level) + dice.gauss(0, 0.05), 3) for _ in range(24)]
    result = scores(math.exp(sum(nats) / 24), failing=["self-critique"] * (flaw == "probe"))
    result["architecture"]["attention"] = flaw == "attention"
    return result | {"blocks": {name: {"totals": nats, "sizes": [1] * 24} for name in result["metrics"]}}


def _interfere(world, dice):
    action = dice.choice(["rollback", "release", "release", "approve", "approve", "policy", "restart"])
    held = [each.model.candidate for each in world.state.held]
    if action == "policy":
        world.pointer.update(
            contract=dice.choice(CONTRACTS),
            heldOut=dice.choice(["data:1", "other:1"]),
            approval=dice.choice(["Automatic", "Automatic", "Manual"]),
        )
    elif action == "restart":
        world.restart()
    elif held or action != "approve":
        with suppress(DogmaError):
            world.request(action, dice.choice(held) if action == "approve" else None)


def stored(release):
    """A World on each store that a release recorded."""
    with tarfile.open(HERE / f"{release}-seeded.tar.xz") as archive:
        for member in archive:
            world = World()
            world.store.values = {k: v.encode() for k, v in json.load(archive.extractfile(member)).items()}
            yield world


def record(release):
    with tarfile.open(HERE / f"{release}-seeded.tar.xz", "x:xz") as archive:
        for seed in SEEDS:
            data = json.dumps({key: value.decode() for key, value in run(seed).store.values.items()}).encode()
            member = tarfile.TarInfo(f"{seed}.json")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
