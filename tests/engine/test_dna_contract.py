"""dogma-dna-v1, and the gate on each source."""

import pytest

from dogma.api.pointer import ContractSpec
from dogma.rules.policy import resolve
from dogma_protocol.contract import DNA_V1, GENOMIC_V1
from dogma_protocol.corpora import SuitePart
from dogma_protocol.records import short
from tests.engine.test_statistics import scored
from tests.support.world import probes, scores

IN_J = {"testPerplexity", "validationPerplexity"}
OF_ANY_SUITE = IN_J | {"strandRatio", "retentionRatio", "calibration", "frameRatio"}


def test_new_rules_leave_the_digests_of_the_other_contracts_alone():
    assert short(GENOMIC_V1.identity()) == "2374a53cea05"
    assert not {"contextLength", "sourceRegressionBudget"} & GENOMIC_V1.to_json().keys()
    assert b"minBytes" not in GENOMIC_V1.to_bytes()


@pytest.mark.parametrize(
    ("roles", "gated"),
    [
        ([], IN_J),
        (["cases"], IN_J),
        (["tasks"], OF_ANY_SUITE | {"taskAccuracy"}),
        (["tasks", "unseen"], OF_ANY_SUITE | {"taskAccuracy", "unseenSpeciesPerplexity"}),
    ],
)
def test_the_suite_is_gated_as_far_as_the_corpus_has_one(world, roles, gated):
    corpus = world.corpus.replace(suite=[SuitePart(role=role, name="x", records=1) for role in roles] or None)
    contract = resolve(ContractSpec(name=DNA_V1.name), corpus)
    assert {metric.name for metric in contract.metrics} == gated
    assert (contract.suite is not None, contract.probes) == (gated != IN_J, DNA_V1.probes)


def test_a_contract_of_ones_own_can_ask_for_the_suite_and_keeps_the_probe(world):
    rules = {"name": "mine", "extends": DNA_V1.name, "suite": {}, "probes": [{"name": "sequence-validity"}]}
    contract = resolve(ContractSpec.model_validate(rules), world.corpus)
    assert ({metric.name for metric in contract.metrics}, contract.probes) == (OF_ANY_SUITE, DNA_V1.probes)


def with_sources(result, **sources):
    result["metrics"] |= {f"testPerplexity.source.{name}": value for name, value in sources.items()}
    return result


@pytest.mark.parametrize(("rare", "failed"), [(3.876, []), (3.877, ["regressions"]), (None, ["regressions"])])
def test_one_species_may_not_be_forgotten_for_another(world, rare, failed):
    world.pointer["contract"] = {"name": DNA_V1.name}
    only = {"probes": [probe for probe in probes() if probe["name"] == "sequence-validity"]}
    world.play(
        with_sources(scored(1) | only, common=3.7, rare=3.8),
        with_sources(scored(2, gain=0.05) | only, common=2.9, rare=rare),
    )
    assert [world.failed_gates(name) for name in ("evolve-1", "evolve-2")] == [[], failed]
    assert world.status("evolve-1").metrics["testPerplexity.source.rare"] == 3.8
    assert world.problems() == []


def test_under_any_contract_a_source_may_not_slide_from_its_best_in_small_steps(world):
    world.play(*(with_sources(scores(j), rare=rare) for j, rare in ((3, 2), (2.9, 2.15), (2.8, 2.3))))
    assert world.phases() == ["Promoted", "Promoted", "Rejected"]
    assert "testPerplexity.source.rare 2.3, limit 2.2" in world.status("evolve-3").message
