"""A build that never becomes a version leaves no data behind."""

from datetime import UTC, datetime
from unittest import mock

import pytest

from dogma.tools import erasure
from dogma_corpus import versions
from dogma_protocol import blobs
from dogma_protocol.builds import UNFINISHED
from dogma_protocol.records import digest_of
from tests.corpus.support import prose

SHARED, OWN = prose(1, 50), prose(2, 50)


def is_stored(bench, text):
    return bench.store.exists(blobs.key_of(digest_of(text.encode())))


@pytest.fixture
def kept(bench):
    """A version, beside a build that was stopped once its files were stored."""
    shared, own = (
        bench.source(name, text, "text", split="train") for name, text in (("a", SHARED), ("b", OWN))
    )
    built = bench.build(shared)
    assert list(bench.store.list(UNFINISHED)) == []
    with mock.patch.object(versions, "add", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        bench.build(shared, own)
    return built


def test_its_files_go_a_day_later_but_for_those_that_a_version_holds(bench, kept):
    erasure.sweep_unfinished(bench.store)
    assert is_stored(bench, OWN)
    with mock.patch.object(erasure, "datetime") as clock:
        clock.now.return_value = datetime.now(UTC) + erasure.ABANDONED_AFTER
        erasure.sweep_unfinished(bench.store)
    assert (is_stored(bench, OWN), list(bench.store.list(UNFINISHED))) == (False, [])
    assert bench.texts(kept, "train") == [SHARED]


def test_a_deletion_takes_them_at_once(bench, kept):
    erasure.delete(bench.store, [kept.registration], dry_run=True)
    assert is_stored(bench, OWN)
    erasure.delete(bench.store, [kept.registration])
    assert not is_stored(bench, OWN) and not is_stored(bench, SHARED)
