"""The engine, night after night: new data, old data, one audit, and versions that are deleted."""

from datetime import timedelta

import pytest

from dogma.tools import erasure
from dogma_protocol import blobs, corpora, trees
from dogma_protocol.errors import BadInputError
from tests.support.world import World, scores, tree


def arrive(world, night, namespace="default", name="data"):
    corpus = world.corpus.replace(
        train=tree(world.store, f"{namespace} train {night}"),
        held_out=tree(world.store, f"{namespace} test {night}", path="test/file"),
    )
    world.now += timedelta(days=1)
    details = {"namespace": namespace, "time": world.now, "newest": world.now}
    corpora.register(world.store, name, f"n{night}", corpus, **details)
    return corpus


def nights(world, count, first=1, **cycle):
    world.pointer["heldOut"] = "data:latest"
    world.cycle.update(data="data:latest", trigger="NewData", rounds=1, **cycle)
    for night in range(first, first + count):
        arrive(world, night)
        world.scores[f"evolve-{night}"] = scores(1000 - night)
        world.settle()


def delete(world, *versions):
    doomed = [erasure.find(world.store, f"data:{version}", "default") for version in versions]
    return erasure.delete(world.store, doomed), erasure.models_trained_on(world.store, doomed)


def test_each_new_version_gets_its_rounds_once(world):
    nights(world, 2)
    world.restart()
    world.settle()
    assert world.started("train") == ["evolve-1", "evolve-2"]
    assert (world.live, world.report.phase, world.report.reason) == ("evolve-2", "Scheduled", "AwaitingData")
    arrive(world, 3)
    arrive(world, 4)
    world.settle()
    assert world.started("train")[2:] == ["evolve-3"] and world.proposal("evolve-3").corpus == "data:n4"


@pytest.mark.parametrize("waits_for", [{}, {"trigger": None, "schedule": "0 2 * * *"}])
def test_a_cycle_stalls_while_its_data_is_too_old(world, waits_for):
    nights(world, 1, maxDataAge="36h")
    world.cycle.update(waits_for)
    world.now += timedelta(hours=37)
    world.settle()
    assert (world.report.phase, world.report.reason, world.report.round) == ("Stalled", "DataTooOld", 1)
    arrive(world, 2)
    world.settle()
    assert (world.report.phase, world.report.round) == ("Scheduled", 2)


def test_data_of_unknown_age_is_not_taken_for_fresh(world):
    world.cycle.update(rounds=1, maxDataAge="9d")
    world.settle()
    assert world.report.reason == "DataTooOld" and "not known" in world.report.message


@pytest.mark.parametrize("parent", ["best", "none"])
def test_a_night_has_one_audit_however_long_the_lineage(world, parent):
    nights(world, 6, parent=parent)
    assert len(world.started("audit")) == 6 and world.live == "evolve-6"
    assert len(world.proposal("evolve-6").all_data) == (6 if parent == "best" else 1)


def test_an_ancestors_overlap_is_still_found_and_blamed_on_it_alone(world):
    nights(world, 3)
    oldest = corpora.load(world.store, corpora.require(world.store, "data:n1").digest)
    world.overlapping.add((oldest.train, arrive(world, 4).held_out))
    world.settle()
    assert (
        "an ancestor's corpus" in world.view.last_assessment(world.state.live_model).gate("overlap").message
    )
    assert world.proposal("evolve-4").parent is None
    assert (world.live, world.status("evolve-4").reason) == ("evolve-3", "IncumbentNotComparable")


def test_a_version_of_which_the_joint_audit_cannot_tell_is_audited_alone(world, monkeypatch):
    nights(world, 2)
    oldest, audit = corpora.load(world.store, corpora.require(world.store, "data:n1").digest), world._audit

    def leaving_it_out(task):
        result, outputs = audit(task)
        result.get("trees", {}).pop(oldest.train, None)
        return result, outputs

    monkeypatch.setattr(world, "_audit", leaving_it_out)
    nights(world, 1, first=3)
    assert world.live == "evolve-3" and len(world.started("audit")) == 4


def test_another_namespaces_corpus_changes_nothing_here(world):
    nights(world, 1)
    before = world.state
    arrive(world, 2, "theirs")
    world.settle()
    assert world.state == before and corpora.find(world.store, "data:n2") is None
    assert corpora.find(world.store, "data:n1", "theirs") is None


def test_a_shared_corpus_is_followed_only_until_a_namespace_has_its_own():
    world = World()
    assert corpora.require(world.store, "data:latest", "ours").version == "1"
    arrive(world, 1, "default")
    assert corpora.require(world.store, "data:latest", "ours").version == "1"
    mine = arrive(world, 2, "ours")
    arrive(world, 3, None)
    assert corpora.require(world.store, "data:latest", "ours").version == "n2"
    assert corpora.require(world.store, "data:1", "ours").namespace is None
    with pytest.raises(BadInputError, match="already registered with other content"):
        corpora.register(world.store, "data", "1", mine, namespace="ours")


def test_a_deleted_version_is_gone_and_the_loop_goes_on(world):
    nights(world, 3, parent="none")
    corpus = corpora.load(world.store, corpora.require(world.store, "data:n2").digest)
    erased, models = delete(world, "n2")
    assert erased.other_versions == ["data:n1", "data:n3"]
    assert erased.files == 2 and [(model.candidate, model.was_live) for model in models] == [
        ("evolve-2", True)
    ]
    files = [file for each in corpus.trees for file in trees.load(world.store, each).files.values()]
    assert not any(world.store.exists(blobs.key_of(file.digest)) for file in files)
    with pytest.raises(BadInputError, match="was deleted"):
        corpora.register(world.store, "data", "n2", corpus, namespace="default")
    assert delete(world, "n2")[0].references == ["data:n2"]
    nights(world, 1, first=4)
    assert world.live == "evolve-4"


def test_a_model_whose_data_is_erased_passes_no_later_audit(world):
    nights(world, 2, parent="none")
    delete(world, "n1")
    world.request("rollback")
    arrive(world, 3)
    world.settle()
    assert "was not audited" in world.view.last_assessment(world.state.live_model).gate("overlap").message


def test_what_is_in_use_is_refused_and_retention_spares_it(world):
    nights(world, 3)
    for version, why in (("n3", "held-out data of default/dna"), ("n1", "evolve-3, which is live")):
        with pytest.raises(BadInputError, match=why):
            delete(world, "1", version)
    assert corpora.find(world.store, "data:1") and erasure.retain(world.store, "data", "default", 1) == []


def test_retention_keeps_the_newest_those_of_a_rollback_and_those_that_are_named(world):
    nights(world, 5, parent="none")
    assert erasure.retain(world.store, "data", "default", 1, ["data:n1"]) == ["data:n3", "data:n2"]
    assert [each.version for each in corpora.versions(world.store, "data", "default")] == [
        "n5",
        "n4",
        "n1",
        "1",
    ]


def test_a_cycle_that_names_a_deleted_version_stalls(world):
    corpora.register(world.store, "extra", "twin", arrive(world, 1, name="extra"))
    world.cycle.update(data="extra:n1")
    world.settle()
    assert world.view.registration("extra:n1")
    erasure.delete(world.store, [corpora.require(world.store, "extra:n1")])
    world.play(scores(5))
    assert (world.report.reason, world.started("train")) == ("UnknownCorpus", [])


def test_no_version_with_the_live_models_training_data_is_deleted(world):
    world.play(scores(5))
    twin = world.corpus.replace(held_out=tree(world.store, "other", path="test/file"))
    corpora.register(world.store, "data", "2", twin)
    with pytest.raises(BadInputError, match="evolve-1, which is live"):
        delete(world, "2")


def test_bytes_that_something_else_holds_too_stay(world):
    nights(world, 1)
    evidence = world.view.last_assessment(world.state.live_model).evidence
    for number, digest in enumerate([evidence.challenge.result, evidence.training.job]):
        copy = world.corpus.replace(train=tree(world.store, blobs.get(world.store, digest).decode()))
        theirs = corpora.register(world.store, "copy", str(number), copy, namespace="theirs")
        erased = erasure.delete(world.store, [theirs])
        assert (erased.files, erased.kept_by) == (0, ["data:1"]) and blobs.get(world.store, digest)
