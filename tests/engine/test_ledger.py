"""`verify` names whatever was damaged or forged."""

import json

import pytest

from dogma.client import Pointer
from dogma.ledger.events import Released
from dogma.tools.verify import verify
from dogma_protocol.errors import CorruptError
from dogma_protocol.records import canonical, digest_of
from tests.support.memory_store import Crash
from tests.support.world import World, scores


@pytest.fixture
def played():
    world = World()
    world.play(scores(3), scores(4), scores(2))
    return world


def entry_keys(world):
    return sorted((key for key in world.store.values if "/entries/" in key), reverse=True)


def rewrite(world, position, change):
    """As a forger with write access would: every later digest is made to fit."""
    previous = None
    for index, key in enumerate(entry_keys(world)):
        entry = json.loads(world.store.values[key])["entry"]
        if index == position:
            change(entry)
        body = canonical(entry | ({"previous": previous} if previous else {}))
        previous = digest_of(body)
        world.store.values[key] = b'{"digest":"' + previous.encode() + b'","entry":' + body + b"}\n"


def test_a_sound_ledger_verifies(played):
    rewrite(played, 0, lambda entry: None)
    findings = verify(played.ledger())
    assert (findings.entries, findings.verdicts, findings.promotions, findings.problems) == (7, 3, 2, [])


@pytest.mark.parametrize("damage", ["flip", "delete"])
def test_every_object_that_a_verdict_rests_on_is_named_when_it_is_damaged(played, damage):
    keys = [key for key in played.store.values if key.startswith(("blobs/", "jobs/")) or "/entries/" in key]
    assert len(keys) > 30
    for key in keys:
        sound = played.store.values.pop(key)
        if damage == "flip":
            played.store.values[key] = (
                sound.replace(b"sha256:", b"sha256;") if key.endswith("manifest.json") else sound + b" "
            )
        assert any(key in problem for problem in played.problems()), key
        played.store.values[key] = sound


def test_a_forged_promotion_is_found_although_its_hashes_fit(played):
    def promote(entry):
        entry["event"]["phase"] = "Promoted"

    rewrite(played, 4, promote)
    assert "entry 5" in played.problems()[0]


def test_a_promotion_appended_without_green_evidence_is_found():
    world = World()
    world.play(scores(3))
    world.pointer["approval"] = "Manual"
    world.play(scores(2))
    ledger = world.ledger()
    ledger.append(ledger.head(), world.view.candidate("evolve-2").ending.replace(phase="Promoted"), world.now)
    assert "its evidence gives Held" in world.problems()[0]


def test_of_two_writers_on_one_head_one_wins(played):
    played.request("rollback")
    first, second = played.ledger(), played.ledger()
    heads = first.head(), second.head()
    assert first.append(heads[0], Released(), played.now)
    assert second.append(heads[1], Released(), played.now) is None


def test_a_damaged_head_stops_decisions(played):
    played.store.values[entry_keys(played)[-1]] = b"{}"
    played.restart()
    with pytest.raises(CorruptError, match="entry 7"):
        played.reconcile()


def test_an_entry_from_a_newer_release_asks_for_an_upgrade(played):
    rewrite(played, 6, lambda entry: entry.update(format=2))
    with pytest.raises(CorruptError, match="Upgrade"):
        played.ledger().head()


@pytest.mark.parametrize("lost", range(1, 9))
def test_a_ledger_that_has_lost_its_newest_entries_is_never_acted_on(played, lost):
    played.request("rollback")
    for key in entry_keys(played)[-lost:]:
        played.store.delete(key)
    played.restart()
    with pytest.raises(CorruptError, match=f"ends at entry {8 - lost}, but .* had reached 8"):
        played.reconcile()
    assert "Copy the missing entries" in played.problems()[-1]
    assert Pointer("dna", played.store).live().candidate == "evolve-1"


@pytest.mark.parametrize("kept", [0, 1, 3])
def test_without_the_live_records_the_markers_of_candidates_reveal_a_cut(played, kept):
    for key in [*entry_keys(played)[kept:], *list(played.store.list("live/"))[: 4 - kept // 3 * 2]]:
        played.store.delete(key)
    with pytest.raises(CorruptError, match="candidates/evolve-"):
        played.ledger().head()


def test_a_writer_that_is_killed_before_it_tells_consumers_is_made_up_for(played):
    def crash(key):
        if key.startswith("live/") and not key.endswith(".next"):
            raise Crash

    played.store.before_write = crash
    with pytest.raises(Crash):
        played.request("rollback")
    assert Pointer("dna", played.store).live().candidate == "evolve-1"
    played.store.before_write = lambda key: None
    played.reconcile()
    assert (Pointer("dna", played.store).live().candidate, played.problems()) == ("evolve-1", [])


def test_a_consumer_reads_only_the_live_record_and_ignores_what_it_does_not_know(played, tmp_path):
    for key in entry_keys(played):
        played.store.values[key] = b"of a later release"
    for key in played.store.list("live/"):
        played.store.values[key] = canonical(
            json.loads(played.store.get(key)) | {"format": 2, "signature": "x"}
        )
    assert (
        Pointer("dna", played.store).pull(tmp_path).candidate == (tmp_path / "file").read_text() == "evolve-3"
    )


@pytest.mark.parametrize(("rules", "said"), [(1, "other rules"), (99, "Upgrade")])
def test_a_verdict_cannot_choose_its_rules(played, rules, said):
    played.pointer["approval"] = "Manual"
    played.play(scores(1.5))
    ledger, verdict = played.ledger(), played.view.candidate("evolve-4").ending
    ledger.append(
        ledger.head(), verdict.replace(assessment=verdict.assessment.replace(rules=rules)), played.now
    )
    assert said in played.problems()[0]
