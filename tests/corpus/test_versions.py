"""Building a version again that was built under other rules."""

import pytest

from dogma_corpus import assembly, scrubbing
from dogma_corpus.holdings import Holdings, Leaks
from dogma_protocol import sketches
from dogma_protocol.errors import BadInputError
from tests.corpus.support import dna, fasta
from tests.corpus.tables import delimited, tickets


@pytest.fixture
def earlier(bench, monkeypatch):
    """Builds version 1 as a release would that cut otherwise, read no rows and made no sketch."""

    def run(*sources, records_input):
        with monkeypatch.context() as patch:
            patch.setattr(scrubbing, "SHORTEST_REMAINDER", 500)
            patch.setattr(Holdings, "in_files", lambda *_: Leaks([], {}))
            patch.setattr(sketches, "put", lambda *_: None)
            if not records_input:
                report = assembly.BuildReport
                patch.setattr(assembly, "BuildReport", lambda **fields: report(**fields | {"input": None}))
            return bench.build(*sources, version="1")

    return run


@pytest.mark.parametrize("records_input", [False, True])
def test_the_same_input_is_the_same_version_and_other_input_is_not(bench, earlier, records_input):
    train = bench.source("a", fasta(r=dna(1, 200) + dna(2, 300) + dna(3, 900)), split="train")
    test = bench.source("b", fasta(r=dna(2, 300)), split="test")
    old = earlier(train, test, records_input=records_input)
    again = bench.build(train, test, version="1")
    assert again.corpus == old.corpus and "stays as an earlier release built it" in again.report.warnings[-1]
    assert sketches.is_stored(bench.store, old.corpus.held_out)
    assert bench.build(train, test).corpus != old.corpus
    for changed in (train | {"weight": 2}, bench.source("a", fasta(r=dna(4, 900)), split="train")):
        with pytest.raises(BadInputError, match="already registered with other content"):
            bench.build(changed, test, version="1")
    with pytest.raises(BadInputError, match="already registered with other content"):
        bench.build(train | {"split": "validation"}, test, version="1")


def test_a_version_with_a_leak_is_told_to_make_way(bench, earlier):
    train = bench.source("a", delimited(tickets(1, 30) + tickets(2, 10)), "files", split="train")
    test = bench.source("b", delimited(tickets(2, 10)), "files", split="test")
    earlier(train, test, records_input=False)
    with pytest.raises(BadInputError, match=r"has a leak: rows of a are held out too \(10\).*new `version`"):
        bench.build(train, test, version="1")
