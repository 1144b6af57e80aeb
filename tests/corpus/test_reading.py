import bz2
import csv
import gzip
import io
import lzma
import unicodedata
from functools import partial

import pytest
from Bio import bgzf
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord
from xopen import xopen

from dogma_corpus.pieces import MAX_PIECE
from dogma_protocol.errors import BadInputError
from tests.corpus.support import dna, fasta, jsonl, prose

RECORDS = {"one": dna(1, 9000), "two": dna(2, 700)}
FASTA = fasta(**RECORDS)
FASTQ = "".join(f"@{name}\n{bases}\n+\n{'@' * len(bases)}\n" for name, bases in RECORDS.items())
GENBANK = "".join(
    SeqRecord(Seq(bases), id=name, name=name, annotations={"molecule_type": "DNA"}).format("genbank")
    for name, bases in RECORDS.items()
)
JSONL = jsonl(*(prose(n, 30) + " café" for n in range(30)))
MARKDOWN = "> A quotation, café.\n\n" + "".join(f"# Part {n}\n\n{prose(n, 40)}\n\n" for n in range(30))


def bgzip(data):
    sink = io.BytesIO()
    sink.close = lambda: None
    with bgzf.BgzfWriter(fileobj=sink) as writer:
        writer.write(data)
    return sink.getvalue()


def zstd(data):
    sink = io.BytesIO()
    with xopen(sink, "wb", format="zst", threads=0) as writer:
        writer.write(data)
    return sink.getvalue()


CODECS = [partial(gzip.compress, mtime=0), bgzip, bz2.compress, lzma.compress, zstd]
SAVINGS = [
    lambda data: data.replace(b"\n", b"\r\n"),
    lambda data: data.replace(b"\n", b"\r"),
    lambda data: b"\xef\xbb\xbf" + data,
    lambda data: b"\n\n" + data.replace(b"\n\n", b"\n \n\n") + b"\n\n",
    bytes.rstrip,
    *CODECS,
]


@pytest.mark.parametrize(
    ("clean", "kind"),
    [(FASTA, "dna"), (FASTQ, "dna"), (GENBANK, "dna"), (JSONL, "text"), (MARKDOWN, "text")],
    ids=["fasta", "fastq", "genbank", "jsonl", "markdown"],
)
def test_however_a_file_is_saved_or_named_the_corpus_is_the_same(bench, clean, kind):
    expected = bench.build(bench.source("s", clean, kind)).registration.digest
    for number, save in enumerate(SAVINGS):
        path = bench.write(save(clean.encode()), f"saved-{number}.bz2").name
        assert bench.build(bench.source("s", None, kind, path=path)).registration.digest == expected, number


def test_the_same_sequences_are_one_corpus_in_any_format_case_or_width(bench):
    rna = {name: bases.lower().replace("t", "u") for name, bases in RECORDS.items()}
    files = [FASTA, FASTQ, GENBANK, fasta(**rna), fasta(7, **RECORDS), fasta(10**6, **RECORDS)]
    files += [FASTA.replace("\n", "\n\n"), "; a comment\n" + FASTA.replace("\n>", "\n\ufeff>")]
    files += [jsonl(*({"id": name, "text": bases} for name, bases in RECORDS.items()))]
    assert len({bench.build(bench.source("s", file)).registration.digest for file in files}) == 1


def test_accents_read_the_same_composed_or_not(bench):
    files = [unicodedata.normalize(form, MARKDOWN) for form in ("NFC", "NFD")]
    assert len({bench.build(bench.source("s", file, "text")).registration.digest for file in files}) == 1


def test_a_chromosome_is_cut_at_the_same_places_whatever_its_line_width(bench):
    bases = dna(1, 2 * MAX_PIECE + 1000)
    builds = [bench.build(bench.source("s", fasta(w, chr=bases), split="train")) for w in (61, 10**7)]
    assert builds[0].corpus == builds[1].corpus
    pieces = bench.pieces(builds[0], "train")
    assert "".join(piece.symbols.decode() for piece in pieces) == bases
    assert all(len(p.symbols) <= MAX_PIECE and bases.startswith(p.symbols.decode(), p.start) for p in pieces)
    assert builds[0].report.sources[0].records == 1


def test_long_text_is_never_cut_inside_a_character(bench):
    text = "".join(chr(0x4E00 + n * n % 20011) for n in range(MAX_PIECE // 2))
    assert "".join(bench.texts(bench.build(bench.source("s", text, "text", split="train")), "train")) == text


def test_ambiguous_symbols_are_counted_and_never_joined_across(bench):
    left, right = dna(1, 50), dna(2, 40)
    built = bench.build(bench.source("s", fasta(r=f"{left}NNnnACGRy{right}N"), split="train"))
    assert bench.pieces(built, "train") == [("r", 0, left.encode()), ("r", 59, right.encode())]
    read = built.report.sources[0]
    assert (read.records, read.symbols, read.ambiguous, read.fragments) == (1, 100, 7, 3)


def test_named_json_fields_are_joined_by_line_breaks(bench):
    source = bench.source(
        "s", jsonl({"q": "Why?", "a": "Because."}), "text", fields=["q", "a"], split="train"
    )
    assert bench.texts(bench.build(source), "train") == ["Why?\nBecause."]


@pytest.mark.parametrize(
    ("content", "kind", "words"),
    [
        (FASTA + ">p53\nMEEPQSDPSV\n", "dna", r":165: p53 has 'E' at position 2, .*protein"),
        (">peptide\nMKVAHDSRW\n", "dna", "protein"),
        (">a\nACGT>b\nACGT\n", "dna", r":1: a has '>' at position 5"),
        ("Dear reader\n", "dna", r":1: begins with 'Dear"),
        ("ACGT\n\nACGT,1\n", "dna", r":3: the record has ','"),
        (jsonl({"messages": ["hi"]}), "text", "not of turns"),
        (FASTA.encode("utf-16"), "dna", "UTF-16"),
        ("", "dna", "is empty"),
        (">a\n\n>b\n", "dna", "is empty"),
        (">a\nNNNN\n", "dna", "only N"),
        (" \n\n", "text", "is empty"),
        (b"", "files", "is empty"),
        (FASTQ[:-100], "dna", ":5: broken FASTQ"),
        (GENBANK[:-200], "dna", "truncated"),
        (GENBANK[:60], "dna", "GenBank"),
        (jsonl("fine") + '\n{"text": "cut\n', "text", ":3: broken JSON"),
        ("# exported\n" + JSONL, "text", ":1: broken JSON"),
        ('[\n {"text": "a"}\n]', "text", "converts an array"),
        (jsonl("fine", {"body": "x"}), "text", r":2: there is no field `text` \(it has: body\)"),
        (jsonl({"text": 7}), "text", "not a string"),
        ('{"text": ' + "[" * 100_000, "text", "nests too deeply"),
        ("fine\ncafé\n".encode("latin-1"), "text", ":2: is not UTF-8"),
        *((codec(FASTA.encode())[:-40], "dna", "truncated") for codec in CODECS),
        (bgzip(FASTA.encode())[:-28], "dna", "truncated"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_bad_input_is_refused_with_its_place_and_stores_nothing(bench, content, kind, words):
    sources = bench.source("good", FASTA), bench.source("bad", content, kind)
    with pytest.raises(BadInputError, match=words) as refusal:
        bench.build(*sources)
    assert sources[1]["path"] in str(refusal.value)
    assert not (bench.folder / "store").exists()


def test_an_endless_line_is_refused(bench, monkeypatch):
    monkeypatch.setattr("dogma_corpus.files.MAX_LINE", 1 << 20)
    with pytest.raises(BadInputError, match=":1: the line is over 1 MiB"):
        bench.build(bench.source("s", "word " * (1 << 18), "text"))


@pytest.mark.shared
def test_public_files_give_their_known_counts(bench, shared_data):
    folder = shared_data / "formats"
    rows = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(rows) == 14
    for row in rows:
        source = bench.source("s", path=str(folder / row["file"]))
        if "PROTEIN" in row["what it shows"]:
            with pytest.raises(BadInputError, match="protein"):
                bench.build(source)
        else:
            read = bench.build(source).report.sources[0]
            assert (read.records, read.symbols) == (int(row["records"]), int(row["symbols"])), row["file"]


def test_a_dot_in_a_read_is_a_failed_call_and_no_gap(bench):
    left, right = dna(1, 20), dna(2, 20)
    built = bench.build(bench.source("s", f"@r\n{left}.{right}\n+\n{'I' * 41}\n", split="train"))
    assert bench.texts(built, "train") == [left, right]


@pytest.mark.parametrize("kind", ["dna", "text", "files"])
@pytest.mark.parametrize(
    ("pointer", "remedy"),
    [
        (
            f"version https://git-lfs.github.com/spec/v1\r\noid sha256:{'ab' * 32}\r\nsize 99\r\n",
            "git lfs pull",
        ),
        (f"/annex/objects/SHA256E-s99--{'ab' * 32}.fa\n", "git annex get"),
    ],
    ids=["lfs", "annex"],
)
def test_a_pointer_to_a_large_file_is_no_data(bench, kind, pointer, remedy):
    with pytest.raises(BadInputError, match=remedy):
        bench.build(bench.source("s", pointer, kind))


def test_records_without_text_are_counted_and_refused_if_they_are_most(bench):
    empty = [{"text": None, "body": "here"}, {"text": " ", "body": "here"}]
    read = bench.build(bench.source("s", JSONL + jsonl(*empty), "text")).report.sources[0]
    assert (read.records, read.empty) == (32, 2)
    with pytest.raises(
        BadInputError, match=r":31: 32 of 62 records have no text in `text` \(this one has: text, body"
    ):
        bench.build(bench.source("s", JSONL + jsonl(*empty * 16), "text"))


def test_a_bare_sequence_on_each_line_is_a_record(bench):
    reads = [dna(n, 80) for n in range(12)]
    spaced = [" ".join(read[at : at + 6] for at in range(75)) for read in reads]
    blocks = [" ".join(read[at : at + 10] for at in range(0, 80, 10)) for read in reads]
    for lines in (reads, spaced, blocks):
        content = "\ufeff" + "\r\n\r\n".join(lines).lower()
        assert bench.texts(bench.build(bench.source("s", content, split="train")), "train") == reads


def test_a_locus_name_may_run_into_its_length(bench):
    record = "DEFINITION  Genus species.\nACCESSION   \nVERSION\nFEATURES             Location/Qualifiers\nORIGIN\n"
    content = "".join(
        f"LOCUS       NODE_{n}_length_60_cov_41.23760 bp   DNA linear       02-JAN-2027\n"
        f"{record}        1 {dna(n, 60).lower()}\n//\n"
        for n in range(2)
    )
    assert bench.pieces(bench.build(bench.source("s", content + GENBANK, split="train")), "train")[:3] == [
        *((f"NODE_{n}_length_60_cov_41.237", 0, dna(n, 60).encode()) for n in range(2)),
        ("one", 0, RECORDS["one"].encode()),
    ]


def test_a_chat_is_one_record_with_all_its_turns(bench):
    parts = [{"type": "image"}, {"type": "text", "text": "Why?"}]
    turns = [("system", "Be brief."), ("user", parts), ("assistant", None), ("assistant", "Because.")]
    content = jsonl(
        {"messages": [{"role": role, "content": said} for role, said in turns]},
        {"conversations": [{"from": "human", "value": "How?"}, {"from": "gpt", "value": "So."}]},
    )
    built = bench.build(bench.source("s", content, "text", split="train"))
    assert bench.texts(built, "train") == ["Be brief.\nQ: Why?\nA: Because.", "Q: How?\nA: So."]
