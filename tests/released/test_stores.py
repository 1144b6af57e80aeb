"""What each release stored opens in this one. Never record one of these again: add another."""

import tarfile

import pytest

from dogma.client import Pointer
from dogma.ledger import history, live
from dogma.ledger.events import PolicySet
from tests.released.record import HERE, world_on


@pytest.fixture(params=["0.1.0"])
def world(request, tmp_path):
    with tarfile.open(HERE / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return world_on(tmp_path)


def test_its_history_is_whole_and_its_evidence_still_gives_its_verdicts(world):
    assert world.problems() == []
    assert world.phases() == ["Promoted", "Withdrawn", "Rejected", "Held", "Challenging"]
    actions = [move.action for move in history.moves(world.view)]
    assert actions == ["promote", "promote", "rollback", "release"]
    assert world.status("evolve-3").retired


def test_the_loop_goes_on_under_the_same_policy_and_nothing_retrains(world):
    before = world.view.head.number
    world.cycle["rounds"] += 1
    world.settle()
    assert world.started("train") == ["evolve-6"]
    assert world.proposal("evolve-6").mutation.kind == "scalar"
    # Its bases are random, so the gain for which evolve-4 was held is luck, and today's rules say so.
    assert (world.phases()[3:], world.failed_gates("evolve-4")) == (["Rejected"] * 3, ["objective"])
    assert world.started("challenge") == ["evolve-5", "evolve-6"]
    events = world.ledger().events(world.view.head.number, first=before + 1)
    assert [dated.event.rechallenge for dated in events if isinstance(dated.event, PolicySet)] == [False]
    assert world.problems() == []


def test_its_checkpoint_scores_as_it_did_on_its_corpus(world):
    recorded = world.state.live.model.objective
    world.pointer["contract"] = world.pointer["contract"] | {"name": "renamed"}
    world.settle()
    assert "evolve-1" in world.started("challenge")
    assert world.state.live.model.objective == pytest.approx(recorded, rel=1e-5)


def test_a_consumer_finds_its_live_model_before_and_after_this_release_has_written_to_it(
    world, tmp_path_factory
):
    pointer, folder = Pointer("dna", world.store), tmp_path_factory.mktemp("model")
    before = pointer.pull(folder)
    assert (before.candidate, before.revision, list(world.store.list("live/"))) == ("evolve-1", 4, [])
    world.pointer["contract"] = world.pointer["contract"] | {"confidence": 0}
    world.settle()
    assert pointer.live().checkpoint == before.checkpoint
    assert list(live.stored(world.ledger().entries))[1] == before.record
    world.request("approve", "evolve-4")
    assert pointer.pull(folder).candidate == "evolve-4"
