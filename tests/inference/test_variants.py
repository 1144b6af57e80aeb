import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dogma.cli.commands import using
from dogma.inference import Reference, Variant, sequences, vcf
from dogma.inference.variants import change_of
from dogma_model.effects import FLANK
from dogma_protocol.errors import BadInputError
from tests.inference.support import GENOME, model_of, other_strand, plain_losses

CHR1 = GENOME[:300] + "GCACACAT" + GENOME[308:600] + "NNR" + GENOME[603:]
REFERENCE = {"chr1": CHR1.lower(), "chrM": GENOME[:50]}
HEADER = "##fileformat=VCFv4.3\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


def effect(*variant):
    [found] = model_of().variants([Variant(*variant)], REFERENCE, flank=20)
    return found


def by_hand(before, ref, alt, after):
    ref_nats, alt_nats = (plain_losses(model_of(), before + a + after)[len(before) :] for a in (ref, alt))
    return np.nanmean(ref_nats) * np.isfinite(alt_nats).sum() - np.nansum(alt_nats)


@pytest.mark.parametrize(
    ("start", "end", "alt"),
    [(300, 301, "T"), (300, 302, "TT"), (301, 303, ""), (301, 301, "TTT"), (2, 3, None), (595, 596, None)],
)
def test_the_ratio_is_that_of_the_two_windows_on_each_strand(start, end, alt):
    alt = other_strand(CHR1[start]) if alt is None else alt
    parts = CHR1[max(start - 20, 0) : start], CHR1[start:end], alt, CHR1[end : end + 20]
    before, ref, changed, after = map(other_strand, parts)
    forward, reverse = by_hand(*parts), by_hand(after, ref, changed, before)
    found = effect("1", start, CHR1[start - 1 : end], CHR1[start - 1] + alt)
    assert found[5:] == pytest.approx(((forward + reverse) / 2, forward, reverse, None), abs=1e-3)


@settings(max_examples=60)
@given(st.text("AC", min_size=2, max_size=12), st.data())
def test_a_change_is_the_same_however_it_is_written(genome, data):
    start = data.draw(st.integers(0, len(genome) - 1))
    end, alt = (
        data.draw(st.integers(start + 1, len(genome))),
        data.draw(st.text("AC", min_size=1, max_size=4)),
    )
    changed, reference = genome[:start] + alt + genome[end:], Reference({"x": genome})
    change = change_of(Variant("x", start + 1, genome[start:end], alt), reference, 99)
    assert (change.before + change.alt + change.after, change.before + change.ref + change.after) == (
        changed.encode(),
        genome.encode(),
    )
    assert changed == genome or change == change_of(Variant("x", 1, genome, changed), reference, 99)


def test_an_indel_is_moved_through_a_satellite_in_a_few_reads(monkeypatch):
    reference, reads = Reference({"x": "GGT" + "CAT" * 100_000 + "C"}), []
    letters = reference.letters
    monkeypatch.setattr(reference, "letters", lambda *span: reads.append(span) or letters(*span))
    assert change_of(Variant("x", 300_001, "CATC", "C"), reference, 4) == (b"GG", b"TCA", b"", b"TCAT")
    assert len(reads) < 20


@pytest.mark.parametrize("alt", ["[" * 100_000 + "\n", "=A1[B]", "]]"], ids=["long", "formula", "empty"])
def test_brackets_alone_make_no_breakend(alt):
    with pytest.raises(BadInputError, match="not bases"):
        effect("chr1", 301, "G", alt)


@pytest.mark.parametrize(
    ("variant", "note"),
    [
        (("chr1", 301, "G", "*"), "spanning deletion"),
        (("chr1", 301, "N", "<DEL>"), "symbolic allele"),
        (("chr1", 301, "G", "<*>"), "symbolic allele"),
        (("chr1", 301, "G", "G]17:198982]"), "breakend"),
        (("chr1", 0, "N", ".[13:123457["), "breakend"),
        (("chr1", 0, "N", "<DUP>"), "symbolic allele"),
        ((1, 301, "G", "T"), None),
        (("chr1", 301, "G", "N"), "ambiguous base"),
        (("chr1", 603, "A", "C"), "ambiguous base"),
        (("MT", 1, GENOME[0].lower(), "u"), None),
    ],
)
def test_an_allele_without_bases_keeps_its_row_and_says_why_it_has_no_score(variant, note):
    found = effect(*variant)
    assert (found.note, found.log_likelihood_ratio is None) == (note, note is not None)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1\t301\t.\tGG\tA", "calls.vcf:4: 1:301 has the REF GG, but the reference has GC"),
        ("1\t301\t.\tA\t<DEL>", "1:301 has the REF A"),
        ("1\t301\t.\tA\t.", "1:301 has the REF A"),
        ("1\t701\t.\tA\tC", "outside chr1, of 700 bases"),
        ("1\t0\t.\tA\tC", "outside chr1"),
        ("NC_1\t3\t.\tA\tC", "no record NC_1; it begins with chr1, chrM"),
        ("1\t301\t.\tG\t-", "ALT '-', which is not bases"),
        ("#N/A\t301\t.\tG\tA", "no record #N/A"),
        ("1\t3e2\t.\tG\tA", "calls.vcf:4: is no line of VCF"),
    ],
)
def test_a_vcf_of_another_genome_is_refused_before_any_result(tmp_path, line, cause):
    (tmp_path / "calls.vcf").write_text(f"{HEADER}1\t301\t.\tG\tA\n{line}\n")
    with pytest.raises(BadInputError, match=cause):
        next(model_of().variants(tmp_path / "calls.vcf", REFERENCE))


def test_an_exact_name_wins_and_an_unclear_one_is_refused():
    both = Reference(">chr1\nAAAA\n>1\nCC\n>x\nA\n>x\nC")
    assert [both.contig(name).length for name in ("chr1", "1")] == [4, 2]
    with pytest.raises(BadInputError, match="2 records"):
        both.contig("x")


def annotate(path):
    with sequences.opened_alone(path) as file:
        calls = vcf.Vcf(file, REFERENCE, 20)
        sites = calls.with_effects(model_of().variants(calls.variants(), calls.reference, flank=20))
        return [*calls.annotated_header("m", 20), *(vcf.annotated(*site) for site in sites)]


def test_annotating_adds_one_field_keeps_the_rest_and_can_be_repeated(tmp_path):
    rows = ["1\t301\trs1\tG\t*,A\t50\tPASS\tDP=3;DB\tGT\t1/2\t0/0", "1\t301\t.\tG\t.\t.\t.\t.\tGT\t0/0\t0/0"]
    columns = HEADER.splitlines()[1] + "\tFORMAT\ta b\tc"
    (tmp_path / "in").write_bytes(
        "\r\n".join(["\ufeff##fileformat=VCFv4.3", columns, *rows, "\t\t"]).encode()
    )
    lines = annotate(tmp_path / "in")
    ratio = effect("1", 301, "G", "A").log_likelihood_ratio
    assert lines[0] == "##fileformat=VCFv4.3" and lines[1].startswith(
        "##INFO=<ID=DOGMA_LLR,Number=A,Type=Float,"
    )
    assert lines[3:] == [columns, rows[0].replace("DB", f"DB;DOGMA_LLR=.,{ratio:.4f}"), rows[1]]
    (tmp_path / "in").write_text("\n".join(lines))
    assert annotate(tmp_path / "in") == lines


def test_the_command_shows_the_librarys_default():
    assert using._VARIANT_FLANK == FLANK
