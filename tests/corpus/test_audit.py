import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.overlap.inputs import mutate
from dogma_corpus.assembly import PROMPTS
from dogma_protocol.messages import AuditResult, Progress
from tests.corpus.support import Bench, dna, fasta, jsonl, prose, request, reverse_complement

DETECTORS = ("homology", "exact")
GENES = [dna(n, size) for n, size in enumerate((20, 26, 33, 60, 200, 2500))]
BASES = [*GENES, *map(reverse_complement, GENES), PROMPTS["sequence-validity"], "A" * 40, "CA" * 30, "N"]
BASES += [mutate(gene.encode(), 0.8, random.Random(0)).decode() for gene in GENES]
PHRASES = [prose(n, words) for n, words in enumerate((1, 2, 5, 7, 13, 30))]
PHRASES += [*map(str.upper, PHRASES), *PROMPTS.values(), *GENES[:5], "é…", "\n\n", "x", "核酸"]


def joined(parts, glue):
    return st.lists(st.lists(st.sampled_from(parts), min_size=1, max_size=6).map(glue.join), max_size=6)


SOURCES = st.tuples(
    st.one_of(
        st.tuples(joined(BASES, ""), st.sampled_from(["dna", "text", "files"]), st.just(True)),
        st.tuples(
            joined(PHRASES, " ") | joined(PHRASES, ""), st.sampled_from(["text", "files"]), st.just(False)
        ),
    ),
    st.sampled_from([None, None, "train", "train", "validation", "test", "sealed"]),
)


@settings(max_examples=60)
@given(st.lists(SOURCES, min_size=2, max_size=4))
def test_whatever_is_built_passes_its_audit(drawn):
    with tempfile.TemporaryDirectory() as folder:
        bench, sources = Bench(Path(folder)), []
        for number, ((records, kind, is_fasta), split) in enumerate(drawn):
            records = [*records, dna(f"own {number}", 80)]
            content = fasta(**{f"r{n}": r for n, r in enumerate(records)}) if is_fasta else jsonl(*records)
            sources.append(bench.source(f"s{number}", content, kind, split=split))
        built = bench.build(*sources, split={"validation": 0.2, "test": 0.2, "blockSymbols": 64})
        assert [bench.audit(built, built, detector).overlaps for detector in DETECTORS] == [[], []]


def test_what_a_cut_exposes_is_removed_too(bench):
    leak, repeat = dna(1, 200), "ACACACACACACACACACACACACACACACACACACACAC"
    built = bench.build(
        bench.source(
            "a",
            jsonl(f"{PROMPTS['readable-explanation']} Thank{' ' * 40}you", repeat + leak),
            "text",
            split="train",
        ),
        bench.source("b", jsonl("thank you", leak), "text", split="test"),
    )
    assert bench.texts(built, "train") == [repeat]


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize("held_kind", ["dna", "text", "files"])
@pytest.mark.parametrize("train_kind", ["dna", "text", "files"])
def test_the_same_file_is_found_under_any_two_kinds(bench, train_kind, held_kind, detector):
    content = gzip.compress(fasta(r=dna(1, 900)).encode())
    train = bench.source("a", content, train_kind, split="train")
    held_out = bench.source("b", content, held_kind, split="validation")
    assert bench.audit(bench.build(train), bench.build(held_out), detector).count > 0
    assert not any(
        "ACG" in text or len(text) > 40 for text in bench.texts(bench.build(train, held_out), "train")
    )
    assert bench.audit(*[bench.build(train, held_out)] * 2, detector).count == 0


def test_exact_finds_a_genome_that_another_corpus_split_differently(bench):
    content = fasta(r=dna(1, 50_000))
    split, whole = (
        bench.build(bench.source("a", content)),
        bench.build(bench.source("b", content, split="test")),
    )
    assert bench.audit(split, whole, "exact").count > 0


def test_opaque_tables_that_share_a_header_are_no_overlap(bench):
    header = prose(1, 30).replace(" ", ",")
    built = bench.build(*(bench.source(s, f"{header}\n{s}\n", "files", split=s) for s in ("train", "test")))
    assert built.corpus.sources_in("train") and bench.audit(built, built).count == 0


def test_built_in_prompts_are_removed_and_a_contracts_own_are_found(bench):
    texts = [f"{prose(n, 10)} {prompt} {prose(-n - 1, 10)}" for n, prompt in enumerate(PROMPTS.values())]
    built = bench.build(
        bench.source("a", jsonl(*texts, "Is this ticket urgent? Yes."), "text", split="train")
    )
    assert {overlap.eval_id for overlap in built.report.sources[0].removed[0].overlaps} == {
        f"probe/{name}" for name in PROMPTS
    }
    for detector in DETECTORS:
        assert bench.audit(built, built, detector).count == 0
        assert bench.audit(built, built, detector, {"own": "Is this ticket urgent?"}).count == 1


@pytest.fixture
def job(bench):
    genes = {f"g{n}": dna(n, 200) for n in range(30)}
    data = bench.build(
        bench.source("a", fasta(**{n: dna(n, 50) + g for n, g in genes.items()}), split="train")
    )
    held_out = bench.build(bench.source("b", fasta(**genes), split="test"))
    inputs, outputs = bench.folder / "in", bench.folder / "out"
    inputs.mkdir(), outputs.mkdir()
    bench.fetch(data.corpus.train).rename(inputs / "data")
    bench.fetch(held_out.corpus.held_out).rename(inputs / "heldout")

    def run(asked, *python, **env):
        (inputs / "request.json").write_bytes(asked.to_bytes())
        env = os.environ | {"DOGMA_IN": str(inputs), "DOGMA_OUT": str(outputs)} | env
        command = [sys.executable, *(python or ["-m", "dogma_corpus.audit"])]
        return subprocess.run(command, env=env, capture_output=True, text=True, check=False), outputs

    return run


def test_the_job_reports_a_count_the_first_findings_and_its_thresholds(job):
    done, outputs = job(request())
    assert done.returncode == 0, done.stderr
    result = AuditResult.model_validate_json((outputs / "result.json").read_text())
    assert (result.count, len(result.overlaps), result.thresholds["minScore"]) == (30, 20, 48)
    assert json.loads(result.overlaps[0].to_bytes()) == {
        "evalId": "test/b/g0",
        "evalStart": 0,
        "evalEnd": 200,
        "identity": 1,
        "strand": "+",
        "trainId": "a/g0",
        "trainStart": 50,
        "trainEnd": 250,
    }
    progress = Progress.model_validate_json((outputs / "progress.json").read_text())
    assert progress.done == progress.total == 7500


def test_the_job_refuses_another_version(job):
    done, outputs = job(request().replace(version=999))
    assert done.returncode == 2 and "version 999" in done.stderr
    assert not (outputs / "result.json").exists()


# Root ignores permission bits, so the folder is made read-only from inside the process.
READ_ONLY_AUDIT = """
import os, runpy, sys
def refuse_writes(event, arguments):
    if event == "open" and str(arguments[0]).startswith(os.environ["NUMBA_CACHE_DIR"]):
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            raise OSError(30, "Read-only file system")
sys.addaudithook(refuse_writes)
os.access = lambda path, mode, real=os.access: str(path) != os.environ["NUMBA_CACHE_DIR"] and real(path, mode)
runpy.run_module("dogma_corpus.audit", run_name="__main__")
"""


@pytest.mark.slow
def test_a_warmed_read_only_cache_leaves_nothing_to_compile(job, tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    subprocess.run([sys.executable, "-m", "dogma_corpus.warm"], env=os.environ | cache, check=True)
    for detector in DETECTORS:
        done, _ = job(request(detector), "-c", READ_ONLY_AUDIT, NUMBA_DEBUG_CACHE="1", **cache)
        assert done.returncode == 0, done.stderr
        assert "data loaded from" in done.stdout and "dogma-kernels-" in done.stdout
        assert "saved" not in done.stdout
