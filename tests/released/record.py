"""`python -m tests.released.record RELEASE` stores a real run and the seeded ones, for later releases to open."""

import json
import os
import random
import sys
import tarfile
import tempfile
from datetime import timedelta
from pathlib import Path

from dogma.api.pointer import Request, Retention
from dogma.client import Pointer, Trace
from dogma.followers.notifying import NoticeFollower
from dogma.followers.prometheus import reading_of
from dogma.followers.stalls import StallFollower
from dogma.followers.watch import WatchFollower
from dogma.ledger import history, usage
from dogma.ledger.events import Usage
from dogma.loop.reconcile import carry_out
from dogma.loop.runner import Failure
from dogma.status.stalls import StallNote
from dogma.tools import erasure
from dogma.tools.prune import Pruner
from dogma_corpus.build import build
from dogma_protocol.store import open_store
from tests.production.support import OWN, Production
from tests.proof.support import key_pair
from tests.released import seeded
from tests.support.in_process import RealWorld

HERE = Path(__file__).parent
NOTES = "recorded.json"  # Beside the store: the last specs, and what the release itself read there.
CONTRACT = {"name": "no-probes", "extends": "dogma-recursive-v2", "probes": []}
_NOTES_OF_0_1_0 = {
    "pointer": {
        "heldOut": "bases:1",
        "contract": CONTRACT | {"minImprovement": 0.0001},
        "approval": "Manual",
    },
    "cycle": {
        "data": "bases:1",
        "architecture": {"width": 8, "layers": 1},
        "budget": {"bytes": 4096, "batchSize": 4, "sequenceLength": 64},
        "rounds": 5,
    },
    "phases": ["Promoted", "Withdrawn", "Rejected", "Held", "Challenging"],
    "moves": ["promote", "promote", "rollback", "release"],
    "live": "evolve-1",
}


class Recorded(RealWorld, Production):
    """Real audits, training and scoring. The deliverer, Prometheus and the Jobs' times are made up."""

    def finish(self, task):
        if task.job.stage == "deliver":
            return Production.finish(self, task)
        used = Usage(attempts=1, queue_seconds=1, seconds=60, cpu_seconds=120, gpu_seconds=60)
        usage.note(self.ledger(), task.subject, task.job, "succeeded", "", used)
        return super().finish(task)

    def watch(self, errors):
        def read(watch, query, model, times):
            return [reading_of(query, time, [errors]) for time in times]

        self.deliver()
        self.wait(60)
        WatchFollower(self.ledger(), read, lambda: self.now).watch(self.view, self.spec.watch)
        self.deliver()


def world_on(folder):
    """With the specs as they stood at the end of the recording."""
    world = Recorded(open_store(str(folder)), "bases:1")
    world.notes = json.loads((folder / NOTES).read_text()) if (folder / NOTES).exists() else _NOTES_OF_0_1_0
    world.pointer.update(world.notes["pointer"])
    world.cycle.update(world.notes["cycle"])
    return world


def _write_bases(folder, name):
    """Uneven bases, so that a tiny model beats a blind guess."""
    bases = "".join(random.Random(name).choices("ACGT", (4, 1, 1, 3), k=4000))
    (folder / f"{name}.fa").write_text(f">{name}\n{bases}\n")


def _night(world, folder, number):
    _write_bases(folder, f"train-{number}")
    build(folder / "corpus.yaml", world.store)
    world.cycle["rounds"] += 1
    world.settle()


def _approve(world, candidate):
    request = Request(action="approve", candidate=candidate, by="owner", reason="a test")
    carry_out(world.ledger(), request, lambda: world.now)


def told_by(world):
    """The occasions of which new followers tell the receivers, if the stored stalls began an hour ago."""
    told = []
    given = world.ledger(), lambda _, notice: told.append(notice.occasion), sys.exit, lambda: world.now
    NoticeFollower(*given).notify(world.view, world.spec.notify)
    stalls = dict.fromkeys(StallNote(world.ledger()).read(), world.now - timedelta(hours=1))
    StallFollower(*given).notify(stalls, world.spec.notify)
    return told


def record(folder):
    """Three versions of a corpus, each of which makes a model that goes live, then rounds with trials."""
    os.environ["DOGMA_SIGNING_KEY"] = str(key_pair(folder))
    real = {"kind": "dna", "provenance": "real", "origin": "a test"}
    sources = [real | {"name": n, "path": f"{n}*.fa", "split": n} for n in ("train", "validation", "test")]
    (folder / "corpus.yaml").write_text(json.dumps({"name": "bases", "sources": sources}))
    world = Recorded(open_store(str(folder / "store")), "bases:1")
    world.pointer.update(
        # The margin lets fresher data win, so that these promotions depend on no rounding.
        contract=CONTRACT | {"margin": 1},
        deliver=[OWN],
        watch={
            "prometheus": "http://prometheus",
            "queries": [{"name": "errors", "query": "errors", "atMost": 0.1}],
            "duration": "60s",
            "interval": "20s",
        },
        notify=[{"name": "team", "chat": {"name": "hooks", "key": "url"}}],
    )
    world.cycle.update(
        data="bases:latest",
        architecture={"family": "turning-recurrence", "width": 8, "layers": 1},
        budget={"bytes": 16384, "batchSize": 4, "sequenceLength": 32},
    )
    for split in ("validation", "test"):
        _write_bases(folder, split)
    _night(world, folder, 1)
    world.watch(errors=0)

    world.pointer["approval"] = "Manual"
    _night(world, folder, 2)
    _approve(world, "evolve-2")
    world.outcome = Failure("Crashed", "The target is away.")
    world.deliver()
    world.outcome = None
    world.couriers.cancel_others(set())
    world.watch(errors=1)
    world.request("release")

    _night(world, folder, 3)
    _approve(world, "evolve-3")
    world.watch(errors=0)
    Pointer("dna", world.store).observe([Trace(correct=False)])

    world.cycle["rounds"] += 4
    world.settle()
    Pruner(world.ledger()).prune(Retention(keep=0, keep_ever_live=False))
    erasure.delete(world.store, [erasure.find(world.store, "bases:2", "default")])
    world.cycle["rounds"] += 1
    while f"evolve-{world.cycle['rounds']}" not in world.started("challenge"):  # It stays in flight.
        for task in world.runner.running:
            world.finish(task)
        world.reconcile()
    world.cycles["stalled"] = {"livePointer": "dna", "data": "missing:1"}
    StallNote(world.ledger()).keep(world.reconcile())
    assert {"Promoted", "Stalled"} <= set(told_by(world))

    notes = {
        "pointer": world.pointer,
        "cycle": world.cycle,
        "phases": world.phases(),
        "moves": [move.action for move in history.moves(world.view)],
        "live": world.live,
    }
    (folder / "store" / NOTES).write_text(json.dumps(notes))
    (folder / "key.pub").rename(folder / "store/key.pub")


if __name__ == "__main__":
    release = sys.argv[1]
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch))
        with tarfile.open(HERE / f"{release}.tar.xz", "x:xz") as archive:
            archive.add(Path(scratch, "store"), ".")
    seeded.record(release)
