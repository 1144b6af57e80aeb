"""`dogma check`, on workloads with one known fault or a few."""

import json
import shutil

import pytest

from tests.support.resources import UNAUDITED, cycle, pointer


def workload(role, faults):
    return {"command": ["python", "-S", "workloads.py", role], "env": [{"name": "FAULTS", "value": faults}]}


def resources(trainer="", evaluator="", contract=None, **spec):
    bounds = {"min": 0.01, "max": 10, "factors": [2]}
    tuning = {"hyperparameters": {"rate": 0.5, "decay": 1}, "mutations": {"rate": bounds, "decay": bounds}}
    return (
        pointer(evaluator=workload("judge", evaluator), contract=UNAUDITED | (contract or {})),
        cycle(trainer=workload("train", trainer), **tuning | spec),
    )


@pytest.fixture
def check(laptop):
    def check(*arguments, **faults):
        laptop.write(*resources(**faults))
        done = laptop.dogma("check", "loop.yaml", "-o", "json", *arguments, exits=None)
        report = json.loads(done.stdout)
        (outcome,) = report["cycles"]
        assert (done.returncode, report["passed"]) == ((1, False) if outcome["findings"] else (0, True))
        return outcome

    return check


def told(outcome):
    return [f"{each['subject']}: {each['problem']} -> {each['remedy']}" for each in outcome["findings"]]


def test_sound_workloads_pass_and_the_users_store_is_neither_changed_nor_trusted(laptop, shell):
    laptop.run(*resources(schedule="0 2 * * *"))
    before = laptop.stored()
    done = shell.dogma("check", "loop.yaml")
    assert "follow the protocol" in done.stdout
    assert done.stdout.count("Note") == done.stdout.count("Note: Noise was not measured") == 1
    assert "trainer, from initialization" in done.stderr
    assert "with rate" in done.stderr
    assert "with decay" in done.stderr
    assert laptop.stored() == before


def test_a_corpus_among_the_files_is_built_without_leaving_a_store(laptop, check):
    shutil.rmtree(laptop.folder / ".dogma")
    assert told(check("corpus.yaml", suspend=True, rounds=0)) == []
    assert not (laptop.folder / ".dogma").exists()


def test_a_hyperparameter_that_one_small_step_does_not_move_is_not_called_ignored(check):
    outcome = check(trainer="coarse")
    assert told(outcome) == []
    assert "trainer, with rate 0.5 -> 10" in outcome["ran"]


def test_a_weak_model_is_no_finding(check):
    assert told(check(evaluator="weak", data="toy:latest")) == []


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        (
            {"trainer": "snake-case source"},
            [
                "trainer: result.json has `code_revision`, which nothing reads -> Did you mean codeRevision?",
                "did not report `codeRevision` -> Add `codeRevision`",
                "names trian, which is not a training source -> Report `drawn`",
            ],
        ),
        (
            {"trainer": "hard-coded"},
            [
                "rate was declared as 1, but 0.5 was used -> Take its value",
                "rate was declared as 10, but 0.5 was used",
                "changing rate left the checkpoint",
            ],
        ),
        ({"trainer": "echoed"}, ["trainer: changing decay left the checkpoint the same"]),
        (
            {"trainer": "unchanged", "mutations": {}},
            ["identical to its parent's, evolve-1 -> Train the weights"],
        ),
        ({"trainer": "link"}, ["checkpoint/latest is a link. Write a copy instead."]),
        ({"trainer": "silent"}, ["result.json was not written. -> Write $DOGMA_OUT/result.json"]),
        (
            {"trainer": "cannot-resume"},
            ["trainer: when run from that checkpoint: The trainer exited with code 1"],
        ),
        (
            {"evaluator": "metrics"},
            [
                "testPerplexity was not reported -> `metrics` has test_perplexity. Did you mean testPerplexity?",
                'validationPerplexity is not a finite number -> It is "900.0". Write a finite number',
            ],
        ),
        ({"evaluator": "impossible"}, ["testPerplexity 0.5 is impossible: below 1 -> Correct its scale"]),
        (
            {"evaluator": "probes"},
            [
                "`probes[].outputs`, which nothing reads -> Did you mean output?",
                "sequence-validity is missing under seed 11 -> Report it exactly once for each",
                "self-critique is missing under seed 11, 29 -> `probes` has self_critique. Did you mean",
            ],
        ),
        (
            {"evaluator": "optional", "contract": {"limits": {"peakMemoryBytes": 10}, "confidence": 0.9}},
            [
                "`architecture.atention`, which nothing reads -> Did you mean attention?",
                "`regression`, which nothing reads -> Did you mean regressions?",
                "did not report `architecture.attention` -> Report",
                "`resources` has peakMemory. Did you mean peakMemoryBytes?",
                "neither `scores` nor `blocks` for any metric in J -> Report `scores",
            ],
        ),
        ({"evaluator": "quoted"}, ['probes[0].passed should be a boolean, but is "true"']),
        ({"evaluator": "noisy"}, ["disagreed with itself: testPerplexity was"]),
        (
            {"evaluator": "crash", "trainer": "echoed"},
            ["evaluator: The evaluator exited with code 1. Its log ends:\ncannot load", "changing decay"],
        ),
    ],
    ids=lambda value: (
        "+".join(v for v in value.values() if isinstance(v, str)) if isinstance(value, dict) else ""
    ),
)
def test_each_fault_is_told_once_with_its_remedy(check, faults, expected):
    found = told(check(**faults))
    assert len(found) == len(expected), found
    for line, phrase in zip(found, expected, strict=True):
        assert phrase in line


def test_what_cannot_be_told_is_a_note_and_no_finding(check):
    outcome = check(trainer="unseeded echoed", evaluator="blind")
    assert told(outcome) == []
    _, blind, unseeded = outcome["notes"]
    assert "Does the evaluator load checkpoint/?" in blind
    assert "hides whether the trainer uses its hyperparameters" in unseeded


def test_a_trainer_that_only_fine_tunes_is_tried_from_a_given_model(laptop, check):
    (laptop.folder / "model").mkdir()
    (laptop.folder / "model/level").write_text("50")
    assert "nothing to fine-tune" in told(check(trainer="needs-parent"))[0]
    outcome = check("--from", "model", trainer="needs-parent")
    assert told(outcome) == []
    assert outcome["ran"][:2] == ["evaluator, on the model given with --from", "trainer, from that model"]


def test_data_that_would_stall_the_cycle_is_a_finding_before_any_training(laptop, check):
    corpus = laptop.folder / "corpus.yaml"
    corpus.write_text(corpus.read_text().replace("real", "synthetic").replace('"1"', '"2"'))
    outcome = check("corpus.yaml", data="toy:2")
    assert told(outcome)[0].startswith("data: RealShareTooLow")
    assert outcome["ran"] == []


def test_each_cycle_is_tried_by_itself(laptop):
    guard, sound = resources(mutations={})
    laptop.write(guard, sound, cycle("other", trainer=workload("train", "link")))
    report = json.loads(laptop.dogma("check", "loop.yaml", "-o", "json", exits=1).stdout)
    assert [(each["name"], len(each["findings"])) for each in report["cycles"]] == [
        ("evolve", 0),
        ("other", 1),
    ]


def test_budget_replaces_one_key_and_a_log_cannot_drive_the_terminal(laptop):
    laptop.write(*resources(trainer="budget", budget={"steps": 9000, "batch": 8}))
    shown = laptop.dogma("check", "loop.yaml", "--budget", "steps=2", exits=1).stdout
    assert "\\x1b[31mthe budget is {'batch': 8, 'steps': 2}" in shown


def test_bad_input_exits_2_and_runs_nothing(laptop):
    laptop.write(*resources(budget={"steps": 9000}))
    assert "Did you mean steps?" in laptop.dogma("check", "loop.yaml", "--budget", "step=2", exits=2).stderr
    assert "Give a number" in laptop.dogma("check", "loop.yaml", "--budget", "steps", exits=2).stderr
    laptop.write(*resources(data="toy:7"))
    assert "/.dogma (registered: toy:1)" in laptop.dogma("check", "loop.yaml", exits=2).stderr
    laptop.write(pointer())
    assert "no Cycle" in laptop.dogma("check", "loop.yaml", exits=2).stderr
