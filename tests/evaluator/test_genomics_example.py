"""The example's data serves its contract, with and without the splice task."""

import runpy

import pytest

from dogma_corpus.build import build
from dogma_corpus.shards import open_shards
from dogma_corpus.suite import stored
from dogma_evaluator.genomic import tasks
from dogma_evaluator.genomic.suite import Material
from dogma_protocol.contract import GENOMIC_V1
from tests.corpus.support import Bench
from tests.infrastructure.tools import ROOT

EXAMPLE = ROOT / "examples/genomics"


def built_with(folder, splice):
    bench = Bench(folder)
    runpy.run_path(str(EXAMPLE / "run.py"))["write_corpus"](folder / "corpus.yaml", splice)
    corpus = build(folder / "corpus.yaml", bench.store).corpus
    return corpus, bench.fetch(corpus.held_out)


def test_it_needs_nothing_that_is_not_shipped(tmp_path):
    corpus, tree = built_with(tmp_path, None)
    material = Material(open_shards(tree / "test"), stored.open_unseen(tree), stored.read_tasks(tree))
    material.require_enough(GENOMIC_V1, GENOMIC_V1.suite)
    assert corpus.sealed and len(stored.read_cases(tree / "cases")) == 4
    assert tasks.accuracy(material.tasks[0], tasks.kmer_frequencies).low > 0.75


@pytest.mark.shared
def test_splice_junctions_are_told_by_their_kmers_and_not_by_gc_content(tmp_path, shared_data):
    _, splice = stored.read_tasks(built_with(tmp_path, shared_data / "tasks")[1])
    assert not set(splice.groups[splice.scored]) & set(splice.groups[~splice.scored])
    assert tasks.accuracy(splice, tasks.gc_content).high < 0.5
    assert tasks.accuracy(splice, tasks.kmer_frequencies).low > 0.8
