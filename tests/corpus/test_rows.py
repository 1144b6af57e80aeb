"""Overlap between the rows of files."""

import gzip
import io
import lzma
import random
import sys
import tempfile
import textwrap
import zipfile
from pathlib import Path

import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.overlap.inputs import mutate
from dogma_corpus.assembly import PROMPTS
from dogma_corpus.compare import Side, compare
from dogma_corpus.rows import words
from dogma_protocol.errors import BadInputError
from tests.corpus.support import Bench, dna, fasta, jsonl, prose
from tests.corpus.tables import SAVINGS, choices, delimited, json_lines, measurements, parquet, tickets

TEMPLATE = prose("template", 40)


@pytest.fixture
def leaked(bench):
    """How many held-out rows `dogma data overlap` names. Lists are saved as JSON Lines."""

    def count(train, held_out, detector="homology", **named):
        contents = (json_lines(side) if isinstance(side, list) else side for side in (train, held_out))
        result = compare(*(Side(str(bench.write(content)), **named) for content in contents), detector)
        assert result.whole_files == result.whole_training_files == 0
        return len({overlap.eval_id for overlap in result.overlaps})

    return count


def renumbered(rows):
    return [row | {"id": number} for number, row in enumerate(rows)]


def split(bench, train, held_out, **fields):
    return (
        bench.source("a", train, "files", split="train", **fields),
        bench.source("b", held_out, "files", split="test", **fields),
    )


def trained(bench, built):
    (file,) = (bench.fetch(built.corpus.train) / "a").iterdir()
    return file.read_bytes()


@pytest.mark.parametrize("make", [tickets, measurements])
@pytest.mark.parametrize("saving", SAVINGS)
def test_copied_rows_are_found_however_either_file_was_saved(leaked, make, saving):
    held_out, save = make(1, 40), SAVINGS[saving]
    train = renumbered(make(2, 200) + held_out[5:8])
    assert leaked(save(train), delimited(held_out), "exact") == 3
    assert leaked(train, save(held_out), "exact") == 3
    assert leaked(save(train[:200]), save(held_out)) == 0


@pytest.mark.parametrize("saving", SAVINGS)
def test_the_audit_finds_an_appended_test_set_and_a_build_cuts_just_those_rows(bench, saving):
    held_out, clean, save = tickets(1, 30), tickets(2, 60), SAVINGS[saving]
    train, test = split(bench, save(held_out[:2] + clean + held_out[2:]), save(held_out))
    assert bench.audit(bench.build(train), bench.build(test), "exact").count == 30
    built = bench.build(train, test)
    assert built.report.sources[0].removed[0].rows == 30 and bench.audit(built, built).count == 0
    read = {
        "parquet": lambda data: pyarrow.parquet.read_table(io.BytesIO(data)),
        "csv.gz": gzip.decompress,
        "csv.zip": lambda data: zipfile.ZipFile(io.BytesIO(data)).read("rows.csv"),
        "jsonl.xz": lzma.decompress,
    }.get(saving, bytes)
    assert read(trained(bench, built)) == read(save(clean))
    assert bench.build(train, test).corpus == built.corpus


def test_rows_are_cut_for_another_corpus_and_for_text_sources(bench):
    rows = tickets(1, 30)
    other = bench.build(
        bench.source("b", parquet(rows[:2]), "files", split="test"), name="other", version="1"
    )
    texts = bench.source("t", jsonl(rows[2]["text"], "thank you"), "text", split="test")
    train = bench.source("a", delimited([*rows, rows[0] | {"text": "Thank you!"}]), "files", split="train")
    assert trained(bench, bench.build(train, texts, exclude=[other.registration.reference])) == delimited(
        rows[3:]
    )


def test_a_text_source_gives_way_to_held_out_rows_but_not_to_their_labels(bench):
    rows = tickets(1, 30)
    train = bench.source("a", jsonl(rows[0]["text"], rows[0]["team"]), "text", split="train")
    built = bench.build(train, bench.source("b", parquet(rows), "files", split="test"))
    assert bench.texts(built, "train") == [rows[0]["team"]]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: {"prompt": text, "answer": "yes", "source": "forum"},
        lambda text: {"text": f"{TEMPLATE}\nQ: {text}?\nA: yes"},
        lambda text: {
            "messages": [{"role": "system", "content": TEMPLATE}, {"role": "user", "content": text}]
        },
    ],
)
def test_a_question_is_found_in_any_field_and_the_template_is_not(leaked, wrap):
    questions = [prose(n, 8) for n in range(200)]
    train, held_out = questions[:153], questions[150:]
    plain = [
        [{"question": text, "options": ["wait", "write"]} for text in side] for side in (train, held_out)
    ]
    wrapped = [list(map(wrap, side)) for side in (train, held_out)]
    assert leaked(wrapped[0], plain[1]) == leaked(plain[0], wrapped[1]) == leaked(*wrapped) == 3


def test_a_question_with_several_answers_is_no_label(leaked):
    train = [{"input": prose(n // 8, 7), "reply": prose(-n - 1, 3)} for n in range(400)]
    assert leaked(train, [{"input": prose(n, 7)} for n in range(45, 70)]) == 5
    assert leaked(train, [{"input": prose(n, 7)} for n in range(50)]) == 50


def test_shared_labels_answers_and_boilerplate_are_no_overlap(leaked):
    def rows(seed, count):
        return [
            row
            | {"intent": prose(f"intent {n % 40}", 9), "answer": prose(f"answer {n}", 5), "footer": TEMPLATE}
            | {
                "note": "No description was given for this item at all"
                if n % 20 == 0
                else prose((seed, n), 9)
            }
            for n, row in enumerate(measurements(seed, count))
        ]

    assert leaked(rows(1, 600), rows(2, 12)) == leaked(rows(1, 600), rows(2, 200)) == 0


def test_a_long_text_with_an_edit_is_a_near_duplicate_but_not_exact(leaked):
    held_out = tickets(1, 20, words=80)
    edited = held_out[0]["text"].split()
    train = [*tickets(2, 20, words=80), {"id": 99, "text": " ".join(["new", *edited[:30], *edited[31:]])}]
    assert (leaked(train, held_out), leaked(train, held_out, "exact")) == (1, 0)


@pytest.mark.parametrize(("columns", "values"), [(1, 50), (3, 4), (4, 10), (6, 8), (14, 2)])
@pytest.mark.parametrize("seed", range(3))
def test_chance_repeats_are_no_overlap(leaked, columns, values, seed):
    train, held_out = choices(seed, 3000, columns, values), choices(seed + 9, 300, columns, values)
    assert leaked(delimited(train), delimited(held_out)) == 0
    # Columns that follow from others tell nothing more.
    wide = [
        [row | {f"{k}{n}": v + n for k, v in row.items() for n in (1, 2)} for row in s]
        for s in (train, held_out)
    ]
    assert values**columns > 10**5 or leaked(*wide) == 0


def test_a_whole_test_set_is_found_where_single_rows_could_be_chance(leaked):
    train, held_out = choices(1, 2000, 4, 10), choices(2, 200, 4, 10)
    assert leaked(train + held_out, held_out) == 200


def test_a_column_that_counts_up_may_be_an_id_or_a_measurement(leaked):
    rows = [{"step": n, "load": n * 3 % 17, "label": TEMPLATE} for n in range(200)]
    assert (leaked(rows[:100], rows[100:]), leaked(rows, rows[100:])) == (0, 100)
    train, held_out = ([{"no": n} | row for n, row in enumerate(choices(seed, 300, 2, 3))] for seed in (1, 2))
    assert leaked(train, held_out) == 0


def test_oversampling_new_ids_and_recoded_labels_hide_nothing(leaked):
    held_out = measurements(1, 100)
    train = (measurements(2, 300) + held_out[:4]) * 3
    sides = [
        [row | {"ref": f"{name}-{n * 7919:x}1", "split": name} for n, row in enumerate(side)]
        for name, side in (("train", train), ("test", held_out))
    ]
    assert leaked([row | {"label": int(row["label"] == "cat")} for row in sides[0]], sides[1]) == 4


def test_lines_are_rows_and_wrapped_prose_is_read_by_paragraph(leaked):
    lines = [prose(n, 5) + ("" if n % 3 else ", indeed") for n in range(100)]
    assert leaked("\n".join(lines[:62]), "\r\n".join(lines[60:]).upper()) == 2
    assert leaked("\n".join(lines[:1] + lines[50:]), "\n".join(lines[:50])) == 1
    train, held_out = (
        "\n\n".join(textwrap.fill(prose(n, 60), width) for n in numbers)
        for width, numbers in ((30, range(11)), (70, range(10, 20)))
    )
    assert leaked(train, held_out) == 1


def test_quotes_that_span_lines_or_never_close_lose_no_row(bench, leaked):
    rows = tickets(1, 300)
    rows[250]["text"] += '\n"and so on"'
    built = bench.build(*split(bench, delimited(rows), delimited(rows[250:252])))
    assert trained(bench, built) == delimited(rows[:250] + rows[252:])
    stray = SAVINGS["tsv"](tickets(1, 300)).replace(b"\n280\t", b'\n280\t"')
    assert leaked(stray, tickets(1, 300)[279:]) == 21
    assert leaked(stray.replace(b"\n7\t", b"\n7\t\0\xe9"), tickets(1, 300)[279:]) == 21


def test_a_header_of_years_or_long_questions_is_never_cut(bench):
    for header in (
        ",".join(["country", *map(str, range(2001, 2013))]),
        ",".join(prose(n, 9) for n in range(13)),
    ):
        train, held_out = (
            "\n".join([header, *(",".join(prose((seed, n), 13).split()) for n in range(20))])
            for seed in (1, 2)
        )
        assert trained(bench, bench.build(*split(bench, train, held_out))) == train.encode()


def test_dna_in_cells_and_files_is_compared_by_homology_without_shared_flanks(bench, leaked):
    inserts = [dna(n, 120) for n in range(30)]
    inserts[0] = mutate(inserts[20].encode(), 0.9, random.Random(1)).decode()
    rows = [{"sequence": dna("left", 60) + insert + dna("right", 60), "label": 1} for insert in inserts]
    assert (leaked(rows[:20], rows[20:]), leaked(rows[:20], rows[20:], "exact")) == (1, 0)
    files = fasta(a=inserts[1], b=inserts[0], c=inserts[2]), fasta(d=inserts[20])
    assert trained(bench, bench.build(*split(bench, *files))).decode() == fasta(a=inserts[1], c=inserts[2])
    assert trained(bench, bench.build(*split(bench, *files), overlapDetector="exact")).decode() == files[0]
    with pytest.raises(BadInputError, match="too long to be left out whole"):
        bench.build(*split(bench, fasta(a=dna(99, 100_000) + inserts[0], b=inserts[1]), files[1]))


def test_named_fields_or_a_row_key_decide_what_is_compared(bench, leaked):
    train, held_out = (
        [row | {"patient": first + row["id"] // 2, "note": prose(row["id"], 9)} for row in tickets(first, 20)]
        for first in (100, 109)
    )
    assert leaked(train, held_out) == 20
    assert leaked(train, held_out, fields=["Text"]) == 0
    assert leaked(train, held_out, row_key=["patient"]) == 2
    sources = split(bench, delimited(train), json_lines(held_out), rowKey="patient")
    assert bench.audit(bench.build(sources[0]), bench.build(sources[1])).count == 2
    assert trained(bench, bench.build(*sources)) == delimited(train[:18])
    with pytest.raises(BadInputError, match=r"no field `txet` \(it has: id, text"):
        bench.build(sources[0] | {"fields": "txet"})


def test_shards_are_one_table(bench):
    train, held_out = choices(1, 2000, 4, 10), choices(2, 200, 4, 10)
    for name, rows in (("clean", train), ("leaky", train + held_out)):
        for number in range(50):
            bench.write(delimited(rows[number::50]), f"{name}/{number}.csv")
    test = bench.build(bench.source("b", delimited(held_out), "files", split="test"))
    clean, leaky = (
        bench.build(bench.source("a", None, "files", path=p, split="train")) for p in ("clean", "leaky")
    )
    assert bench.audit(clean, test).count == 0 and bench.audit(leaky, test).count >= 200


def test_rows_are_not_cut_from_a_file_that_another_is_paired_with(bench):
    for name, seed in (("pairs/train.en", 0), ("pairs/train.de", 100)):
        bench.write("".join(prose(seed + n, 8) + "\n" for n in range(20)), name)
    train, test = split(bench, None, f"{prose(3, 8)}\n{prose(99, 8)}\n")
    with pytest.raises(BadInputError, match=r"train\.en/line 4 .*train\.de may be paired"):
        bench.build(train | {"path": "pairs"}, test)


def test_opaque_files_are_compared_whole_and_counted(bench):
    blobs = [b"\x89PNG\0" + random.Random(seed).randbytes(500) for seed in (1, 2)]
    sources = split(bench, blobs[0], blobs[1])
    result = bench.audit(*[bench.build(*sources)] * 2)
    assert (result.count, result.whole_files, result.whole_training_files) == (0, 1, 1)
    assert bench.audit(bench.build(sources[1] | {"split": "train"}), bench.build(sources[1])).count == 1


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (json_lines(tickets(1, 3)) + b'{"text": "cut', ":4: broken JSON"),
        (SAVINGS["wrapped"](tickets(1, 3))[:-2], "broken JSON"),
        (b'{"train": [{"a": 1}], "more": [{"a": 2}]}', "several arrays"),
        (parquet(tickets(1, 3))[:-9], "broken Parquet"),
    ],
    ids=range(4),
)
def test_rows_that_cannot_be_read_are_never_passed_over(bench, content, problem):
    with pytest.raises(BadInputError, match=problem):
        bench.build(*split(bench, delimited(tickets(2, 3)), content))


def test_parquet_without_pyarrow_is_refused(leaked, monkeypatch):
    content = parquet(tickets(1, 3))
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(BadInputError, match=r"dogma-operator\[parquet]"):
        leaked(content, content)


@pytest.mark.parametrize(
    "spellings",
    [
        ["1", "1.0", "+1,00", " 01 ", "10e-1"],
        ["0.0003", "3e-4", "3.0E-04", ".00030000000000000003"],
        ["0", "-0.0"],
        ["It's a well-known café.", "ITS A WELL KNOWN CAFE", "“it\u2019s  a well\u2010known cafe\u0301”"],
    ],
)
def test_spellings_of_one_value_are_one_value(spellings):
    others = ["-1", "10", "0.003", "2 + 3", "2 - 3", "123456789012345678", "123456789012345679", "1e"]
    assert len(set(words.of_cells([*spellings, *others]).cells)) == 1 + len(others)


@settings(max_examples=40)
@given(
    st.lists(st.text(max_size=30), min_size=12, max_size=30),
    st.sampled_from(["csv", "tsv", "jsonl", "array", "parquet"]),
    st.sets(st.integers(0, 11), min_size=1, max_size=4),
)
def test_whatever_stands_beside_a_leaked_question_only_its_row_is_cut(notes, saving, copied):
    notes = ["".join(c for c in note if c >= " " or c in "\n\t") for note in notes]
    rows = [{"id": n, "question": prose(n, 7), "note": note} for n, note in enumerate(notes)]
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        held_out = json_lines({"prompt": prose(n, 7)} for n in [*copied, -1, -2])
        kept = trained(bench, bench.build(*split(bench, SAVINGS[saving](rows), held_out)))
        expected = SAVINGS[saving]([row for row in rows if row["id"] not in copied])
        read = (lambda data: pyarrow.parquet.read_table(io.BytesIO(data))) if saving == "parquet" else bytes
        assert read(kept) == read(expected)


def test_prompts_are_cut_from_rows_in_any_frame(bench):
    clean = tickets(1, 50)
    asked = [
        "So: EXPLAIN the central dogma, in plain language!",
        f"Continue {PROMPTS['sequence-validity']}GGA",
    ]
    for text in asked:
        train = bench.source(
            "a", delimited([*clean[:9], clean[0] | {"text": text}, *clean[9:]]), "files", split="train"
        )
        built = bench.build(train)
        assert trained(bench, built) == delimited(clean)
    assert bench.audit(built, built, "exact", {"own": clean[3]["text"].partition(" ")[2]}).count == 1
