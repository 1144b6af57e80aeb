"""corpus.yaml, paths, versions and provenance."""

import gzip
import hashlib
import io
import json

import pytest

from dogma.observing.traces import Trace
from dogma.serving.tracing import Tracer
from dogma_corpus.generated import write_samples
from dogma_protocol import corpora
from dogma_protocol.errors import BadInputError
from tests.corpus.support import dna, fasta, jsonl, prose
from tests.corpus.tables import delimited

FASTA = fasta(r=dna(1, 5000))
CHECKPOINT = "sha256:" + "ab" * 32


@pytest.mark.parametrize(
    ("source", "corpus", "words"),
    [
        ({"provenance": None}, {}, r"sources\[0\].provenance: is required"),
        ({"origin": None}, {}, r"sources\[0\].origin: is required for real data"),
        ({"wieght": 2}, {}, "Did you mean weight"),
        ({"weight": -1}, {}, r"sources\[0\].weight"),
        ({"name": "../up"}, {}, r"sources\[0\].name"),
        ({"name": "index.json"}, {}, r"sources\[0\].name"),
        ({"path": "absent*.fa"}, {}, r"sources\[0\].path: no file matches absent"),
        ({"path": "ftp://example.invalid/a.fa"}, {}, "Download it first"),
        ({"format": "plain"}, {}, "cannot be read as dna"),
        ({"groupBy": "id", "split": "test"}, {}, "groupBy"),
        ({}, {"version": "latest"}, "version: "),
        ({}, {"split": {"test": 0.6, "validation": 0.5}}, "add up to 1.1"),
        ({}, {"exclude": ["absent:1"]}, r"exclude\[0\]: The corpus absent:1 is not in"),
    ],
)
def test_a_bad_description_is_refused_by_line_and_field(bench, source, corpus, words):
    with pytest.raises(BadInputError, match=rf"corpus\.yaml:\d+: .*{words}"):
        bench.build(bench.source("s", FASTA) | source, **corpus)
    assert not (bench.folder / "store").exists()


def test_two_sources_cannot_share_a_name_or_put_a_group_in_two_splits(bench):
    with pytest.raises(BadInputError, match="used twice"):
        bench.build(bench.source("s", FASTA), bench.source("S", FASTA))
    with pytest.raises(BadInputError, match="already in test"):
        bench.build(*(bench.source(split, FASTA, group="g", split=split) for split in ("test", "train")))


def test_a_version_never_changes_and_a_refused_build_stores_nothing(bench):
    first = bench.build(bench.source("s", FASTA), version="1").registration
    assert bench.build(bench.source("s", FASTA.lower()), version="1").registration == first
    keys = list(bench.store.list(""))
    with pytest.raises(BadInputError, match="already registered with other content"):
        bench.build(bench.source("s", fasta(r=dna(2, 5000))), version="1")
    assert list(bench.store.list("")) == keys
    assert corpora.require(bench.store, "corpus:latest") == first


def test_the_report_keeps_file_hashes_and_the_corpus_keeps_origin_and_licence(bench):
    built = bench.build(bench.source("s", FASTA, licence="CC0"))
    assert built.report.sources[0].files[0].digest == "sha256:" + hashlib.sha256(FASTA.encode()).hexdigest()
    assert (built.corpus.sources[0].origin, built.corpus.sources[0].licence) == ("a test", "CC0")


def test_renaming_the_files_of_a_glob_changes_nothing(bench):
    for number, (one, other) in enumerate(zip("abc", "zyx", strict=True)):
        bench.write(fasta(r=dna(number, 5000)), f"one/{one}.fa")
        bench.write(fasta(r=dna(number, 5000)), f"other/deep/{other}.fa")
    bench.write(b"\0\1", "other/.DS_Store")
    builds = [bench.build(bench.source("s", path=path)) for path in ("one/*.fa", "other/**/*.fa", "other")]
    assert len({built.registration.digest for built in builds}) == 1
    assert builds[0].report.sources[0].records == 3


def test_opaque_files_keep_their_bytes_and_relative_names(bench):
    contents = {"a.csv": b"x,y\r\n1,2\r\n", "deep/b.gz": b"\x1f\x8b not an archive"}
    for name, content in contents.items():
        bench.write(content, f"tickets/{name}")
    folder = bench.fetch(
        bench.build(bench.source("s", None, "files", path="tickets", split="train")).corpus.train
    )
    assert {name: (folder / "s" / name).read_bytes() for name in contents} == contents


def test_sources_in_s3_build_as_they_do_on_disk(bench, s3_server):
    location = s3_server.location()
    names = ["g/a.fa.gz", "g/b.fa.gz", "g/deep/c.fa.gz", "g/.hidden.fa.gz", "g/a.fa.gz.md5"]
    for number, name in enumerate(names):
        content = bench.write(gzip.compress(fasta(r=dna(number, 5000)).encode()), name).read_bytes()
        s3_server.store(location).create(name, [content])
    with s3_server.activated():
        for path, kind, files in [
            ("g/a.fa.gz", "dna", 1),
            ("g/*.gz", "dna", 2),
            ("g/**/*.gz", "dna", 3),
            ("g", "files", 4),
        ]:
            remote = bench.build(bench.source("s", None, kind, path=f"{location}/{path}"))
            assert remote.corpus == bench.build(bench.source("s", None, kind, path=path)).corpus
            assert len(remote.report.sources[0].files) == files
        with pytest.raises(BadInputError, match="no file matches"):
            bench.build(bench.source("s", path=f"{location}/absent.fa"))


@pytest.fixture
def samples(bench):
    path = bench.folder / "samples.jsonl"
    for seed in range(3):
        write_samples(bench.store, path, [prose(seed, 30)], checkpoint=CHECKPOINT, prompt="Say", seed=seed)
    return path.read_text()


def test_samples_build_as_synthetic_with_their_checkpoint_as_origin(bench, samples):
    built = bench.build(
        bench.source("s", samples, "text", provenance="synthetic", origin=None, split="train")
    )
    assert built.corpus.sources[0].origin == f"checkpoint {CHECKPOINT}"
    assert bench.texts(built, "train") == [prose(seed, 30) for seed in range(3)]


def test_samples_are_not_real_in_any_disguise(bench, samples):
    real = jsonl(*(prose(f"real {n}", 30) for n in range(20)))
    disguises = [
        (samples, "text"),
        (gzip.compress(samples.encode()), "text"),
        (gzip.compress(real.encode()) + gzip.compress(samples.encode()), "text"),
        (prose(9, 20).replace(" ", "\n") + samples, "text"),
        (gzip.compress((real + samples).encode()), "files"),
        (jsonl(*(json.loads(line)["text"] for line in samples.splitlines())), "text"),
    ]
    for content, kind in disguises:
        with pytest.raises(BadInputError, match=f"sampled from the checkpoint {CHECKPOINT}"):
            bench.build(bench.source("s", content, kind))


def test_real_data_stays_real_when_a_model_has_recited_some_of_it(bench, samples):
    built = bench.build(bench.source("s", jsonl(*(prose(seed, 30) for seed in range(20))), "text"))
    assert built.corpus.real_share() == 1


def test_saving_samples_leaves_another_file_alone(bench):
    path = bench.write(FASTA)
    with pytest.raises(BadInputError, match="no file of samples"):
        write_samples(bench.store, path, ["text"], checkpoint=CHECKPOINT, prompt="Say")
    assert path.read_text() == FASTA


def test_samples_are_never_held_out(bench, samples):
    bare = jsonl(*(json.loads(line)["text"] for line in samples.splitlines()))
    for content in (samples, bare):
        source = bench.source("s", content, "text", provenance="synthetic")
        assert set(bench.build(source).corpus.sources[0].symbols) == {"train"}
        with pytest.raises(BadInputError, match="cannot be held out"):
            bench.build(source | {"split": "sealed"})


def test_what_a_server_answered_is_not_real_but_what_it_was_asked_is(bench):
    file = io.BytesIO()
    for seed in range(5):
        trace = Trace(checkpoint=CHECKPOINT, prompt=prose(seed, 9), output=prose(-seed - 1, 30))
        Tracer(print, None, file, keep_text=True).add(trace)
    traces = file.getvalue()
    for source in (
        bench.source("s", traces, "text", fields=["prompt", "output"]),
        bench.source("s", gzip.compress(traces), "files"),
        bench.source("s", delimited([*map(json.loads, traces.splitlines())]), "files"),
    ):
        with pytest.raises(BadInputError, match=f"sampled from the checkpoint {CHECKPOINT}"):
            bench.build(source)
        assert CHECKPOINT in bench.build(source | {"provenance": "synthetic"}).corpus.sources[0].origin
    assert bench.build(bench.source("s", traces, "text", fields="prompt")).corpus.real_share() == 1
