import random
import textwrap

import pytest
from Bio.Align import PairwiseAligner
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.overlap.inputs import mutate
from dogma_corpus import blocks
from dogma_corpus.assembly import PROMPTS
from dogma_corpus.compare import Side, compare
from dogma_corpus.files import InputFile
from dogma_corpus.overlap import detectors, homology, phrases
from dogma_corpus.overlap.detectors import Reference
from dogma_corpus.pieces import MAX_PIECE, Piece
from dogma_corpus.reading import Reader
from dogma_corpus.rows import words
from dogma_corpus.warm import warm
from dogma_protocol.errors import BadInputError
from tests.corpus.support import dna, fasta, prose, reverse_complement

PASSAGE = (
    "The cell's well-known machinery copies DNA into RNA, and the ribosome then reads that RNA in threes."
)


def pieces(texts):
    return [Piece(str(number), 0, text.encode()) for number, text in enumerate(texts)]


def overlaps(train, held_out, detector="homology", prompts=None):
    reference = Reference(pieces(held_out), [detector], prompts or {})
    return [finding.to_overlap() for finding in reference.find(pieces(train), every=True)]


def mutated(bases, identity, seed=0):
    return mutate(bases.encode(), identity, random.Random(seed)).decode()


@pytest.mark.parametrize(("identity", "recall"), [(0.8, 0.99), (0.75, 0.9)])
def test_mutated_copies_are_found_on_either_strand(identity, recall):
    genome = dna(0, 100_000)
    copies = [mutated(genome[at : at + 200], identity, at) for at in range(0, len(genome), 250)]
    queries = [dna(f"l{n}", 150) + copy + dna(f"r{n}", 150) for n, copy in enumerate(copies)]
    queries[::2] = map(reverse_complement, queries[::2])
    assert len({found.eval_id for found in overlaps([genome], queries)}) >= recall * len(queries)
    assert not overlaps([genome], queries, "exact")


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), identity=st.sampled_from([0.85, 0.95, 1]), reverse=st.booleans())
def test_a_finding_agrees_with_a_full_local_alignment(seed, identity, reverse):
    train = dna(seed, 900)
    query = dna(-seed - 1, 70) + mutated(train[300:600], identity, seed) + dna(-seed - 2, 90)
    aligner = PairwiseAligner(
        mode="local", match_score=2, mismatch_score=-3, open_gap_score=-7, extend_gap_score=-2
    )
    best = aligner.align(train, query)[0]
    found = overlaps([train], [reverse_complement(query) if reverse else query])[0]
    span = (
        (len(query) - found.eval_end, len(query) - found.eval_start)
        if reverse
        else (found.eval_start, found.eval_end)
    )
    assert found.strand == "+-"[reverse]
    assert (found.train_start, found.train_end) == pytest.approx(best.coordinates[0, [0, -1]], abs=25)
    assert span == pytest.approx(best.coordinates[1, [0, -1]], abs=25)
    assert found.identity_share == pytest.approx(best.counts().identities / best.length, abs=0.03)


@pytest.mark.parametrize("unit", ["A", "CA", "CAG", "ACGT", "TTAGGG", "GATTACAGATC"])
@pytest.mark.parametrize("purity", [1, 0.95])
def test_a_shared_tandem_repeat_is_no_overlap_but_its_flank_is(unit, purity):
    runs = [mutated(unit * (300 // len(unit)), purity, seed) for seed in (1, 2)]
    train = dna(1, 300) + runs[0] + dna(2, 300)
    assert not overlaps([train], [dna(3, 300) + runs[1] + dna(4, 300), runs[1]])
    assert overlaps([train], [dna(3, 300) + runs[1] + dna(2, 60)])


@pytest.mark.parametrize("weights", [(1, 1, 1, 1), (4, 1, 1, 4), (1, 3, 3, 1), (4, 1, 4, 1), (1, 0, 0, 1)])
def test_unrelated_sequence_of_any_composition_is_no_overlap(bench, weights):
    train, held_out = (Side(str(bench.write(fasta(r=dna(seed, 150_000, weights))))) for seed in (1, 2))
    assert compare(train, held_out, "homology").count == 0


def test_a_match_never_spans_two_records():
    leak = dna(1, 40)
    assert overlaps([dna(2, 99) + leak], [leak + dna(3, 99)])
    assert not overlaps([dna(2, 99) + leak[:20], leak[20:] + dna(4, 99)], [leak + dna(3, 99)])
    assert not overlaps([dna(2, 99) + leak], [dna(4, 99) + leak[:20], leak[20:] + dna(3, 99)])


def test_a_match_across_the_cut_in_a_long_record_is_found(bench):
    bases = dna(1, MAX_PIECE + 100_000)
    path = bench.write(fasta(chr=bases))
    cut = [piece.start for piece, _ in Reader("dna").pieces(InputFile(path, "", ""))][1]
    leak = bench.write(fasta(leak=bases[cut - 20 : cut + 20]))
    (found,) = compare(Side(str(path)), Side(str(leak)), "homology").overlaps
    assert (found.train_id, found.train_start, found.train_end) == ("chr", cut - 20, cut + 20)


def test_a_repeat_family_names_every_copy_without_listing_every_pair():
    copies = [mutated(dna(1, 300), 0.97, seed) for seed in range(400)]
    found = overlaps(copies[:200], copies[200:])
    assert len({o.eval_id for o in found}) == len({o.train_id for o in found}) == 200
    assert len(found) < 2000


def test_significance_rises_with_size_and_never_falls_below_what_a_build_removes():
    scores = [homology.significant_score(size, size) for size in (0, 10**3, 10**6, 10**8)]
    assert scores == sorted(scores) and scores[0] == homology.LOWEST_SCORE < scores[-1]


@pytest.mark.parametrize(
    "disguise",
    [
        str.upper,
        lambda text: textwrap.fill(text, 20).replace(" ", " \u00a0"),
        lambda text: text.translate(str.maketrans("", "", "'-,.")),
        lambda text: text.translate(str.maketrans("'-,.", "    ")),
        lambda text: text.replace("'", "\u2019").replace("e", "é").replace("DNA", "\uff24\uff2e\uff21"),
        lambda text: text.replace("threes", "triplets"),
    ],
)
def test_near_duplicate_text_is_found_where_it_stands(disguise):
    before = "Überall " + prose(1, 20) + " "
    train = before + disguise(PASSAGE) + " " + prose(2, 20)
    (found,) = overlaps([prose(5, 30), train], [prose(3, 20) + " " + PASSAGE + " " + prose(4, 20)])
    assert (found.train_id, found.train_start, found.eval_start) == (
        "1",
        len(before.encode()),
        len(prose(3, 20)) + 1,
    )


@pytest.mark.parametrize(("words", "found"), [(12, False), (13, True)])
def test_thirteen_words_make_a_gram(words, found):
    train, held_out = (f"{prose(seed, 9)} {prose(0, words)} {prose(-seed, 9)}" for seed in (1, 2))
    assert bool(overlaps([train], [held_out])) == found


def test_short_records_overlap_whole_and_very_short_ones_only_their_equals():
    assert overlaps(
        ["So: WHICH enzyme unwinds the double helix? Helicase."], ["Which enzyme unwinds the double helix"]
    )
    assert overlaps(["thank  you"], ["Thank you!"])
    assert not overlaps(["We thank you all."], ["Thank you!", "...", "0 1 " * 9])


def test_text_without_spaces_is_found():
    passage = "遺伝情報は核酸から蛋白質へと一方向に流れると考えられている"
    assert overlaps(["昔から" + passage + "そうだ"], ["今日" + passage + "のです"])


def test_every_eval_record_that_shares_a_passage_is_named():
    assert {found.eval_id for found in overlaps([PASSAGE.lower()], [PASSAGE] * 3)} == {"0", "1", "2"}


@pytest.mark.parametrize(
    ("train", "probe"),
    [
        ("Now EXPLAIN the central-dogma, in plain language!", "readable-explanation"),
        ("User: state one limitation of this model and one experiment that could test it", "self-critique"),
        (dna(1, 99) + reverse_complement(PROMPTS["sequence-validity"]) + dna(2, 99), "sequence-validity"),
        ("They asked: what is DNA, really?", "short"),
        ("Somewhat is DNA-like. What is DNAse?", None),
        ("Q: Explain the central dogma to a child.\nA: In plain language: no.", None),
    ],
)
def test_a_prompt_is_found_in_any_frame(train, probe):
    found = overlaps([train], [], prompts=PROMPTS | {"short": "What is DNA?", "empty": "?"})
    assert {overlap.eval_id for overlap in found} == ({probe} if probe else set())


def test_bases_are_found_wrapped_and_numbered_inside_text():
    bases = dna(1, 200)
    text = (
        "Hör:\n" + "".join(f"{at + 1:>5} {bases[at : at + 20].lower()}\n" for at in range(0, 200, 20)) + "end"
    )
    for detector in ("homology", "exact"):
        (found,) = overlaps([text], [bases], detector)
        assert (found.train_start, found.train_end) == (12, len(text.encode()) - 4)
        assert overlaps([bases], [text], detector)


@given(st.lists(st.text("ab", min_size=1, max_size=50), max_size=6), st.text("ab", min_size=1, max_size=80))
def test_the_exact_detector_agrees_with_plain_containment(held_out, train):
    held_out += [train[start:] for start in (0, 5, 30) if train[start:]]
    expected = {
        str(n) for n, text in enumerate(held_out) if text == train or (len(text) >= 32 and text in train)
    }
    assert {found.eval_id for found in overlaps([train], held_out, "exact")} == expected


@given(st.lists(st.text(min_size=1), max_size=4), st.lists(st.text(min_size=1), min_size=1, max_size=4))
def test_any_text_overlaps_itself_between_whole_characters(others, texts):
    found = overlaps(texts, others + texts, prompts={"prompt": texts[0]})
    assert {overlap.train_id for overlap in found} == set(map(str, range(len(texts))))
    assert all(texts[int(o.train_id)].encode()[o.train_start : o.train_end].decode() for o in found)


def test_too_much_held_out_data_is_refused(monkeypatch):
    monkeypatch.setattr(detectors, "MAX_HELD_OUT", 1000)
    with pytest.raises(BadInputError, match="Hold out less"):
        overlaps([], [dna(1, 1001)])


def test_no_input_compiles_a_kernel_that_warming_left_out():
    warm()
    overlaps([PASSAGE, dna(1, 99) + " and", "é"], [PASSAGE * 50, dna(1, 99), "é"], prompts=PROMPTS)
    overlaps([PASSAGE], [dna(1, 5000) + " and"], "exact", PROMPTS)
    kernels = [
        k
        for module in (blocks, homology, phrases, words)
        for k in vars(module).values()
        if hasattr(k, "py_func")
    ]
    # A function that only kernels call is compiled into them, as often as they have types for it.
    kernels = [kernel for kernel in kernels if not kernel.targetoptions.get("no_cpython_wrapper")]
    assert {len(kernel.signatures) for kernel in kernels} <= {0, 1} and len(kernels) > 5


@pytest.mark.parametrize("weights", [(9, 1, 1, 9), (4, 1, 1, 4), (1, 9, 9, 1)])
@pytest.mark.parametrize(("identity", "recall"), [(0.85, 0.99), (0.8, 0.96)])
def test_mutated_copies_are_found_in_uneven_sequence(weights, identity, recall):
    genome = dna(0, 50_000, weights)
    queries = [mutated(genome[at : at + 200], identity, at) for at in range(0, len(genome), 250)]
    found = {
        o.eval_id for o in overlaps([genome], queries) if abs(o.train_start - 250 * int(o.eval_id)) < 200
    }
    assert len(found) >= recall * len(queries)


def test_an_alignments_gaps_hide_nothing(bench):
    bases = dna(1, 600)
    aligned = "--" + "".join(
        bases[at : at + 12] + "-.~"[at % 5 % 3] * (1 + at % 3) for at in range(0, 600, 12)
    )
    (found,) = compare(*(Side(str(bench.write(fasta(r=r)))) for r in (bases, aligned)), "exact").overlaps
    assert (found.eval_start, found.eval_end) == (0, 600)
    assert overlaps([bases], [f"CLUSTAL, sequence: {aligned}"])
    assert bench.texts(bench.build(bench.source("s", fasta(r=aligned), split="train")), "train") == [bases]
