import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import luck
from benchmarks.luck import LOSS, PERPLEXITY
from dogma.rules.noise import BrokenScores, Difference, Unmeasured, compare, confidence_at
from dogma_protocol.contract import Metric, Probe
from dogma_protocol.jobs import MAX_RESULT_BYTES, parse_report
from dogma_protocol.messages import ChallengeResult, ProbeResult

ACCURACY = LOSS.replace(metrics=[Metric(name="accuracy", better="higher")])
FIRST_LOOK = confidence_at(1)
SCENARIOS = {(scenario.name, scenario.blocks): scenario for scenario in luck.SCENARIOS}


def scored(plain=None, **scores):
    metrics = {name: float(np.mean(values)) for name, values in scores.items()}
    lists = {name: np.asarray(values).tolist() for name, values in scores.items()}
    return ChallengeResult(metrics=metrics | (plain or {}), scores=lists)


def noisy(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def of(*names):
    return LOSS.replace(metrics=[Metric(name=name) for name in names])


def passes(contract, ours, theirs, confidence=FIRST_LOOK):
    return compare(contract, ours, theirs).interval(confidence)[1] < 0


@pytest.mark.parametrize(
    "name",
    ["AR(1) 0.8", "records of 16 blocks", "exponential, live model exact", "unequal sizes", "two sources"],
)
def test_equal_challengers_seldom_go_live(name):
    # Too few Cycles to show 5%, which the benchmark does. A test look by look would promote in most.
    assert luck.luck(SCENARIOS[name, 512], cycles=20) <= 0.1


@pytest.mark.parametrize("key", [("independent", 512), ("two sources", 512), ("0/1 scores", 1000)])
def test_a_gain_of_five_standard_errors_goes_live_at_the_twentieth_look(key):
    assert luck.power(SCENARIOS[key], pairs=300) >= 0.9


@pytest.mark.parametrize("name", ["independent", "AR(1) 0.8", "records of 4 blocks"])
def test_a_95_percent_interval_covers_the_truth_about_that_often(name):
    random = np.random.default_rng(3)
    ends = [compare(LOSS, *SCENARIOS[name, 512].models(random, 1)).interval() for _ in range(300)]
    assert 0.92 <= np.mean([low < 0 < high for low, high in ends]) <= 0.99


@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_all_looks_together_spend_no_more_than_the_confidence_leaves(confidence):
    chances = [(1 - confidence_at(look, confidence)) / 2 for look in range(1, 50_000)]
    assert chances == sorted(chances, reverse=True)
    assert 0.9 * (1 - confidence) < sum(chances) < 1 - confidence
    assert confidence_at(10**9, confidence) < 1


@pytest.mark.parametrize("examples", [2, 3, 6, 10, 20, 60, 1000])
def test_answers_that_all_improve_pass_no_sooner_than_an_exact_sign_test_nearly_would(examples):
    for won in range(min(examples, 30) + 1):
        right = np.random.default_rng(won).permutation(examples) < won
        ours, theirs = scored(accuracy=right), scored(accuracy=np.zeros(examples))
        for confidence in (0.95, FIRST_LOOK, confidence_at(100)):
            assert not passes(ACCURACY, ours, theirs, confidence) or 0.5**won <= 1 - confidence
        assert won < 20 or passes(ACCURACY, ours, theirs)


def test_a_steady_gain_needs_more_than_a_few_blocks():
    def steady(count):
        return passes(LOSS, scored(testLoss=[0.25] * count), scored(testLoss=[0.5] * count))

    assert (steady(3), steady(8), steady(12)) == (False, False, True)


def test_equal_answers_on_few_examples_do_not_show_that_a_model_is_no_worse():
    same = scored(accuracy=[True] * 20)
    assert compare(ACCURACY, same, same).interval()[1] > 0.1


def test_the_rounding_of_a_metric_is_no_gain():
    losses = noisy(100) + 5
    ours = scored({"testLoss": float(losses.mean()) * (1 - 5e-5)}, testLoss=losses)
    assert not passes(LOSS, ours, scored(testLoss=losses))


def test_a_metric_without_scores_counts_against_a_challenger_but_never_for_it():
    contract, losses = of("loss", "latency"), noisy(200)
    live = scored({"latency": 5}, loss=losses)

    def challenger(gain, latency):
        return scored({"latency": latency}, loss=losses - gain + noisy(200, 1) / 10)

    faster = compare(contract, challenger(0, 1), live)
    assert (faster.value, faster.unmeasured) == (pytest.approx(-4, abs=0.1), ("latency",))
    assert not passes(contract, challenger(0, 1), live)
    assert passes(contract, challenger(1, 5.5), live)
    assert not passes(contract, challenger(1, 6.5), live)


def test_a_probes_penalty_has_no_spread():
    contract = LOSS.replace(probes=[Probe(name="probe", penalty=2)], seeds=[1])
    ours, theirs = scored(testLoss=noisy(50)), scored(testLoss=noisy(50, 1))
    sound = ours.replace(probes=[ProbeResult(name="probe", seed=1, passed=True)])
    expected = np.subtract(compare(LOSS, ours, theirs).interval(), 2)
    assert compare(contract, sound, theirs).interval() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("names", "second", "factor"),
    [
        (("a", "b"), lambda first: first, 2),
        (("a", "b"), lambda first: -first, 0),
        (("a", "b"), lambda first: first[::-1][1:], 2),
        (("testLoss", "validationLoss"), lambda first: first[::-1][1:], math.sqrt(2)),
    ],
    ids=["together", "opposed", "unknown", "different splits"],
)
def test_the_noise_of_two_metrics_adds_as_they_are_related(names, second, factor):
    columns = dict(zip(names, (noisy(200), second(noisy(200))), strict=True))
    ours, theirs = scored(**columns), scored(**{name: 0 * values + 0.01 for name, values in columns.items()})
    both, alone = (compare(of(*chosen), ours, theirs).standard_error for chosen in (names, names[:1]))
    assert both / alone == pytest.approx(factor, abs=0.03)


def test_a_perplexity_is_e_to_the_mean_of_its_scores_or_else_their_mean():
    contract, logs = of("testPerplexity"), [3 + noisy(400, seed) / 100 for seed in (0, 1)]
    of_logs = compare(
        contract, *(scored({"testPerplexity": math.exp(x.mean())}, testPerplexity=x) for x in logs)
    )
    of_values = compare(contract, *(scored(testPerplexity=np.exp(x)) for x in logs))
    assert of_logs.standard_error == pytest.approx(math.exp(3) * math.sqrt(2 / 400) / 100, rel=0.1)
    assert of_values.standard_error == pytest.approx(of_logs.standard_error, rel=0.02)


@pytest.mark.parametrize("count", [300, 6007, 100_003])
def test_any_number_of_independent_scores_has_the_textbook_standard_error(count):
    found = compare(LOSS, scored(testLoss=noisy(count)), scored(testLoss=np.zeros(count)))
    assert found.standard_error == pytest.approx(count**-0.5, rel=0.12)


def test_a_difference_between_sources_is_noise_only_if_they_are_not_told_apart():
    sizes, gains = np.ones(200), np.repeat([0, 5], 100) + noisy(200) / 10

    def error(strata):
        return compare(LOSS, luck.result(gains, sizes, strata), luck.result(sizes, sizes, [])).standard_error

    assert error([100, 100]) == error([2, 98, 97, 3]) < 0.02 < 0.2 < error([])


def test_with_neither_scores_nor_blocks_noise_is_unmeasured():
    contract = LOSS.replace(metrics=[Metric(name="loss"), Metric(name="shown", weight=0)])
    result = scored({"loss": 1}, shown=[1, 2, 3])
    assert isinstance(compare(contract, result, result), Unmeasured)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "only one of the two models"),
        ({"metrics": {}}, "J cannot be computed"),
        ({"scores": {"testLoss": []}}, "number 0"),
        ({"scores": {"testLoss": [2]}}, "number 1"),
        ({"scores": {"testLoss": [2, math.nan, 2]}}, "number 2 of the `scores`"),
        ({"scores": {"testLoss": [2, 2, "2"]}}, "number 3 of the `scores`"),
        ({"scores": {"testLoss": [2, 2, 2, 2]}}, "differ in number"),
        ({"scores": {"testLoss": [2, 2, 5]}}, "add up to 3, not to 2"),
        ({"blocks": {"testLoss": {"totals": [2, 2, 4], "sizes": [1, 1, 2]}}}, "differ in number, size"),
        ({"blocks": {"testLoss": {"totals": [2, 2, 2], "sizes": [1, 1]}}}, "without a size"),
        ({"blocks": {"testLoss": {"totals": [2, 2, 2], "sizes": [1, None, 2]}}}, "without a size"),
        ({"blocks": {"testLoss": {"totals": [2, 2, 2], "sizes": [1, 1, 1], "strata": [2]}}}, "2 of its 3"),
    ],
)
def test_broken_evidence_is_unusable_on_either_side(fields, cause):
    pair = ChallengeResult.model_validate({"metrics": {"testLoss": 2}} | fields), scored(testLoss=[1, 2, 3])
    for found in (compare(LOSS, *pair), compare(LOSS, *reversed(pair))):
        assert isinstance(found, BrokenScores) and cause in found.reason


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.floats(-1e99, 1e99)] * 2), min_size=2, max_size=40))
def test_any_interval_is_finite_holds_its_value_and_is_mirrored_when_the_models_swap(pairs):
    ours, theirs = (scored(testLoss=column) for column in zip(*pairs, strict=True))
    found = compare(LOSS, ours, theirs)
    low, high = found.interval(FIRST_LOOK)
    assert -math.inf < low <= found.interval()[0] <= found.value <= found.interval()[1] <= high < math.inf
    assert compare(LOSS, theirs, ours).interval(FIRST_LOOK) == (-high, -low)


@pytest.mark.parametrize(
    ("freedom", "confidence", "tabled"),
    [(1, 0.95, 12.706), (2, 0.95, 4.303), (4, 0.99, 4.604), (10, 0.998, 4.144), (120, 0.999, 3.373)],
)
def test_without_skew_the_interval_is_students(freedom, confidence, tabled):
    ends = Difference(0, 1, freedom, 0, 0, 0, ()).interval(confidence)
    assert ends == pytest.approx((-tabled, tabled), rel=1e-3)


def test_a_verdict_is_derived_again_to_the_last_digit():
    def model(step):
        totals = np.array([600 + (n * n * step) % 97 + n // 10 % 3 * step for n in range(150)], float)
        parts = [luck.result(totals, np.full(150, 512.0), [100, 50], m.name) for m in PERPLEXITY.metrics]
        return parts[0].replace(
            metrics=parts[0].metrics | parts[1].metrics, blocks=parts[0].blocks | parts[1].blocks
        )

    assert compare(PERPLEXITY, model(7), model(11)).interval(confidence_at(25)) == (
        -0.130260615,
        0.0499502347,
    )


def test_half_a_million_scores_of_any_length_fit_in_a_result():
    numbers = ",\n        ".join(["-1.2345678901234567e-05"] * 500_000)
    text = f'{{"scores": {{"loss": [{numbers}]}}}}'.encode()
    assert len(text) <= MAX_RESULT_BYTES["challenge"]
    assert len(parse_report(text, ChallengeResult, "result.json").scores["loss"]) == 500_000


def test_importing_the_rule_loads_no_numerical_library():
    script = "import sys, dogma.rules.noise; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "scipy", "torch"} & set(modules)
