"""Trials in the real engine."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dogma.api.cycle import CycleSpec
from dogma.api.pointer import Retention
from dogma.loop.runner import Failure
from dogma.search import lengths
from dogma.tools.prune import Pruner
from dogma.tools.reader import StoreReader
from dogma.tools.trial_logs import trial_logs
from dogma_protocol import documents, jobs, trees
from tests.support.landscape import Landscape
from tests.support.world import condition

OWN = {"command": ["train"]}
RATE = {"learningRate": {"min": 0.0001, "max": 0.03}}
CRASH = Failure("Crashed", "It broke.")


@pytest.fixture
def world():
    return Landscape()


def outline(world):
    rounds = range(1, world.state.counts("evolve").round + 1)
    return [(p.hyperparameters, p.parent) for p in (world.proposal(f"evolve-{n}") for n in rounds)]


def test_trials_find_the_rate_one_scalar_a_round_and_explain_says_how(world):
    world.run(8)
    assert 0.0025 < world.proposal("evolve-8").hyperparameters["learningRate"] < 0.01
    for (before, _), (after, _) in zip(outline(world), outline(world)[1:], strict=False):
        assert sum(before[name] != after[name] for name in after) <= 1
    status = world.status("evolve-2")
    assert [trial.mutation.value for trial in status.trials[:3]] == [0.0012, 0.0048, 0.0192]
    assert "learningRate 0.0003 -> 0.0048 won: it was 0.0374 better than the control" in status.why
    assert world.proposal("evolve-8").mutation.kind == "continue"
    assert condition(world.report, "MutationsExhausted").status == "False"
    assert world.problems() == []


def test_a_trial_is_paired_with_its_control_and_is_no_candidate_and_no_look(world):
    world.run(8)
    control, *others = [job for job in world.trials if job.request["round"] == 2]
    for job in others:
        ours, theirs = job.request["hyperparameters"], control.request["hyperparameters"]
        assert sum(ours[name] != theirs[name] for name in ours) == 1
        assert (job.inputs, job.request["seed"]) == (control.inputs, control.request["seed"])
    assert world.phases() == ["Promoted"] * 8
    assert world.state.looks[-1].count == 7


@pytest.mark.parametrize(("evaluator", "splits"), [({}, ["validation"]), (OWN, ["test", "validation"])])
def test_a_trials_evaluator_is_given_the_validation_split_alone(world, evaluator, splits):
    world.pointer["evaluator"] = evaluator
    world.run(4)
    models = {job.id for job in world.trials}
    scorings = [task.job for task in world.runner.started if task.job.makers.get("checkpoint") in models]
    scorings = [job for job in scorings if job.stage == "challenge"]
    validation = trees.load(world.store, world.corpus.held_out).files["validation/file"]
    assert len(scorings) == len(models) > 0
    for job in scorings:
        assert sorted(job.inputs) == ["checkpoint", *(f"heldout/{split}" for split in splits)]
        for split in splits:
            assert trees.load(world.store, job.inputs[f"heldout/{split}"]).files == {"file": validation}


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(1, 9), st.integers(1, 4), st.sampled_from([1e-4, 0.03]), st.sampled_from(["best", "none"]))
def test_trials_cost_at_most_a_quarter_of_the_rounds(rounds, parallelism, rate, parent):
    world = Landscape()
    world.run(rounds, parallelism=parallelism, hyperparameters={"learningRate": rate}, parent=parent)
    assert sum(job.request["budget"]["bytes"] for job in world.trials) <= rounds * 1e6 / 4


@pytest.mark.parametrize("parallelism", [1, 3])
def test_parallelism_is_how_many_trials_run_at_once(world, parallelism):
    world.cycle.update(rounds=8, parallelism=parallelism)
    most = 0
    while world.reconcile() and world.runner.running:
        most = max(most, len(world.runner.running))
        world.finish(world.runner.running[0])
    assert most == parallelism
    assert [parent.candidate for _, parent in outline(world)[1:]] == [f"evolve-{n}" for n in range(1, 8)]


def test_killed_after_every_entry_it_repeats_no_job_and_decides_the_same(world):
    calm = Landscape()
    calm.run(4)
    world.cycle["rounds"] = 4
    while True:
        world.restart()
        if next(world.reconciler.reconcile(world.specs)).event is None:
            if not world.runner.running:
                break
            world.finish(world.runner.running[0])
    assert outline(world) == outline(calm)
    assert [task.id for task in world.runner.started] == [task.id for task in calm.runner.started]


def test_a_trial_that_crashes_loses_but_a_fault_of_the_machinery_only_waits(world):
    world.trained["evolve-2-trial-1"] = Failure("ImagePullFailed", "No registry.")
    world.run(8)
    assert (world.report.phase, world.report.reason) == ("Stalled", "ImagePullFailed")
    assert world.view.candidate("evolve-2") is None
    world.trained["evolve-2-trial-1"] = CRASH
    world.runner.cancel_others(set())
    world.run(8)
    assert world.status("evolve-2").trials[0].describe() == "failed"
    assert world.state.counts("evolve").failed == 0


def test_when_the_control_fails_too_no_move_is_blamed_and_the_round_says_why(world):
    world.scores |= {"evolve-2-trial-0": CRASH, "evolve-2-trial-1": CRASH}
    world.run(8)
    assert "Its trials could not be run. Crashed: It broke." in world.status("evolve-2").why
    assert world.proposal("evolve-3").mutation.value == 0.0048


def test_a_rate_at_which_the_control_diverges_is_left_before_the_first_round(world):
    world.trained["evolve-1-trial-0"] = CRASH
    world.run(24, hyperparameters={"learningRate": 0.03})
    first = world.proposal("evolve-1")
    assert (first.mutation.kind, first.mutation.parent_value) == ("root", 0.03)
    assert first.hyperparameters["learningRate"] == first.mutation.value < 0.01


def test_the_default_rate_needs_no_trial_from_scratch(world):
    world.run(8, hyperparameters={})
    assert min(job.request["round"] for job in world.trials) == 2


def test_an_edit_gives_up_the_trials_that_it_outdates(world):
    world.cycle["rounds"] = 8
    world.run_until("evolve-2-trial-1")
    world.run(8, hyperparameters={"learningRate": 0.004})
    second = world.status("evolve-2")
    assert (second.mutation, second.trials) == ("declared: learningRate", [])
    assert world.problems() == []


@pytest.mark.parametrize("evaluator", [{}, OWN])
def test_the_logs_of_a_trial_are_found_by_its_name(world, evaluator):
    world.pointer["evaluator"] = evaluator
    world.run(4)
    for task in world.runner.started:
        said = f"{task.job.stage} {task.job.request.get('candidate')}"
        world.store.create(jobs.log_key(task.job.id, "1"), [said.encode()])
    reader = StoreReader(world.store, "default")
    for name in ("evolve-2-trial-0", "evolve-2-trial-2"):
        assert [log for _, log in trial_logs(reader, name, None)] == [f"train {name}", f"challenge {name}"]
    assert not list(trial_logs(reader, "evolve-2-trial-99", "dna"))


def test_trials_wait_for_a_cycle_that_is_away(world):
    world.cycle["rounds"] = 8
    world.run_until("evolve-2-trial-1")
    away, world.cycles = world.cycles, {}
    assert not world.reconcile().wanted
    world.cycles = away
    world.settle()
    assert [job.request["candidate"] for job in world.trials].count("evolve-2-trial-0") == 1


def test_a_prune_deletes_trials_that_have_ended_and_spares_their_parent(world):
    world.cycle["rounds"] = 8
    world.run_until("evolve-2-trial-2")
    for name, loss in (("other", 3), ("another", 2.5)):
        world.candidates[name] = {"livePointer": "dna", "data": "data:2"}
        world.learn, usual = (lambda *_, loss=loss: loss), world.learn
        while world.reconcile() and name in world.running:
            world.finish(world.runner.running[world.running.index(name)])
        world.learn = usual
    assert "evolve-1" not in {model.candidate for model in world.state.models}
    Pruner(world.ledger()).prune(Retention(keep=0, keep_ever_live=False))
    assert not world.view.candidate("evolve-1").is_retired
    world.settle()
    Pruner(world.ledger()).prune(Retention(keep=99))
    assert not any(trees.within(world.store, jobs.home_of(job.id)) for job in world.trials)
    assert world.problems() == []


def test_another_trainer_gets_trials_by_naming_a_trial_budget(world):
    world.run(3, trainer=OWN, mutations=RATE, budget={"bytes": 10**6, "batch": 4})
    assert (world.trials, world.proposal("evolve-3").mutation.factor in (0.8, 1.25)) == ([], True)
    world.run(6, trialBudget={"bytes": 10**5})
    assert world.trials[0].request["budget"] == {"bytes": 10**5, "batch": 4}
    assert world.proposal("evolve-4").mutation.factor == 16


@pytest.mark.parametrize("settings", [{"trialBudget": {}}, {"control": True}])
def test_an_empty_trial_budget_or_a_control_gives_every_round_a_mutation_and_no_trials(world, settings):
    world.run(8, **settings)
    assert (world.trials, world.proposal("evolve-8").mutation.kind) == ([], "scalar")


def test_a_trial_budget_without_validation_data_stalls_with_the_remedy(world):
    world.pointer["heldOut"] = "data:1"
    assert world.run(8, trialBudget={"bytes": 9999}).cycles["evolve"].reason == "NoValidationData"


def test_a_winner_gets_its_control_sibling(world):
    world.run(8, control=True, trialBudget={"bytes": 125_000})
    assert world.proposal("evolve-2-control").hyperparameters["learningRate"] == 0.0003
    assert world.status("evolve-2-control").trials == []


def cycle(**spec):
    return documents.validate(CycleSpec, {"livePointer": "dna", "data": "data:1"} | spec)


def test_a_trial_from_scratch_is_longer_but_never_longer_than_a_round():
    own = {"trainer": OWN, "mutations": RATE, "hyperparameters": {"learningRate": 0.01}}
    budget = lengths.of(cycle(**own, budget={"epochs": 6, "note": "x"}, trialBudget={"epochs": 2}))
    assert (budget.share * 3, budget.times(4)) == (1, {"epochs": 6, "note": "x"})
    assert lengths.of(cycle(budget={"bytes": 9999})) is None


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"trialBudget": {"byte": 9}}, "Did you mean bytes"),
        ({"parent": "none", "from": "live"}, "Remove one"),
    ],
)
def test_settings_that_cannot_work_are_refused(spec, cause):
    with pytest.raises(ValueError, match=cause):
        cycle(**spec)
