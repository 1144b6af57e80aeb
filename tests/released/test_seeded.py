"""The ledgers of seeded runs, as each release wrote them."""

from collections import Counter

import pytest

from dogma.ledger import history
from dogma.rules.versions import CURRENT
from tests.released import seeded
from tests.support.world import scores

FIRST, *LATER = sorted(path.name.split("-")[0] for path in seeded.HERE.glob("*-seeded.tar.xz"))


@pytest.fixture(
    scope="module", params=[FIRST, *(pytest.param(each, marks=pytest.mark.slow) for each in LATER)]
)
def worlds(request):
    return dict(zip(seeded.SEEDS, seeded.stored(request.param), strict=True))


def events(world):
    return [dated.event for dated in world.ledger().events(world.ledger().entries.newest())]


def test_they_hold_every_kind_of_decision_and_still_verify(worlds):
    kinds = Counter(
        getattr(event, "reason", event.type) for world in worlds.values() for event in events(world)
    )
    assert {"rollback", "release", "rescore", "Approved", "Imported", "Pinned", "Crashed"} < kinds.keys()
    assert min(kinds["GatesPassed"], kinds["GatesFailed"]) > 25
    assert [world.problems() for world in worlds.values()] == [[]] * len(seeded.SEEDS)


@pytest.mark.parametrize("seed", seeded.SEEDS)
def test_each_goes_on_under_todays_rules_and_trains_nothing_again(worlds, seed):
    world = worlds[seed]
    trained = {past.proposal.candidate for past in history.candidates(world.view) if past.ending}
    world.cycle["rounds"] = world.state.counts("evolve").round
    world.cycles.pop("wide", None)
    if world.state.pinned:
        world.request("release")
    world.play(scores(2))
    assert world.view.candidate(f"evolve-{world.cycle['rounds']}").assessment.rules == CURRENT.version
    assert not trained.intersection(world.started("train"))
    assert world.problems() == []
