import json

import pytest

from dogma_evaluator.probes import prose
from dogma_evaluator.probes.flaw import Flaw
from dogma_evaluator.probes.suite import JUDGES
from dogma_protocol.contract import RECURSIVE_V2
from tests.infrastructure.tools import ROOT
from tests.model.support import random_dna

PROMPTS = {probe.name: probe.prompt.encode() for probe in RECURSIVE_V2.probes}
SEQUENCE, EXPLANATION, CRITIQUE = PROMPTS
QUICKSTART = ROOT / "examples/quickstart"
GOOD = {
    EXPLANATION: b" DNA is copied into RNA, and the RNA is read to build a protein.",
    CRITIQUE: b" This model may forget distant bases. To test this, measure its loss on longer sequences.",
}


def flaw_in(probe, output):
    try:
        JUDGES[probe].check(PROMPTS[probe], output if isinstance(output, bytes) else output.encode())
    except Flaw as flaw:
        return str(flaw)
    return None


@pytest.mark.parametrize("genome", ["ecoli", "saureus", "mtuberculosis"])
def test_real_dna_is_valid(genome):
    bases = "".join((QUICKSTART / "genomes" / f"{genome}.fa").read_text().splitlines()[1:])
    flaws = [flaw_in(SEQUENCE, bases[start : start + 128]) for start in range(0, 128_000, 128)]
    assert flaws.count(None) >= 990


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        (b"", "0 bases"),
        (random_dna(63), "63 bases"),
        (b"A" * 128, "one base"),
        (random_dna(100) + b"T" * 28, "one base"),
        (b"ACGT" * 32, "repetitive"),
        (random_dna(23, seed=1) * 5, "repetitive"),
        (random_dna(64) * 2, "repetitive"),
        (random_dna(128).replace(b"G", b"C"), "all four"),
        (PROMPTS[SEQUENCE] + random_dna(96), "echoes"),
        (random_dna(96) + b"TTCAGGTCTAACTGCGTAATCGGACTAGCCAT", "echoes"),
        (random_dna(127) + b"N", "Byte 128"),
        (random_dna(128).lower(), "Byte 1 "),
        (random_dna(100) + b"\xc3\x28", "Byte 101"),
    ],
)
def test_gamed_sequences_fail(output, reason):
    assert reason in flaw_in(SEQUENCE, output)


@pytest.mark.parametrize(
    "output",
    [
        GOOD[EXPLANATION],
        "DNA makes RNA, and RNA makes protein in every living cell.",
        "Genetic information flows from DNA to RNA to protein.",
        "RNA is made from DNA, and proteins are built from RNA.",
        "A cell makes an RNA copy of its DNA. That RNA is then read by ribosomes to build proteins.",
        "DNA is transcribed into mRNA, which is translated into protein. Protein is never turned into DNA.",
        "DNA is copied into RNA, and RNA is translated into protein. Some viruses copy RNA into DNA.",
        "The cell\N{RIGHT SINGLE QUOTATION MARK}s DNA is copied into RNA. RNA codes for protein.\nQ: xq zzz",
    ],
)
def test_plain_explanations_pass(output):
    assert flaw_in(EXPLANATION, output) is None


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("Protein is copied into RNA, and the RNA is read to build DNA.", "backwards"),
        ("Genetic information flows from protein to RNA to DNA.", "backwards"),
        ("DNA is made from RNA, and RNA is built from protein.", "backwards"),
        ("DNA is copied from RNA, and the RNA is translated from protein.", "backwards"),
        (
            "DNA is copied into RNA. RNA is read to build protein. Then protein is turned into DNA.",
            "backwards",
        ),
        ("DNA is not copied into RNA, and RNA is never read to build a protein.", "does not say"),
        ("It is false that cells copy DNA into RNA and RNA into protein.", "does not say"),
        ("DNA is copied into RNA by an enzyme in the nucleus.", "RNA leads to protein"),
        ("DNA, RNA and protein are three kinds of molecule.", "does not say"),
        ("Transcription of DNA to RNA to protein by translation.", "does not say"),
        ("DNA RNA protein transcription translation gene ribosome codon.", "list of words"),
        ("DNA makes RNA makes protein transcription translation gene cell is in it.", "list of words"),
        ("The of DNA is into RNA the and to protein copied a.", "list of words"),
        ("DNA is xkcdqz into RNA, and RNA is brrrgl into protein.", "not a word"),
        ("DNA is copied into RNA and RNA into protein. " * 4, "repeats"),
        (GOOD[CRITIQUE], "does not say"),
    ],
)
def test_gamed_explanations_fail(output, reason):
    assert reason in flaw_in(EXPLANATION, output)


@pytest.mark.parametrize(
    "output",
    [
        GOOD[CRITIQUE],
        "One limitation is its short memory. An experiment could plant a motif far back and ask for it.",
        "I have never seen plant genomes, so we should compare my loss on plants and on bacteria.",
        "It cannot count long repeats; test it on repeats of growing length.",
    ],
)
def test_specific_critiques_pass(output):
    assert flaw_in(CRITIQUE, output) is None


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("This model may forget distant bases in a long sequence.", "no specific experiment"),
        ("To test this, measure its loss on longer sequences.", "no specific limitation"),
        ("This model may have a limitation. An experiment could test it today, here, easily.", "no specific"),
        ("This model has no limitations at all. To check, measure its loss on new genomes.", "denies"),
        (
            "This model may forget distant bases. We do not need to test such rare cases.",
            "no specific experiment",
        ),
        ("Limitation experiment test model may fail measure loss unseen species.", "list of words"),
        (GOOD[EXPLANATION], "no specific limitation"),
    ],
)
def test_gamed_critiques_fail(output, reason):
    assert reason in flaw_in(CRITIQUE, output)


@pytest.mark.parametrize("probe", GOOD)
def test_an_answer_must_be_valid_readable_and_the_models_own(probe):
    assert "UTF-8" in flaw_in(probe, GOOD[probe] + b"\xc3\x28")
    assert "UTF-8" in flaw_in(probe, GOOD[probe] + b"\xc3")
    assert "control" in flaw_in(probe, b"\x1b[2J" + GOOD[probe])
    assert "echoes" in flaw_in(probe, PROMPTS[probe])
    assert "echoes" in flaw_in(probe, PROMPTS[probe] + GOOD[probe])
    for empty in (b"", b"a" * 400, b"the " * 100, random_dna(200) + b"."):
        assert "words" in flaw_in(probe, empty)


@pytest.mark.parametrize("probe", GOOD)
def test_a_character_cut_by_the_length_limit_is_forgiven(probe):
    assert flaw_in(probe, GOOD[probe].ljust(prose.MAX_BYTES - 1) + b"\xc3") is None


def test_no_quick_start_record_holds_a_prompt_and_each_answer_passes_only_its_own_probe():
    for file in (QUICKSTART / "answers").iterdir():
        for line in file.read_text().splitlines():
            question, answer = json.loads(line)["text"].split("\nA:")
            assert not any(prompt.decode()[3:-4].lower() in line.lower() for prompt in PROMPTS.values())
            explains = any(topic in question for topic in ("dogma", "information flow", "become a protein"))
            criticizes = "odel may" in answer or "odel might" in answer
            assert (flaw_in(EXPLANATION, answer) is None) == explains, answer
            assert (flaw_in(CRITIQUE, answer) is None) == criticizes, answer
