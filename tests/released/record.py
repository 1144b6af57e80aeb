"""`python -m tests.released.record NAME` stores a small real run, for all later releases to open."""

import random
import sys
import tarfile
import tempfile
from pathlib import Path

from dogma.api.pointer import Retention
from dogma.tools.prune import Pruner
from dogma_corpus.build import build
from dogma_protocol.store import open_store
from tests.support.in_process import RealWorld

HERE = Path(__file__).parent
CONTRACT = {"name": "no-probes", "extends": "dogma-recursive-v2", "probes": []}
CYCLE = {
    "architecture": {"width": 8, "layers": 1},
    "budget": {"bytes": 4096, "batchSize": 4, "sequenceLength": 64},
    "rounds": 5,
}


def world_on(folder):
    """With the specs as they stood at the end of the recording."""
    world = RealWorld(open_store(str(folder)), "bases:1")
    world.pointer.update(contract=CONTRACT | {"minImprovement": 0.0001}, approval="Manual")
    world.cycle.update(CYCLE)
    return world


def record(folder):
    """Promotions, a rollback, a new policy, a retirement, a held candidate, and one that is only trained."""
    (folder / "bases.fa").write_text(f">random\n{''.join(random.Random(1).choices('ACGT', k=60_000))}\n")
    source = "{name: bases, path: bases.fa, kind: dna, provenance: real, origin: a test}"
    (folder / "corpus.yaml").write_text(f"{{name: bases, version: '1', sources: [{source}]}}")
    world = world_on(folder / "store")
    build(folder / "corpus.yaml", world.store)
    final = dict(world.pointer)
    world.pointer.update(contract=CONTRACT, approval="Automatic")
    world.cycle["rounds"] = 3
    world.settle()
    world.request("rollback")
    world.request("release")
    world.pointer = final
    world.cycle["rounds"] = 4
    world.settle()
    Pruner(world.ledger()).prune(Retention(keep=0, keep_ever_live=False))
    world.cycle.update(CYCLE)
    world.settle(stop_at="challenge")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        tarfile.open(HERE / f"{sys.argv[1]}.tar.xz", "x:xz") as archive,
    ):
        record(Path(scratch))
        archive.add(Path(scratch, "store"), ".")
