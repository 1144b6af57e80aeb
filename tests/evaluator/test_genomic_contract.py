"""dogma-genomic-v1, from a built corpus through the evaluator to the gates and `dogma explain`."""

import math

import pytest
import torch
from rich.console import Console

from dogma.api.pointer import ContractSpec
from dogma.cli.views import pointers as views
from dogma.rules.diagnosis import diagnose
from dogma.rules.policy import resolve
from dogma.status.candidate import candidate_in_detail
from dogma.tools.reader import as_read
from dogma_corpus.suite.stored import Case
from dogma_evaluator.cases import run_cases
from dogma_evaluator.challenge import challenge
from dogma_model import checkpoint, families
from dogma_model.base import BOUNDARY
from dogma_model.fastest import fastest_backend
from dogma_protocol import corpora, trees
from dogma_protocol.contract import GENOMIC_V1, RECURSIVE_V2
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import ChallengeRequest, ChallengeResult
from dogma_protocol.workload import Folders
from tests.corpus.support import Bench, dna, fasta
from tests.engine.conftest import world  # noqa: F401
from tests.engine.test_statistics import scored
from tests.evaluator.test_suite_data import CASES, part, table
from tests.model.support import SMALL, random_model

SUITE = {metric.name: 1.0 for metric in GENOMIC_V1.metrics if not metric.weight} | {"taskAccuracy": 0.8}


def challenged(folder, contract, parts=("tasks", "unseen", "cases"), bases=5000):
    bench = Bench(folder)
    suite = {
        "tasks": [part(bench, table())],
        "unseen": [part(bench, fasta(a=dna("species", 11_000)))],
        "cases": bench.write(CASES).name,
    }
    splits = [
        bench.source(split, fasta(a=dna(split, bases)), split=split) for split in ("validation", "test")
    ]
    built = bench.build(*splits, suite={name: suite[name] for name in parts})
    trees.fetch(bench.store, built.corpus.held_out, folder / "heldout")
    checkpoint.save(random_model(), folder / "checkpoint")
    request = ChallengeRequest(candidate="c-1", architecture={}, contract=contract.replace(probes=[]))
    (folder / "request.json").write_bytes(request.to_bytes())
    challenge(Folders(folder, folder))
    return ChallengeResult.model_validate_json((folder / "result.json").read_bytes())


def test_the_first_contract_keeps_its_digest_and_the_second_keeps_all_its_rules():
    assert (
        RECURSIVE_V2.identity() == "sha256:02b20523d9d3f55247c491c68567fea776efc710756d6e288882a2a5ec5f428a"
    )
    weighted = [metric for metric in GENOMIC_V1.metrics if metric.weight]
    assert (
        GENOMIC_V1.replace(name=RECURSIVE_V2.name, confidence=0, suite=None, metrics=weighted) == RECURSIVE_V2
    )
    spec = ContractSpec.model_validate(
        {"name": "long", "extends": GENOMIC_V1.name, "suite": {"trainingLength": 1024}}
    )
    assert (resolve(spec).suite.training_length, resolve(spec).metrics) == (1024, GENOMIC_V1.metrics)


def test_the_evaluator_reports_every_metric_of_the_contract_and_diagnoses_what_is_weak(tmp_path):
    result = challenged(tmp_path, GENOMIC_V1)
    assert all(math.isfinite(result.metrics[metric.name]) for metric in GENOMIC_V1.metrics)
    task = result.suite[0]
    assert (task.name, list(task.baselines)) == ("taskAccuracy/sites", ["GC content", "k-mers"])
    assert [(case.name, case.critical) for case in result.regressions] == [("codon", True), ("start", False)]
    failed = sum(not finding.passed for finding in (task, *result.regressions))
    assert diagnose(result, [], {})["factuality"] == failed >= 2


def test_cases_run_under_any_contract_and_the_suite_only_when_it_is_asked_for(tmp_path):
    result = challenged(tmp_path, RECURSIVE_V2)
    assert (len(result.regressions), result.suite) == (2, [])


@pytest.mark.parametrize(
    ("lacking", "said"),
    [
        ({"parts": ["unseen"]}, "no `suite.tasks`"),
        ({"parts": ["tasks"]}, "no `suite.unseen`"),
        ({"bases": 900}, "needs 4,096"),
    ],
)
def test_held_out_data_that_cannot_serve_the_contract_is_refused(tmp_path, lacking, said):
    with pytest.raises(BadInputError, match=said):
        challenged(tmp_path, GENOMIC_V1, **lacking)


def reciting(text):
    """A real model in which each byte of `text` calls up the next."""
    model = families.initialized(SMALL, 0)
    with torch.no_grad():
        model.embedding.zero_()
        for channel, (byte, following) in enumerate(zip(text, [*text[1:], BOUNDARY], strict=True)):
            model.embedding[byte, channel], model.head[following, channel] = 1, 3
    return fastest_backend(model)


def test_cases_part_the_model_that_gives_the_right_answer_from_the_one_that_does_not():
    cases = [
        Case(name="says", prompt="What is it?", contains="RNA", critical=True),
        Case(name="prefers", prompt="What is it?", prefer="rna", over="dna", critical=False),
    ]
    assert [case.passed for case in run_cases(reciting(b": rna"), cases)] == [True, True]
    assert [case.passed for case in run_cases(reciting(b": dna"), cases)] == [False, False]


def test_a_case_in_lower_case_bases_means_the_same_as_in_upper_case():
    backend, pairs = fastest_backend(random_model()), [(dna(n, 12), dna(-n, 12)) for n in range(1, 13)]

    def verdicts(spell):
        cases = [
            Case(name="a", prompt="ACGT", prefer=spell(a), over=spell(b), critical=True) for a, b in pairs
        ]
        return [case.passed for case in run_cases(backend, cases)]

    assert verdicts(lambda bases: f"{bases[:10]} {bases[10:]}".lower()) == verdicts(str)


def test_an_exceeded_limit_is_diagnosed_once_whoever_counts_it():
    for failures in ([], [{"class": "resource-cost", "count": 1}]):
        result = ChallengeResult.model_validate({"resources": {"seconds": 9}, "failures": failures})
        assert diagnose(result, [], {"seconds": 1}) == {"resource-cost": 1}


def with_suite(result, **changes):
    metrics = result["metrics"] | SUITE | changes
    return result | {"metrics": {name: value for name, value in metrics.items() if value is not None}}


def test_a_suite_measurement_blocks_promotion_when_it_is_missing_or_far_worse_but_not_when_it_wobbles(world):  # noqa: F811
    suite = [corpora.SuitePart(role=role, name=role, records=10) for role in ("tasks", "unseen")]
    corpora.register(world.store, "suite", "1", world.corpus.replace(suite=suite))
    world.pointer.update(heldOut="suite:1", contract={"name": GENOMIC_V1.name})
    world.play(
        with_suite(scored(1), lengthRatio=None),
        with_suite(scored(2)),
        with_suite(scored(3, gain=0.01), taskAccuracy=0.7),
        with_suite(scored(4, gain=0.0004), taskAccuracy=0.9),
        with_suite(scored(5, gain=0.01), taskAccuracy=0.77, strandRatio=1.005),
    )
    assert [world.failed_gates(f"evolve-{n}") for n in range(1, 6)] == [
        ["metrics", "objective"], [], ["metrics"], ["objective"], []
    ]  # fmt: skip


def test_explain_shows_each_measurement_beside_its_baselines(world):  # noqa: F811
    readings = [
        {
            "name": "taskAccuracy/a\x1b[2J",
            "value": 0.7,
            "low": 0.65,
            "high": 0.75,
            "baselines": {"k-mers": 0.8},
        },
        {"name": "lengthRatio", "value": math.nan, "baselines": {"none": math.nan}},
    ]
    world.play(scored(1) | {"suite": [reading | {"passed": False} for reading in readings]})
    status = candidate_in_detail(as_read(world.view), world.view.candidate("evolve-1"))
    console = Console(width=200)
    with console.capture() as shown:
        console.print(views.suite(status.suite))
    assert [" ".join(line.split()) for line in shown.get().splitlines()[1:]] == [
        r"weak taskAccuracy/a\x1b[2J 0.7000 0.6500 to 0.7500 k-mers 0.8",
        "weak lengthRatio not finite",
    ]
