"""Tasks, unseen species and cases: from files to the held-out tree, and never to a trainer."""

import gzip
import random

import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from Bio.SeqFeature import SeqFeature, SimpleLocation
from Bio.SeqRecord import SeqRecord

from dogma_corpus.suite import stored
from dogma_protocol.errors import BadInputError
from tests.corpus.support import Bench, dna, fasta, jsonl, prose, reverse_complement

HEADER = ("id", "label", "group", "sequence")
ROWS = [(f"row{n}", ("exon", "intron")[n % 2], f"gene{n // 4}", dna(f"row {n}", 80)) for n in range(80)]
QUESTION = "What is a codon?"
CASES = f"name,prompt,contains,prefer,over,critical\ncodon,{QUESTION},three,,,\nstart,,,ATG,TAA,no\n"


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def table(rows=ROWS, header=HEADER, delimiter="\t", end="\n"):
    return "".join(delimiter.join(row) + end for row in (header, *rows))


def build(bench, *more, **suite):
    anchors = [
        bench.source(split, fasta(a=dna(split, 600)), split=split)
        for split in ("train", "validation", "test")
    ]
    return bench.build(*anchors, *more, suite=suite)


def part(bench, content, **fields):
    return {"name": "sites", "origin": "a test", "path": bench.write(content).name, **fields}


def task_from(bench, spec):
    built = build(bench, tasks=[spec])
    return stored.read_tasks(bench.fetch(built.corpus.held_out))[0], built


def test_a_table_is_split_by_its_groups(bench):
    task, built = task_from(bench, part(bench, table()))
    rows = [next(row for row in ROWS if row[3] == bases.decode()) for bases in task.sequences]
    assert sorted(rows) == sorted(ROWS)
    assert [("exon", "intron")[label] for label in task.labels] == [row[1] for row in rows]
    sides = [
        {row[2] for row, scored in zip(rows, task.scored, strict=True) if scored == side} for side in (0, 1)
    ]
    assert sides[0] and sides[1] and not sides[0] & sides[1]
    assert [(p.role, p.name, p.origin, p.records) for p in built.corpus.suite] == [
        ("tasks", "sites", "a test", 80)
    ]


def test_a_table_gives_the_same_digest_however_it_was_saved(bench):
    quoted = [[f'"{cell}"' for cell in row] for row in ROWS]
    typed = [(name, f" {label.title()} ", group, bases.lower(), "") for name, label, group, bases in ROWS]
    saved = [
        table(),
        "\ufeff" + table(quoted, delimiter=",", end="\r\n"),
        "sep=;\nMy sites, by gene;;;\n;;;\n" + table(delimiter=";") + ";;;\n\n",
        table(typed, ("ID", "Label ", "GROUP", "Sequence", "")),
        table(ROWS[40:]) + table(ROWS[:40]),
        table().replace("exon", "\uff45xon", 3),
        gzip.compress(table([row[::-1] for row in ROWS], HEADER[::-1]).encode()),
    ]
    assert len({build(bench, tasks=[part(bench, content)]).registration.digest for content in saved}) == 1


def test_what_would_let_a_classifier_look_answers_up_is_left_out_and_reported(bench):
    rows = [(*row, "test" if n < 24 else "train") for n, row in enumerate(ROWS)]
    near = reverse_complement(ROWS[0][3][:40] + "A" + ROWS[0][3][40:])
    rows += [
        ("homologue", "exon", "far", near, "train"),
        ("same-gene", "exon", "gene0", dna("new", 80), "train"),
        ("twin", "intron", "far", ROWS[1][3], "train"),
        ("contradiction", "intron", "far", ROWS[30][3], "train"),
        ("gap", "exon", "far", dna("gap", 40) + "N" + dna("end", 40), "train"),
    ]
    task, built = task_from(bench, part(bench, table(rows, (*HEADER, "split"))))
    assert {bases.decode() for bases in task.sequences} == {row[3] for row in ROWS} - {ROWS[30][3]}
    assert task.scored.sum() == 24
    assert built.report.warnings == [
        "The task sites keeps 79 sequences. Left out: 2 from the fitted side that overlap a scored one; "
        "2 that repeat another; 1 that were given two labels; 1 with N or another ambiguity code."
    ]


def test_genomic_benchmarks_folders_keep_their_own_split(bench):
    for n, (_, label, _, bases) in enumerate(ROWS):
        bench.write(bases + "\r\n" * (n % 2), f"demo/{'test' if n < 20 else 'train'}/{label}/{n}.txt")
    spec = {"name": "demo", "origin": "a test", "path": "demo", "layout": "folders"}
    task, _ = task_from(bench, spec)
    scored = {bases.decode() for bases, side in zip(task.sequences, task.scored, strict=True) if side}
    assert (scored, len(task.sequences)) == ({row[3] for row in ROWS[:20]}, 80)
    assert task_from(bench, spec | {"maxPerLabel": 35})[0].labels.tolist().count(1) == 35
    bench.write("ACGT", "demo/valid/exon/0.txt")
    with pytest.raises(BadInputError, match=r"valid/exon/0.txt: is not at train/LABEL/FILE"):
        task_from(bench, spec)


def test_coding_windows_lie_inside_a_cds_and_the_others_touch_none(bench):
    bases, genes = dna("genome", 60_000), [(at, at + 500) for at in range(100, 59_000, 1000)]
    features = [SeqFeature(SimpleLocation(*span, (1, -1)[n % 2]), "CDS") for n, span in enumerate(genes)]
    features[0].qualifiers["pseudo"] = [None]
    records = [
        SeqRecord(Seq(text), name, name, annotations={"molecule_type": "DNA"}, features=own)
        for name, text, own in (("annotated", bases, features), ("bare", dna("bare", 5000), []))
    ]
    SeqIO.write(records, bench.folder / "genome.gb", "genbank")
    spec = {"name": "coding", "origin": "a test", "path": "genome.gb", "layout": "coding", "length": 100}
    task, _ = task_from(bench, spec)
    for window, label in zip(task.sequences, task.labels, strict=True):
        at = bases.index(window.decode())
        covered = [max(0, min(end, at + 100) - max(start, at)) for start, end in genes]
        assert (covered[0], sum(covered)) == (0, (100, 0)[label])
    assert task.labels.tolist().count(0) == 58 * 5


@pytest.mark.parametrize(
    ("content", "fields", "said"),
    [
        (table(header=("id", "class", "group", "seq")), {}, "no header row has the columns label, sequence"),
        (table(), {"columns": {"group": "gene"}}, "no header row has the columns gene, label"),
        (table(header=("label", "label", "group", "sequence")), {}, ":1: two columns are headed `label`"),
        (table([*ROWS, ("x", "", "g", "ACGT")]), {}, ":82: the row has no label"),
        (table([*ROWS, ("x", "exon", "", "ACGT")]), {}, ":82: the row has no group"),
        (table([*ROWS, ("x", "exon", "g", "MKLE")]), {}, ":82: the sequence holds 'L'"),
        (table([*ROWS, ("x", "exon", "g", "A" * 20_000)]), {}, ":82: .* 1 to 16,384 bases"),
        (table([*ROWS, ("x", "exon", "g", "AC", "GT")]), {}, ":82: the row has more cells"),
        (table([*ROWS, ("x", "exom", "g", "ACGT")]), {}, r"corpus.yaml:.*labelled 'exom'"),
        (table(ROWS[::2]), {}, "has 1 different labels"),
        (table().encode("utf-16"), {}, "Save it as UTF-8"),
        (table(), {"layout": "coding"}, "is not GenBank"),
        (table(), {"length": 50}, "no effect without `layout: coding`"),
    ],
    ids=range(13),
)
def test_a_bad_task_is_refused_with_its_place_and_nothing_is_stored(bench, content, fields, said):
    with pytest.raises(BadInputError, match=said):
        build(bench, tasks=[part(bench, content, **fields)])
    assert not list(bench.store.list(""))


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("codon,Why?,because,,,", "empty or taken"),
        ("both,Why?,because,a,b,", "either `contains`"),
        ("half,Why?,,a,,", "either `contains`"),
        ("same,Why?,,a,a,", "could never pass"),
        ("odd,Why?,because,,,maybe", "Write yes or no"),
    ],
)
def test_a_bad_case_is_refused_with_its_line(bench, row, said):
    with pytest.raises(BadInputError, match=f":4: .*{said}"):
        build(bench, cases=bench.write(CASES + row).name)


def test_an_unseen_species_too_short_to_score_is_refused(bench):
    with pytest.raises(BadInputError, match="has 600 bases"):
        build(bench, unseen=[part(bench, fasta(a=dna("few", 600)))])


@pytest.mark.parametrize("role", ["tasks", "unseen", "cases"])
def test_the_build_removes_what_overlaps_the_suite_and_the_audit_finds_it_elsewhere(bench, role):
    species, rng = dna("species", 11_000), random.Random(0)
    suite = {
        "tasks": [part(bench, table())],
        "unseen": [part(bench, fasta(a=species))],
        "cases": bench.write(CASES).name,
    }
    if role == "cases":
        leak = QUESTION.lower()
        source = bench.source("leaky", jsonl(f"{prose(1, 30)} {leak} {prose(2, 30)}"), "text", split="train")
    else:
        original = ROWS[7][3] if role == "tasks" else species[5000:5200]
        leak = reverse_complement("".join(rng.choice("ACGT") if rng.random() < 0.04 else b for b in original))
        source = bench.source("leaky", fasta(a=dna("left", 500) + leak + dna("right", 500)), split="train")
    unaware, aware = build(bench, source), build(bench, source, **{role: suite[role]})

    assert any(leak in text for text in bench.texts(unaware, "train"))
    assert not any(leak[5:-5] in text for text in bench.texts(aware, "train"))
    assert not (bench.fetch(aware.corpus.train) / role).exists()
    assert aware.corpus.held_out != unaware.corpus.held_out
    assert (bench.audit(aware, aware).count, bench.audit(unaware, unaware).count) == (0, 0)
    assert bench.audit(unaware, aware).overlaps[0].eval_id.startswith(f"{role}/")
    assert bench.audit(bench.build(source, exclude=aware.registration.reference), aware).count == 0


def test_an_open_quote_does_not_swallow_the_cases_after_it(bench):
    cases = 'name\tprompt\tcontains\tnotes\nfirst\tWhy?\tso\t"as agreed\nsecond\tHow?\tthus\t\n'
    with pytest.raises(BadInputError, match="Close the open quote"):
        build(bench, cases=bench.write(cases).name)


@pytest.mark.parametrize(("size", "step"), [(3, 1), (6, 1), (6, 2), (4, 4)])
def test_spaced_kmers_are_read_as_the_sequence_that_they_spell(bench, size, step):
    rows = [(*row[:3], " ".join(row[3][at : at + size] for at in range(0, 81 - size, step))) for row in ROWS]
    task, _ = task_from(bench, part(bench, table(rows)))
    assert {bases.decode() for bases in task.sequences} == {row[3] for row in ROWS}


def test_tables_named_for_their_splits_keep_them(bench):
    for name, rows in (("train", ROWS[:40]), ("dev", ROWS[40:60]), ("test", ROWS[60:])):
        bench.write(table(rows), f"latest-test/{name}.tsv")
    task, _ = task_from(bench, {"name": "sites", "origin": "a test", "path": "latest-test"})
    scored = {bases.decode() for bases, side in zip(task.sequences, task.scored, strict=True) if side}
    assert len(task.sequences) == 80 and scored == {row[3] for row in ROWS[60:]}


def test_the_flanks_of_a_library_relate_nothing_but_its_inserts_do(bench):
    rows = [(*row, "test" if n < 24 else "train") for n, row in enumerate(ROWS)]
    rows.append(("homologue", "exon", "far", "A" + ROWS[0][3][:70], "train"))

    def flanked(flanks):
        with_flanks = [
            (*r[:3], dna(n % flanks, 60) + r[3] + dna("right", 60), r[4]) for n, r in enumerate(rows)
        ]
        return part(bench, table(with_flanks, (*HEADER, "split")))

    task, _ = task_from(bench, flanked(1))
    assert len(task.sequences) == 80 and set(map(len, task.sequences)) == {200}
    with pytest.raises(BadInputError, match="If that stretch is a flank"):
        task_from(bench, flanked(3))
