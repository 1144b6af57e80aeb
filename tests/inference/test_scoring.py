"""Scores, tracks and embeddings against one plain pass, and the one meaning of written DNA."""

import gzip
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dogma.inference import Record, Regions
from dogma_model.sampling import frame
from dogma_protocol.errors import BadInputError
from tests.inference.support import GENOME, model_of, other_strand, plain_losses, plain_states

CLEAN = GENOME[:40] + "NNR" + GENOME[40:80]
SPELLINGS = [
    CLEAN.lower(),
    CLEAN[:30].lower() + CLEAN[30:],
    CLEAN.replace("T", "U"),
    CLEAN.replace("NNR", "ykn"),
    f">seq What a gene\r\n{CLEAN[:60]}\r\n\r\n{CLEAN[60:]}\r\n",
    f"\ufeff>seq\n;a comment\n{CLEAN[:9]}--{CLEAN[9:]}",
    "".join(f"{at + 1:>9} {CLEAN[at : at + 10].lower()}\n" for at in range(0, len(CLEAN), 10)),
]
letters = st.text("ACGTACGTACGTNR", max_size=50)


@settings(max_examples=40)
@given(st.lists(letters, min_size=1, max_size=4), st.integers(1, 12), st.booleans())
def test_scores_and_tracks_are_those_of_one_pass_with_each_gap_as_a_boundary(texts, size, both):
    model, bins = model_of(), []
    scores = list(model.score(texts, both_strands=both))
    for number, (text, score) in enumerate(zip(texts, scores, strict=True), 1):
        losses = plain_losses(model, text)
        if both:
            losses = (losses + plain_losses(model, other_strand(text))[::-1]) / 2
        known = np.isfinite(losses).sum()
        expected = [-np.nansum(losses), np.nanmean(losses) / math.log(2)] if known else [None, None]
        assert score == pytest.approx((str(number), len(text), known, *expected), abs=1e-3)
        for start in range(0, len(text), size):
            if np.isfinite(part := losses[start : start + size]).any():
                bins.append((str(number), start, start + len(part), np.nanmean(part) / math.log(2)))
    assert list(model.track(texts, bin_size=size, both_strands=both)) == [
        pytest.approx(b, abs=1e-3) for b in bins
    ]


@pytest.mark.parametrize("text", SPELLINGS)
def test_dna_means_the_same_however_it_is_written_on_every_way_in(text, tmp_path):
    model, file = model_of(), tmp_path / "dna.gz"
    file.write_bytes(gzip.compress((text if ">" in text else f">seq\n{text}").encode()))
    [expected] = model.score(CLEAN)
    assert [score[1:] for source in (text, file) for score in model.score(source)] == [expected[1:]] * 2
    np.testing.assert_array_equal(next(model.embed(text)).vector, next(model.embed(CLEAN)).vector)
    assert frame(text) == CLEAN.replace("NNR", "\xff").encode("latin-1")


@pytest.mark.parametrize(
    "prompt", ["cat", "mRNA", "DNA", "What a cat?", "Why was that hard?", "42", "> Is it so?\nYes."]
)
def test_words_that_happen_to_be_made_of_codes_are_still_words(prompt):
    assert frame(prompt).startswith(b"Q: ")


def test_a_region_is_scored_on_its_own_strand_after_its_flank(tmp_path):
    bed, model = tmp_path / "genes.bed", model_of()
    bed.write_text("track name=genes\n1\t100\t160\ta gene\t0\t-\nchr1\t5\t50\nchr1\t9\t9\n")
    minus, plus, empty = model.score(Regions({"chr1": GENOME}, bed, flank=20))
    assert minus[:3] == ("a gene", 60, 60) and empty == ("chr1:9-9", 0, 0, None, None)
    expected = plain_losses(model, other_strand(GENOME[100:180]))[20:]
    assert minus.log_likelihood == pytest.approx(-expected.sum(), abs=1e-3)
    assert plus.log_likelihood == pytest.approx(-plain_losses(model, GENOME[:50])[5:].sum(), abs=1e-3)
    first = next(model.track(Regions({"chr1": GENOME}, bed, flank=20)))
    assert first == pytest.approx(("1", 100, 101, expected[-1] / math.log(2)), abs=1e-3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("chr2\t0\t5", r"bed:2: .* no record chr2"), ("chr1\t0\t701", r"bed:2: .* has 700 bases")],
)
def test_regions_of_another_genome_are_refused_by_line(tmp_path, line, cause):
    (tmp_path / "bed").write_text(f"chr1\t0\t5\n{line}\n")
    with pytest.raises(BadInputError, match=cause):
        Regions({"chr1": GENOME}, tmp_path / "bed")


def test_an_embedding_is_the_mean_state_and_its_halves_swap_with_the_strand():
    model = model_of("long-convolution", reverse_complement=True)
    [one, nothing] = model.embed([CLEAN, "NN"], both_strands=False)
    np.testing.assert_allclose(one.vector, plain_states(model, CLEAN).mean(0), atol=1e-4)
    assert np.isnan(nothing.vector).all()
    forward, reverse = (
        each.vector for each in model.embed([GENOME[:90], other_strand(GENOME[:90])], segments=3)
    )
    thirds = plain_states(model, GENOME[:90]).reshape(3, 30, -1).mean(1)
    np.testing.assert_allclose(forward[:48], thirds.ravel(), atol=1e-4)
    np.testing.assert_allclose(forward, np.roll(reverse, 48), atol=1e-5)
    assert len(forward) == model.embedding_size(3)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("genome.fa", "pathlib.Path"),
        (["ACGT", "MKVLE"], "Sequence 2 has 'L' at position 4"),
        ([b"A"], "is a bytes"),
    ],
)
def test_what_is_not_dna_is_refused_by_cause(given, cause):
    with pytest.raises(BadInputError, match=cause):
        list(model_of().score(given))


def test_a_bed_file_as_r_writes_it_keeps_its_names_and_strands(tmp_path):
    (tmp_path / "r.bed").write_text('"chr1"\t5\t25\t"Vibrio sp."\t0\t"-"\n')
    [record] = Regions({"chr1": GENOME}, tmp_path / "r.bed")
    assert (record.id, record.is_reverse) == ("Vibrio sp.", True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("chr1\t5\t25\tx\t0\t-1", "column 6, is '-1'"), ("chr1\t5\t1e+02", "1e.02.*plain digits")],
)
def test_a_strand_or_a_place_that_is_not_beds_is_refused(tmp_path, line, cause):
    (tmp_path / "r.bed").write_text(line)
    with pytest.raises(BadInputError, match=cause):
        Regions({"chr1": GENOME}, tmp_path / "r.bed")


def test_flanks_and_overlapping_kmers_from_python_mean_what_they_do_in_a_file():
    score, dna = model_of().score, GENOME[:30]
    assert [*score(" ".join(dna[at : at + 6] for at in range(25)))] == [*score(dna)]
    upper, lower = (Record("x", b"ACGT", before=flank, after=flank) for flank in (b"GATTN", b"gauun"))
    assert [*score([lower], both_strands=True)] == [*score([upper], both_strands=True)]
    with pytest.raises(BadInputError, match="flank after x"):
        [*score([Record("x", b"ACGT", after=b"!")])]


def test_fewer_records_are_held_at_once_the_larger_their_embeddings():
    records = (Record(str(number), b"ACGT") for number in range(5000))
    next(model_of().embed(records, segments=1024))
    assert int(next(records).id) * 1024 * 16 <= 1 << 22
