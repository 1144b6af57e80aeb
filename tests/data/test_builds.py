"""When a Corpus's sources are read, and with which keys."""

from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from dogma.api.corpus import CorpusSpec
from dogma.loop.builds import Check, Declared, conclude, next_check
from dogma.tools import erasure
from dogma_corpus import versions
from dogma_corpus.inputs import Access, find_source
from dogma_protocol import blobs, corpora, documents, sweeps
from dogma_protocol.builds import BuildResult, Related
from dogma_protocol.errors import StoreError
from dogma_protocol.jobs import Manifest
from dogma_protocol.records import digest_of
from tests.corpus.support import prose

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
BASIS = digest_of(b"spec")
LAST = Check(number=1, time=NOON, basis=BASIS, job=BASIS)


def declared(**fields):
    source = {"name": "a", "path": "a", "kind": "text", "provenance": "synthetic"}
    spec = documents.validate(CorpusSpec, {"sources": [source], **fields})
    return Declared("default", spec, spec.content("a"), Related(), BASIS)


def test_sources_are_read_at_first_after_a_change_and_at_the_next_tick():
    nightly, later = declared(schedule="0 2 * * *", timeZone="Europe/Paris"), NOON + timedelta(days=9)
    assert next_check(declared(), LAST, later) is None
    assert next_check(declared(), None, later) == later
    assert next_check(replace(nightly, basis=digest_of(b"other")), LAST, NOON) == NOON
    assert next_check(nightly, LAST, NOON) == next_check(nightly, LAST, later) == NOON + timedelta(hours=13)


@pytest.mark.parametrize(("refusals", "seconds"), [(1, 30), (3, 120), (500, 3600)])
def test_a_refused_build_is_tried_again_ever_more_slowly(refusals, seconds):
    last = LAST.replace(refusal="no file matches", refusals=refusals)
    assert next_check(declared(), last, NOON) == NOON + timedelta(seconds=seconds)


def test_a_job_reads_a_bucket_with_the_sources_keys_and_no_others(s3_server, tmp_path, monkeypatch):
    (bucket := s3_server.store()).create("rows.csv", [b"rows"])

    def read():
        access = Access(tmp_path, s3_server.endpoint, is_confined=True)
        return [
            file.path.read_bytes() for file in find_source(f"{bucket.uri}/*", access, tmp_path, unpack=False)
        ]

    with s3_server.activated():
        with pytest.raises(StoreError, match=r"AccessDenied \([^)]*\)\. Check the bucket"):
            read()
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        monkeypatch.setenv("DOGMA_SOURCES_ACCESS_KEY_ID", s3_server.access_key)
        monkeypatch.setenv("DOGMA_SOURCES_SECRET_ACCESS_KEY", s3_server.secret_key)
        assert read() == [b"rows"]
        monkeypatch.undo()


def test_a_build_stores_again_what_a_deletion_took_before_it_was_registered(bench, monkeypatch):
    source = bench.source("a", prose(1, 50), "text", split="train")
    old, add = bench.build(source, name="old"), versions.add
    monkeypatch.setattr(
        versions, "add", lambda *a: erasure.delete(bench.store, [old.registration]) and add(*a)
    )
    built = bench.build(source)
    assert bench.texts(built, "train") == [prose(1, 50)] and not corpora.is_erased(
        bench.store, built.corpus.train
    )


def test_a_build_waits_for_a_deletion_that_could_not_see_it(bench):
    built = bench.build(bench.source("a", prose(1, 50), "text", split="train"))
    with ThreadPoolExecutor(1) as pool:
        with sweeps.announced(bench.store):
            whole = pool.submit(sweeps.is_whole, bench.store, built.corpus)
            assert not wait([whole], 0.3).done
            bench.store.delete(blobs.key_of(digest_of(prose(1, 50).encode())))
        assert whole.result() is False


def test_a_job_whose_files_were_taken_is_run_again(bench):
    built = bench.build(bench.source("a", prose(1, 50), "text", split="train"))
    result = blobs.put(bench.store, BuildResult(input=BASIS).to_bytes())
    names = {"corpus": built.registration.digest, "report": built.registration.report}
    outputs = Manifest(attempt="1", result=result, seconds=1, **names)
    first = conclude(bench.store, declared(), None, BASIS, outputs, NOON)
    bench.store.delete(blobs.key_of(digest_of(prose(1, 50).encode())))
    second = conclude(bench.store, declared(), first, BASIS, outputs, NOON)
    assert (first.input, second.input) == (BASIS, None) and next_check(declared(), second, NOON)
