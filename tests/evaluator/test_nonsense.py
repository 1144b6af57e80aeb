import numpy as np
from Bio.Seq import Seq

from dogma_evaluator.genomic import nonsense
from dogma_evaluator.genomic.views import ModelViews
from dogma_model.fastest import fastest_backend
from dogma_model.reading import Reader
from dogma_protocol.bases import reverse_complement
from tests.evaluator.test_genomic_suite import genes
from tests.model.support import random_dna, random_model

GENE = genes(1)[:450]


def test_genes_are_found_once_on_either_strand_and_not_in_random_dna():
    stops = b"TAAATAAATAA" + reverse_complement(b"TAAATAAATAA")
    found = list(nonsense.open_frames([stops + GENE + stops + reverse_complement(GENE) + stops]))
    assert [GENE in gene.strand[gene.start : gene.end] for gene in found] == [True, True]
    assert nonsense.draw(list(nonsense.open_frames([random_dna(3000)]))) is None


def test_the_changes_are_what_they_are_called_by_biopythons_translation():
    trial = nonsense.draw([nonsense.Gene(GENE, 0, 450)], 40)
    for number, (before, ref, alt, after) in enumerate(trial.changes):
        at = GENE.index(before + ref + after) + len(before)
        old, new = (Seq(GENE[:at] + base + GENE[at + 1 :]).translate() for base in (ref, alt))
        assert ref != alt and ("*" in new if number < 40 else old == new)


def test_the_auroc_is_the_share_of_pairs_in_the_right_order():
    trial = nonsense.draw([nonsense.Gene(GENE, 0, 450)] * 30, 50)
    ratios = np.random.default_rng(0).integers(0, 9, 100) + np.repeat([0, 2], 50)
    found = nonsense.auroc(lambda forks: np.column_stack([ratios.repeat(2), np.zeros(200)]), trial)
    pairs = [(low < high) + (low == high) / 2 for low in ratios[:50] for high in ratios[50:]]
    assert found.low < found.value < found.high and np.isclose(found.value, np.mean(pairs))


def test_a_real_model_gets_the_ratios_of_the_variants_command_and_a_diverged_one_no_value():
    model, trial = random_model(), nonsense.draw([nonsense.Gene(GENE, 0, 450)], 4)
    views = ModelViews(fastest_backend(model))
    assert (
        nonsense.auroc(views.forks, trial).value == nonsense.auroc(Reader.fastest(model).forks, trial).value
    )
    model.head.data.fill_(np.nan)
    assert np.isnan(nonsense.auroc(views.forks, trial).value)
