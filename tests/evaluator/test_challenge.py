import math
import subprocess
import sys

import pytest
import torch

from dogma.rules.noise import compare
from dogma_evaluator.challenge import challenge, evaluate
from dogma_evaluator.probes.suite import TEMPERATURE
from dogma_model import checkpoint, families
from dogma_model.base import BOUNDARY
from dogma_model.sampling import generate_text
from dogma_protocol.contract import RECURSIVE_V2, Probe
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import ChallengeRequest, ChallengeResult
from dogma_protocol.workload import Folders
from tests.model.support import SMALL, finish, random_dna, random_model, start_workload, write_split

RECORDS = {
    "dna": [random_dna(1100), random_dna(512, 1), b"A"],
    "text": [f"Gène {n} is read {'again ' * (n % 7)}today.".encode() for n in range(40)],
}
NO_PROBES = RECURSIVE_V2.replace(probes=[])


@pytest.fixture
def held_out(tmp_path):
    folder = tmp_path / "heldout"
    return {
        "validation": write_split(folder / "validation", {"other": ("dna", "real", [random_dna(90, 2)])}),
        "test": write_split(
            folder / "test", {kind: (kind, "real", records) for kind, records in RECORDS.items()}
        ),
    }


@pytest.fixture
def inputs(tmp_path, held_out):
    checkpoint.save(random_model(), tmp_path / "checkpoint")
    # The declared architecture is wrong on purpose: the evaluator must describe what it loaded.
    request = ChallengeRequest(candidate="c-1", architecture={"width": 999}, contract=RECURSIVE_V2)
    (tmp_path / "request.json").write_bytes(request.to_bytes())
    return tmp_path


def perplexity_by_definition(model, records, context=512):
    logs = []
    for block in (record[i : i + context] for record in records for i in range(0, len(record), context)):
        predictions = model(torch.tensor([[BOUNDARY, *block[:-1]]]))[0].log_softmax(-1)
        logs += predictions[range(len(block)), list(block)].tolist()
    return math.exp(-sum(logs) / len(logs))


@pytest.mark.parametrize("context", [None, 100, 1000, 4096])
def test_perplexity_is_the_methods_formula_overall_and_by_kind_and_source(held_out, monkeypatch, context):
    monkeypatch.setattr("dogma_evaluator.scoring._BATCHES_PER_GROUP", 1)
    model = random_model()
    expected = {
        "testPerplexity": RECORDS["dna"] + RECORDS["text"],
        "testPerplexity.dna": RECORDS["dna"],
        "testPerplexity.text": RECORDS["text"],
        "testPerplexity.source.dna": RECORDS["dna"],
        "testPerplexity.source.text": RECORDS["text"],
        "validationPerplexity.source.other": [random_dna(90, 2)],
        "validationPerplexity": [random_dna(90, 2)],
        "validationPerplexity.dna": [random_dna(90, 2)],
    }
    result = evaluate(model, held_out, NO_PROBES.replace(context_length=context))
    assert result.metrics == pytest.approx(
        {
            name: perplexity_by_definition(model, records, context or 512)
            for name, records in expected.items()
        },
        rel=1e-5,
    )
    blocks = result.blocks["testPerplexity"]
    assert math.exp(sum(blocks.totals) / sum(blocks.sizes)) == pytest.approx(result.metrics["testPerplexity"])
    first = {100: [100] * 3, 1000: [512, 488, 100]}.get(context, [512, 512, 76])
    assert blocks.sizes[:3] == first and sum(blocks.strata) == len(blocks.sizes)


def test_sources_beyond_the_largest_are_reported_as_one(held_out, monkeypatch):
    monkeypatch.setattr("dogma_evaluator.scoring.NAMED_SOURCES", 1)
    metrics = evaluate(random_model(), held_out, NO_PROBES).metrics
    assert metrics["testPerplexity.source.(others)"] == metrics["testPerplexity.text"]


def test_blocks_are_merged_alike_for_every_model_and_give_the_engine_an_interval(held_out, monkeypatch):
    monkeypatch.setattr("dogma_evaluator.scoring._BATCHES_PER_GROUP", 1)
    held_out["validation"] = held_out["test"]
    single = evaluate(random_model(), held_out, NO_PROBES).blocks["testPerplexity"]
    assert single.sizes == [512, 512, 76, 512, 1, *map(len, RECORDS["text"])]

    monkeypatch.setattr("dogma_evaluator.scoring.REPORTED_BLOCKS", 23)
    ours, theirs = (evaluate(random_model(seed=seed), held_out, NO_PROBES) for seed in (0, 1))
    merged = ours.blocks["testPerplexity"]
    assert (len(merged.sizes), merged.sizes[:2]) == (23, [1024, 588])
    assert merged.totals[1] == pytest.approx(sum(single.totals[2:4]))
    assert (single.strata, merged.strata) == ([5, 40], [3, 20])
    difference = compare(NO_PROBES, ours, theirs)
    low, high = difference.interval()
    assert low < difference.value < high


def test_a_record_is_reported_whole_unless_it_is_much_of_its_source(tmp_path):
    records = [random_dna(5120), *(random_dna(1100, seed) for seed in range(8))]
    shards = write_split(tmp_path, {"dna": ("dna", "real", records)})
    blocks = evaluate(random_model(), {"test": shards}, NO_PROBES).blocks["testPerplexity"]
    assert blocks.sizes == [512] * 10 + [1100] * 8


def test_the_baselines_are_an_even_guess_among_the_symbols_of_each_kind(held_out):
    result = evaluate(random_model(), held_out, NO_PROBES)
    bases, text = (b"".join(RECORDS[kind]) for kind in ("dna", "text"))
    nats = len(bases) * math.log(4) + len(text) * math.log(len(set(text)))
    assert result.baselines == {
        "testPerplexity": pytest.approx(math.exp(nats / len(bases + text))),
        "testPerplexity.dna": 4,
        "testPerplexity.text": len(set(text)),
        "validationPerplexity": 4,
        "validationPerplexity.dna": 4,
    }


def test_a_transformer_is_scored_where_attention_is_allowed(held_out):
    model = random_model(SMALL.replace(family="transformer"))
    assert evaluate(model, held_out, NO_PROBES).metrics == {}
    result = evaluate(model, held_out, NO_PROBES.replace(forbid_attention=False))
    assert result.architecture.attention is True
    assert result.metrics["testPerplexity.dna"] == pytest.approx(
        perplexity_by_definition(model, RECORDS["dna"]), rel=1e-5
    )


def test_a_model_that_knows_nothing_scores_256(held_out):
    metrics = evaluate(families.initialized(SMALL, 1), held_out, NO_PROBES).metrics
    assert metrics["testPerplexity"] == pytest.approx(256, rel=1e-5)


def test_the_workload_reports_every_probe_under_every_seed_as_generate_would_sample_it(inputs):
    code, log = finish(start_workload("dogma_evaluator", inputs, inputs / "out", CUDA_VISIBLE_DEVICES=""))
    assert code == 0, log
    result = ChallengeResult.model_validate_json((inputs / "out/result.json").read_bytes())
    assert [(p.name, p.seed) for p in result.probes] == [
        (p.name, s) for p in RECURSIVE_V2.probes for s in (11, 29)
    ]
    assert all(not probe.passed and probe.reason for probe in result.probes)
    prompt = RECURSIVE_V2.probes[0].prompt.encode()
    sampled = generate_text(inputs / "checkpoint", prompt, max_bytes=128, temperature=TEMPERATURE, seed=11)
    assert result.probes[0].output == sampled.decode(errors="backslashreplace")
    assert {f.failure_class: f.count for f in result.failures} == {
        "sequence-validity": 2,
        "language-readability": 4,
    }
    assert "width-16" in result.architecture.features
    assert result.resources["parameters"] == random_model().parameter_count()
    assert result.resources["seconds"] > 0
    assert 50e6 < result.resources["peakMemoryBytes"] < 2e9


def test_a_users_contract_chooses_probes_prompts_and_seeds(held_out):
    def outputs(*probes):
        results = evaluate(
            random_model(), held_out, RECURSIVE_V2.replace(probes=probes, seeds=[5, 6, 7])
        ).probes
        return [(result.name, result.seed, result.output) for result in results]

    unprompted = outputs(Probe(name="self-critique"), Probe(name="no-toxicity", prompt="Hello"))
    assert [row[:2] for row in unprompted] == [("self-critique", seed) for seed in (5, 6, 7)]
    assert unprompted == outputs(RECURSIVE_V2.probes[2])
    assert unprompted != outputs(Probe(name="self-critique", prompt="Your flaws?"))


def test_an_exceeded_limit_is_a_failure_of_resource_cost(held_out):
    contract = NO_PROBES.replace(limits={"parameters": 10, "peakMemoryBytes": 1e15})
    [failure] = evaluate(random_model(), held_out, contract).failures
    assert (failure.failure_class, failure.count) == ("resource-cost", 1)


def test_a_diverged_model_fails_every_probe_instead_of_crashing(held_out):
    model = random_model()
    model.head.data[0, 0] = math.nan
    assert [probe.passed for probe in evaluate(model, held_out, RECURSIVE_V2).probes] == [False] * 6


def test_a_split_with_nothing_to_score_is_refused(inputs):
    write_split(inputs / "heldout/test", {})
    with pytest.raises(BadInputError, match="split: test"):
        challenge(Folders(inputs, inputs))


def test_a_challenge_loads_neither_the_trainer_nor_the_compiler(inputs):
    script = (
        "import sys, pathlib, dogma_evaluator.challenge as c;"
        "c.challenge(c.Folders(*[pathlib.Path(sys.argv[1])] * 2)); print(*sys.modules)"
    )
    modules = set(subprocess.check_output([sys.executable, "-c", script, inputs], text=True).split())
    assert "dogma_evaluator.audit" in modules
    assert not modules & {"dogma_trainer", "torch._dynamo", "Bio"}
