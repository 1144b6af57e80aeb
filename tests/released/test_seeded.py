"""The ledgers of seeded runs, as each release wrote them."""

from collections import Counter

import pytest

from tests.released import seeded


@pytest.fixture(scope="module")
def worlds():
    return dict(zip(seeded.SEEDS, seeded.stored("0.1.0"), strict=True))


def events(world):
    return [dated.event for dated in world.ledger().events(world.ledger().entries.newest())]


def decisions(world):
    def brief(event):
        if event.type == "proposal":
            return event.proposal.to_json()
        assessment = getattr(event, "assessment", None)
        findings = assessment and (assessment.failed_gates, assessment.objective, assessment.evidence)
        told = [getattr(event, name, None) for name in ("type", "candidate", "phase", "reason", "previous")]
        return told, findings

    return [brief(event) for event in events(world)]


def test_they_hold_every_kind_of_decision_and_still_verify(worlds):
    kinds = Counter(
        getattr(event, "reason", event.type) for world in worlds.values() for event in events(world)
    )
    assert {"rollback", "release", "rescore", "Approved", "Imported", "Pinned", "Crashed"} < kinds.keys()
    assert min(kinds["GatesPassed"], kinds["GatesFailed"]) > 25
    assert [world.problems() for world in worlds.values()] == [[]] * len(seeded.SEEDS)


@pytest.mark.parametrize("seed", seeded.SEEDS)
def test_the_engine_decides_as_it_did(worlds, seed):
    then, now = decisions(worlds[seed]), decisions(seeded.run(seed))
    # After an import it made one `declared` round after another. Now the search goes on instead.
    repeats = [
        n for n, each in enumerate(then) if "mutation" in each and each["mutation"]["kind"] == "declared"
    ]
    same = repeats[1] if repeats[1:] else None
    assert now[:same] == then[:same]
