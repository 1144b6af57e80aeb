"""Each gate, through the whole engine: it alone blocks a promotion, and says why."""

import math

import pytest

from dogma.api.pointer import ContractSpec
from dogma.rules.gates import GATES, NOT_REQUIRED
from dogma.rules.policy import resolve
from tests.support.world import probes, register, scores

OWN = {"name": "own", "extends": "dogma-recursive-v2"}


def test_a_green_candidate_is_promoted_with_all_eight_gates_reported(world):
    world.play(scores(3), scores(2.9))
    assert world.live == "evolve-2"
    assert list(world.gates("evolve-2")) == list(GATES)
    assert len(GATES) == 8
    assert "waived" in world.status("evolve-1").message
    assert "waived" not in world.gates("evolve-2")["objective"].message


CASE = {"name": "reverse-strand", "passed": True, "critical": True}


@pytest.mark.parametrize(
    ("gate", "result", "trained", "said"),
    [
        ("architecture", {"architecture": {"attention": True}}, {}, "found attention"),
        ("architecture", {"architecture": None}, {}, "did not report"),
        ("lineage", {}, {"codeRevision": " "}, "codeRevision"),
        ("lineage", {}, {"hyperparameters": None}, "did not report"),
        ("lineage", {}, {"hyperparameters": {}}, "not reported"),
        ("realShare", {}, {"drawn": {"real": 64_999, "made": 35_001}}, "0.6499 drawn"),
        ("realShare", {}, {"drawn": None}, "did not report"),
        ("realShare", {}, {"drawn": {"real": 0}}, "nothing was drawn"),
        ("realShare", {}, {"drawn": {"real": 9, "made": -5}}, "no usable amount"),
        ("realShare", {}, {"drawn": {"real": math.inf, "made": 1}}, "no usable amount"),
        ("realShare", {}, {"drawn": {"real": 9, "scraped": 9}}, "scraped"),
        ("metrics", {"metrics": {"testPerplexity": 1.5, "validationPerplexity": 3.0601}}, {}, "limit 3.06"),
        ("regressions", {"regressions": [CASE | {"passed": False}]}, {}, "reverse-strand"),
        ("regressions", {"regressions": [CASE | {"passed": False, "critical": False}]}, {}, "reverse-strand"),
        ("regressions", {"regressions": [CASE, CASE | {"passed": False}]}, {}, "reverse-strand"),
        ("regressions", {"regressions": []}, {}, "reverse-strand"),
        ("objective", scores(3), {}, "must be below 3.75"),
    ],
)
def test_one_gate_alone_blocks_a_promotion(world, gate, result, trained, said):
    world.trained["evolve-2"] = trained
    world.play(scores(3, regressions=[CASE]), scores(2, regressions=[CASE]) | result)
    assert world.live == "evolve-1"
    assert world.status("evolve-2").phase == "Rejected"
    assert world.failed_gates("evolve-2") == [gate]
    assert said in world.gates("evolve-2")[gate].message


@pytest.mark.parametrize(
    ("reported", "said"),
    [
        (probes(failing=["self-critique"]), "self-critique failed under seed 11, 29"),
        (probes()[:-1], "self-critique is missing under seed 29"),
        (probes()[:4], "self-critique is missing under seed 11, 29"),
        (
            [*probes()[:5], probes()[4]],
            "self-critique is repeated under seed 11 and is missing under seed 29",
        ),
    ],
)
def test_the_probes_gate_alone_blocks_a_failed_or_missing_probe_or_a_repeated_seed(world, reported, said):
    world.play(scores(9), scores(2, probes=reported))
    assert world.live == "evolve-1"
    assert world.failed_gates("evolve-2") == ["probes"]
    assert world.gates("evolve-2")["probes"].message == said


def test_the_overlap_gate_alone_blocks_a_candidate_whose_data_the_new_held_out_set_overlaps(world):
    world.cycle["rounds"] = 1
    world.settle(stop_at="train")
    world.overlapping.add((world.corpus.train, register(world.store, "fresh:1", held_out="other").held_out))
    world.pointer["heldOut"] = "fresh:1"
    world.settle()
    assert world.live is None
    assert world.failed_gates("evolve-1") == ["overlap"]


def test_a_checkpoint_equal_to_its_parents_fails_lineage_alone(world):
    world.checkpoints["evolve-2"] = "evolve-1"
    world.play(scores(3), scores(2))
    assert world.failed_gates("evolve-2") == ["lineage"]


def test_a_trainer_that_keeps_its_parents_learning_rate_fails_lineage(world):
    world.cycle["mutations"] = {"learningRate": {"min": 0.001, "max": 0.1, "factors": [0.5]}}
    world.play(scores(3))
    world.trained["evolve-2"] = {"hyperparameters": world.proposal("evolve-1").hyperparameters}
    world.play(scores(2))
    assert (
        world.gates("evolve-2")["lineage"].message == "learningRate was declared as 0.004, but 0.008 was used"
    )


def test_exercise_12_1_a_real_share_of_three_fifths_is_refused_before_any_training(world):
    register(world.store, "data:2", real=18, synthetic=12)
    world.cycle.update(data="data:2", rounds=1)
    world.settle()
    assert (world.report.phase, world.report.reason) == ("Stalled", "RealShareTooLow")
    assert "real share of 0.6; the contract needs 0.65" in world.report.message
    assert world.runner.started == []


def test_exercise_12_2_j_is_3_6_and_one_failed_probe_still_blocks(world):
    world.play(scores(9), scores(1.4, validation=2.8, failing=["readable-explanation"]))
    assert world.status("evolve-2").objective == 3.6
    assert world.failed_gates("evolve-2") == ["probes"]
    assert world.live == "evolve-1"


@pytest.mark.parametrize(("real", "synthetic"), [(13, 7), (0.65, 0.35), (1.3, 0.7), (0.39, 0.21)])
def test_a_real_share_of_exactly_the_limit_passes(world, real, synthetic):
    register(world.store, "data:2", real=real, synthetic=synthetic)
    world.cycle["data"] = "data:2"
    world.trained["evolve-1"] = {"drawn": {"real": real, "made": synthetic}}
    world.play(scores(3))
    assert world.live == "evolve-1"


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, None, 0.99, 0, -3, "2.0", True, 1e308])
@pytest.mark.parametrize("first", [True, False])
def test_an_impossible_metric_is_never_live_an_elite_or_a_parent(world, value, first):
    world.play(*([] if first else [scores(3)]), scores(value, validation=2))
    bad = f"evolve-{2 - first}"
    assert world.status(bad).phase == "Rejected"
    assert world.status(bad).objective is None
    assert "testPerplexity" in world.gates(bad)["metrics"].message
    assert bad not in [world.live, *world.elites]
    world.play(scores(2.5), scores(2.4))
    parents = [world.proposal(f"evolve-{n}").parent for n in range(3 - first, 5 - first)]
    assert bad not in [parent.candidate for parent in parents if parent]


def test_slack_does_not_compound(world):
    world.play(scores(9, validation=3), scores(8, validation=3.06), scores(7, validation=3.07))
    assert world.phases() == ["Promoted", "Promoted", "Rejected"]
    assert world.failed_gates("evolve-3") == ["metrics"]


@pytest.mark.parametrize(("text", "phase"), [(2.2, "Promoted"), (2.21, "Rejected"), (None, "Rejected")])
def test_english_may_not_be_forgotten_for_dna(world, text, phase):
    def by_kind(overall, text):
        result = scores(overall)
        result["metrics"] |= {"testPerplexity.dna": overall, "testPerplexity.text": text}
        return result

    world.play(by_kind(3, 2), by_kind(2.5, text))
    assert world.status("evolve-2").phase == phase
    assert world.failed_gates("evolve-2") == ["regressions"] * (phase == "Rejected")


@pytest.mark.parametrize(
    ("resources", "live"), [({"peakMemoryBytes": 100}, True), ({"peakMemoryBytes": 101}, False), ({}, False)]
)
def test_limits_hold_even_with_no_live_model(world, resources, live):
    world.pointer["contract"] = OWN | {"limits": {"peakMemoryBytes": 100}}
    world.play(scores(3, resources=resources))
    assert bool(world.live) == live


def test_a_contract_of_ones_own_has_its_own_metric_margin_and_name(world):
    accuracy = {"name": "accuracy", "better": "higher", "regressionBudget": 0.01}
    switched_off = {"forbidAttention": False, "minRealShare": 0, "overlapDetector": "none", "probes": []}
    world.pointer["contract"] = OWN | switched_off | {"metrics": [accuracy], "minImprovement": 0.002}
    world.play(*({"metrics": {"accuracy": value}} for value in (0.8, 0.801, 0.802, 0.79)))
    assert world.phases() == ["Promoted", "Rejected", "Promoted", "Rejected"]
    assert world.failed_gates("evolve-4") == ["metrics", "objective"]
    off = [name for name, gate in world.gates("evolve-3").items() if gate.message == NOT_REQUIRED]
    assert off == ["architecture", "realShare", "overlap", "probes"]
    assert "under own@" in world.status("evolve-3").message
    assert world.started("audit") == []


def test_restating_perplexity_keeps_its_floor(world):
    world.pointer["contract"] = OWN | {"metrics": [{"name": "testPerplexity"}]}
    world.play(scores(0.5))
    assert world.live is None


def test_weights_inherit_their_past_when_the_contract_tightens(world):
    register(world.store, "loose:1", real=1, synthetic=1)
    world.pointer["contract"] = OWN | {"minRealShare": 0.5}
    world.cycle["data"] = "loose:1"
    world.play(scores(3))
    world.cycle.update(data="data:1", rounds=2)
    world.scores["evolve-2"] = scores(2)
    world.settle(stop_at="train")
    del world.pointer["contract"]
    world.settle()
    assert world.failed_gates("evolve-2") == ["realShare"]
    assert "0.5 declared" in world.gates("evolve-2")["realShare"].message
    world.play(scores(2.5))
    assert world.proposal("evolve-3").parent is None
    assert world.live == "evolve-3"


def own_metric(world, **metric):
    world.pointer["contract"] = OWN | {"probes": [], "forbidAttention": False, "metrics": [metric]}
    return lambda *values: world.play(*({"metrics": {metric["name"]: value}} for value in values))


@pytest.mark.parametrize(("dna", "phase"), [(4.65, "Rejected"), (4, "Rejected"), (3.99, "Promoted")])
def test_a_first_model_must_beat_guessing_on_each_kind_of_source(world, dna, phase):
    result = scores(3, baselines={"testPerplexity": 9, "testPerplexity.dna": 4})
    result["metrics"]["testPerplexity.dna"] = dna
    world.play(result)
    assert world.status("evolve-1").phase == phase
    assert "baseline's 4" in world.gates("evolve-1")["metrics"].message


def test_an_evaluator_may_use_the_words_scores_and_baselines_for_its_own_things(world):
    world.play(scores(3, scores=[1, 2], baselines="majority class"))
    assert world.live == "evolve-1"


@pytest.mark.parametrize(
    ("bar", "values"),
    [
        ({"better": "higher", "atLeast": 0.8}, (0.79, 0.85, 0.6, 0.95)),
        ({"better": "higher", "min": 0.8}, (0.79, 0.85, 0.6, 0.95)),
        ({"better": "lower", "atMost": 0.2}, (0.21, 0.15, 0.4, 0.05)),
        ({"better": "lower", "max": 0.2}, (0.21, 0.15, 0.4, 0.05)),
        ({"better": "lower", "max": 1}, (1.1, 0.9, 1.4, 0.5)),
    ],
)
def test_a_bar_stops_a_first_model_and_a_live_one_that_drifts_past_it_is_replaced(world, bar, values):
    short, good, drifted, better = values
    play = own_metric(world, name="quality", **bar)
    play(short, good)
    assert world.phases() == ["Rejected", "Promoted"]
    register(world.store, "fresh:1", held_out="other")
    world.pointer["heldOut"] = "fresh:1"
    world.scores["evolve-2"] = {"metrics": {"quality": drifted}}
    play(better)
    assert (world.live, world.proposal("evolve-3").parent.candidate) == ("evolve-3", "evolve-2")


def test_a_live_model_with_an_impossible_score_is_no_bar_that_anything_clears(world):
    play = own_metric(world, name="f1", better="higher", min=0.5)
    play(0.9)
    world.pointer["contract"]["minImprovement"] = 0.001
    world.scores["evolve-1"] = {"metrics": {"f1": -1}}
    play(0.6)
    assert (world.live, world.status("evolve-2").reason) == ("evolve-1", "IncumbentNotComparable")


@pytest.mark.parametrize(
    "name", ["f1", "accuracy", "score", "lossReduction", "neg_log_loss", "power", "errorsFound"]
)
def test_the_direction_of_a_metric_is_asked_for(name):
    with pytest.raises(ValueError, match="better: higher"):
        ContractSpec.model_validate(OWN | {"metrics": [{"name": name}]})


@pytest.mark.parametrize("name", ["eval_loss", "testPerplexity", "errorRate", "val/WER", "RMSE"])
def test_the_direction_of_a_loss_is_certain(name):
    assert (
        resolve(ContractSpec.model_validate(OWN | {"metrics": [{"name": name}]})).metrics[0].better == "lower"
    )


@pytest.mark.parametrize(
    ("budget", "said"), [(None, "absoluteRegressionBudget"), (0.00005, "5e-05"), (0.001, None)]
)
def test_where_the_best_value_is_zero_an_absolute_budget_decides(world, budget, said):
    errors = {"name": "errorRate", "absoluteRegressionBudget": budget}
    world.pointer["contract"] = OWN | {"metrics": [{"name": "testPerplexity"}, errors]}
    world.play(
        *(scores(9) | {"metrics": {"testPerplexity": p, "errorRate": e}} for p, e in ((9, 0), (3, 0.0001)))
    )
    assert world.failed_gates("evolve-2") == ["metrics"] * bool(said)
    assert (said or "0.001 from 0") in world.gates("evolve-2")["metrics"].message
