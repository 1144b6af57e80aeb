"""Parents, mutations and branches."""

from collections import Counter

import pytest

from dogma.status.candidate import candidate_spec
from dogma_protocol.records import digest_of
from tests.support.world import condition, register, scores


def improving(count, start=9):
    return [scores(start - n / 100) for n in range(count)]


def test_each_child_differs_from_its_parent_in_exactly_the_recorded_scalar(world):
    world.play(*improving(9))
    proposals = [world.proposal(f"evolve-{n}") for n in range(1, 10)]
    assert proposals[0].mutation.kind == "root"
    for parent, child in zip(proposals, proposals[1:], strict=False):  # noqa: RUF007
        change = child.mutation
        assert (child.parent.candidate, change.kind) == (parent.candidate, "scalar")
        assert change.parent_value == parent.hyperparameters[change.parameter] != change.value
        assert child.hyperparameters == parent.hyperparameters | {change.parameter: change.value}
    assert len({(p.mutation.parameter, p.mutation.factor) for p in proposals[1:]}) == 8
    assert len({proposal.seed for proposal in proposals}) == 9


def test_parallel_rounds_try_different_moves(world):
    world.play(scores(3))
    world.cycle.update(rounds=5, parallelism=4)
    world.settle(stop_at="train")
    assert len(world.runner.running) == 4
    assert len({world.proposal(f"evolve-{n}").mutation.parameter for n in range(2, 6)}) == 4


def test_the_archive_keeps_the_lowest_j_of_each_cell_and_only_valid_science(world):
    failing = ["self-critique"]
    attention = {"architecture": {"attention": True, "features": ["transformer"]}}
    world.play(
        scores(3, failing=failing),
        scores(2, failing=failing),
        scores(2.5, failing=failing),
        scores(1.1) | attention,
    )
    assert world.elites == ["evolve-2"]


def test_a_scalar_at_its_bound_or_at_zero_makes_no_no_op_and_exhaustion_is_reported(world):
    world.cycle["hyperparameters"] = {"learningRate": 0.02, "dropout": 0}
    world.cycle["mutations"] = {
        "learningRate": {"min": 0.001, "max": 0.03, "factors": [2]},
        "dropout": {"min": 0, "max": 0.5},
    }
    world.play(*improving(3))
    assert world.proposal("evolve-2").mutation.value == 0.03
    assert world.proposal("evolve-3").mutation.kind == "continue"
    assert condition(world.report, "MutationsExhausted").status == "True"


def test_declared_changes_apply_alone_and_evolved_values_are_kept(world):
    world.cycle["mutations"] = {"learningRate": {"min": 0.0001, "max": 0.1, "factors": [0.5]}}
    world.play(*improving(2))
    register(world.store, "data:2")
    world.cycle.update(data="data:latest", hyperparameters={"dropout": 0.3})
    world.play(*improving(2, start=8))
    declared = world.proposal("evolve-3")
    assert (declared.mutation.kind, declared.mutation.changes) == ("declared", ["data", "dropout"])
    assert (declared.hyperparameters["learningRate"], declared.hyperparameters["dropout"]) == (0.004, 0.3)
    assert declared.corpus == "data:2"
    assert world.proposal("evolve-4").mutation.kind == "scalar"
    assert len(world.proposal("evolve-4").all_data) == 2


def test_a_new_architecture_is_a_branch_that_goes_on_from_its_own_best(world):
    world.trained = {f"evolve-{n}": {"flops": 10} for n in range(1, 5)}
    world.play(scores(3))
    world.cycle["architecture"] = {"width": 128}
    world.play(scores(5), scores(4), scores(2))
    branch = [world.proposal(f"evolve-{n}") for n in (2, 3, 4)]
    assert (branch[0].mutation.kind, branch[0].parent) == ("architecture", None)
    assert [proposal.parent.candidate for proposal in branch[1:]] == ["evolve-2", "evolve-3"]
    assert branch[2].inherited.flops == 20
    assert (world.live, world.elites) == ("evolve-4", ["evolve-1", "evolve-4"])


def test_a_compatible_from_gives_weights_but_a_fresh_optimizer(world):
    world.play(scores(3))
    world.cycle.update({"architecture": {"layers": 3}, "from": "evolve-1"})
    world.play(scores(2))
    assert world.proposal("evolve-2").mutation.kind == "architecture"
    assert sorted(world.runner.started[-2].job.inputs) == ["data", "parent/checkpoint"]


def test_an_incompatible_or_unknown_from_stalls_before_training(world):
    world.play(scores(3))
    world.cycle.update({"architecture": {"width": 32}, "from": "evolve-1", "rounds": 2})
    assert world.settle().cycles["evolve"].reason == "IncompatibleParent"
    world.cycle["from"] = "nobody"
    assert world.settle().cycles["evolve"].reason == "UnknownParent"
    assert world.started("train") == ["evolve-1"]


def test_from_init_starts_afresh_beside_a_live_model_of_the_same_architecture(world):
    world.play(scores(3))
    world.cycles["fresh"] = world.cycle | {"from": "init", "rounds": 0}
    world.play(scores(5), scores(4), cycle="fresh")
    assert world.proposal("fresh-1").parent is None
    assert world.proposal("fresh-2").parent.candidate == "fresh-1"


def test_a_trainer_is_given_no_held_out_data(world):
    world.play(*improving(2))
    given = Counter(
        tree
        for task in world.runner.started
        if task.job.stage == "train"
        for tree in task.job.inputs.values()
    )
    assert given[world.corpus.train] == 2
    assert given[world.corpus.held_out] == 0


def test_an_applied_candidate_gets_its_ancestry_from_the_ledger_whatever_it_claims(world):
    world.play(scores(3))
    register(world.store, "data:2")
    claim = {"livePointer": "dna", "data": "data:2", "parent": "evolve-1", "mutation": {"kind": "root"}}
    world.candidates["mine"] = claim | {"hyperparameters": {"dropout": 0.2}}
    world.scores["mine"] = scores(2)
    world.settle()
    proposal = world.proposal("mine")
    assert (proposal.mutation.kind, proposal.mutation.changes) == ("declared", ["data", "dropout"])
    assert proposal.inherited.data == [world.proposal("evolve-1").data]
    assert world.live == "mine"

    world.candidates["mine"] = claim
    assert world.settle().candidates["mine"].reason == "NameTaken"
    assert world.started("train").count("mine") == 1


def test_a_withdrawn_or_invalid_model_cannot_be_named_as_a_parent(world):
    world.play(scores(4), scores(3), scores(None))
    world.request("rollback")
    world.candidates = {
        f"of-{n}": {"livePointer": "dna", "data": "data:1", "parent": f"evolve-{n}"} for n in (2, 3)
    }
    assert [activity.reason for activity in world.settle().candidates.values()] == ["InvalidParent"] * 2


def test_a_round_whose_name_a_user_has_taken_gets_another(world):
    world.candidates["evolve-1"] = {"livePointer": "dna", "data": "data:1"}
    world.settle()
    world.play(scores(2))
    assert len(set(world.started("train"))) == 2


def test_the_longest_cycle_names_give_distinct_valid_candidates(world):
    world.cycles = {"a" * 252 + end: world.cycle | {"rounds": 1} for end in "bc"}
    world.settle()
    assert {len(name) for name in world.started("train")} == {253}
    assert len(set(world.started("train"))) == 2


def test_an_applied_candidate_keeps_each_setting_of_its_parent_that_it_does_not_name(world):
    world.cycle.update(architecture={"width": 32}, budget={"sequenceLength": 2048})
    world.play(scores(3))
    changes = {"architecture": {"layers": 3}, "budget": {"bytes": 9}}
    world.candidates["mine"] = {"livePointer": "dna", "data": "data:1", "parent": "evolve-1"} | changes
    world.settle()
    assert (
        world.proposal("mine").architecture["width"],
        world.proposal("mine").budget["sequenceLength"],
    ) == (32, 2048)


@pytest.mark.parametrize("cause", ["rejected data", "new data each round", "a file that the trainer writes"])
def test_a_declared_change_gets_one_round_to_itself_and_then_the_search_goes_on(world, cause):
    world.cycle["data"] = "data:latest"
    world.play(scores(5))
    for number in range(2, 7):
        if cause == "a file that the trainer writes":
            world.script = digest_of(bytes(number))
        elif number == 2 or cause == "new data each round":
            register(world.store, f"data:{number}")
        world.play(scores(9 if cause == "rejected data" else 5 - number / 10))
    changes = [world.proposal(f"evolve-{number}").mutation for number in range(2, 7)]
    assert [change.kind for change in changes] == ["declared"] + ["scalar"] * 4
    assert all(change.changes for change in changes)


def test_a_changed_budget_is_recorded_and_a_candidates_spec_reproduces_its_round(world):
    world.play(scores(5))
    world.cycle["budget"] = {"bytes": 999}
    world.play(scores(4))
    assert world.proposal("evolve-2").mutation.changes == ["budget"]
    world.candidates["again"] = (
        candidate_spec("dna", world.proposal("evolve-2")).replace(cycle=None).to_json()
    )
    world.settle()
    first, second = [task.job for task in world.runner.started if task.job.stage == "train"][1:]
    assert (first.request | {"candidate": "again"}, first.inputs) == (second.request, second.inputs)
