"""What the operator asks of the store and the API server. It runs here one step at a time, with no watch."""

from collections import Counter
from contextlib import ExitStack
from datetime import timedelta
from unittest import mock

import pytest

from benchmarks.orchestration.common import finish_at_once
from dogma.kube.operator import Operator
from dogma.kube.runtime.client import JOBS, POINTERS
from dogma.kube.runtime.installation import Installation
from dogma.kube.runtime.objects import JOB_ID_KEY, name_of
from dogma.ledger.chain import Ledger
from dogma.loop.reconcile import utc_now
from dogma_protocol import blobs
from dogma_protocol.jobs import Job
from dogma_protocol.records import digest_of
from tests.support.corpus import build_corpus
from tests.support.installed import IMAGES, client_for
from tests.support.memory_store import MemoryStore
from tests.support.resources import cycle, pointer


class Stepped:
    def __init__(self, cluster, folder):
        self.key, self.folder = (cluster.namespace(), "dna"), folder
        self.store, self.client = MemoryStore(), client_for(cluster)
        build_corpus(folder, self.store)
        cluster.apply(
            pointer(evaluator={"image": f"judge@sha256:{64 * 'a'}"}), cycle(rounds=2), namespace=self.key[0]
        )
        self.operator = Operator(
            self.store, Installation(namespaces=[self.key[0]], images=IMAGES), self.client
        )
        self.operator.cluster.later = lambda chore: chore()
        self.operator._followers.tell = self._tell
        self.operator._watches[self.key[0]]._list()
        self._followers, self._told = {}, []

    def _tell(self, key, decision):
        self._told.append(decision)

    def step(self):
        """One pass and its followers. Returns their requests, by what each is about."""
        asked = Counter()

        def counting(owner, name, about):
            def counted(*arguments):
                asked[about(*arguments)] += 1
                return original(*arguments)

            original = getattr(owner, name)
            return mock.patch.object(owner, name, counted)

        patches = [counting(self.client, "_send", lambda verb, path, *_: f"{verb} {self._kind(path)}")]
        for name in ("read", "create", "exists", "list", "delete"):
            patches.append(counting(self.store, name, lambda key, *_: key.partition("/")[0]))
        with ExitStack() as stack:
            for patch in patches:
                stack.enter_context(patch)
            self.operator._reconcile(self.key)
            for decision in self._told[-1:]:
                for turn, kind in enumerate(self.operator._followers._kinds):
                    if kind.concerns(decision):
                        self._followers.setdefault(turn, kind.make(self.key))(decision)
        self._told.clear()
        return dict(asked)

    def _kind(self, path):
        return path.partition(self.key[0])[2].split("/")[1]

    def finish_job(self):
        [job] = self.client.items(JOBS, self.key[0])
        plan = blobs.load(self.store, job["metadata"]["annotations"][JOB_ID_KEY], Job)
        finish_at_once(self.store, plan, self.folder, "attempt")
        self.client.delete(JOBS, self.key[0], name_of(job))
        self.operator.cluster.cache.remove(JOBS, job)

    @property
    def state(self):
        return Ledger(self.store, *self.key).head().state


@pytest.fixture
def stepped(cluster, tmp_path):
    return Stepped(cluster, tmp_path)


def test_a_round_asks_for_no_more_than_this_and_nothing_for_features_that_it_does_not_use(stepped):
    shown = {"PUT livepointers": 1, "PUT cycles": 1, "PUT candidates": 1, "POST events": 1}
    start = {"ledgers": 6, "live": 1, "corpora": 4, "blobs": 2, "pointers": 1, "jobs": 1}
    assert stepped.step() == start | {"POST jobs": 1}
    assert stepped.step() == shown | {"ledgers": 2, "stalls": 1, "POST candidates": 1}
    assert stepped.step() == {"ledgers": 2}, "while it trains"
    stepped.finish_job()
    assert stepped.step() == {"ledgers": 2, "jobs": 3, "usage": 2, "blobs": 1, "POST jobs": 1}
    assert stepped.step() == shown | {"ledgers": 2}
    stepped.finish_job()
    verdict = {"ledgers": 13, "jobs": 3, "usage": 5, "blobs": 4, "live": 4, "GET livepointers": 2}
    published = {"GET configmaps": 1, "POST configmaps": 1, "PUT candidates": 2, "POST events": 2}
    next_round = {"corpora": 1, "POST jobs": 1, "POST candidates": 1}
    assert stepped.step() == shown | verdict | published | next_round
    assert stepped.state.revision == 1


def test_in_a_burst_the_job_comes_first_and_status_later_but_a_promotion_is_told_at_once(stepped):
    for number in range(20):
        stepped.operator.queue.add(("other", str(number)))
    assert [request for request in stepped.step() | stepped.step() if " " in request] == ["POST jobs"]
    for _ in range(2):
        stepped.finish_job()
        asked = stepped.step()
    assert asked["POST configmaps"] == asked["PUT livepointers"] == 1
    assert asked["POST candidates"] == 2, "also for the round that status never showed in flight"


def test_a_job_that_another_operator_began_on_news_that_has_not_arrived_here_is_spared(stepped):
    stepped.step()
    [job] = stepped.client.items(JOBS, stepped.key[0])
    annotations = job["metadata"]["annotations"] | {JOB_ID_KEY: digest_of(b"the next stage")}
    theirs = job | {"metadata": job["metadata"] | {"name": "next", "uid": "next", "annotations": annotations}}
    stepped.operator.cluster.cache.put(JOBS, theirs)
    assert "DELETE jobs" not in stepped.step()
    with mock.patch("dogma.kube.jobs.runner.utc_now", return_value=utc_now() + timedelta(seconds=6)):
        assert stepped.step()["DELETE jobs"] == 1


def test_an_edit_that_no_watch_has_brought_yet_counts_for_the_verdict(stepped):
    for _ in range(2):
        stepped.step()
        stepped.finish_job()
    stepped.client.patch(POINTERS, *stepped.key, {"spec": {"approval": "Manual"}})
    stepped.step()
    assert (stepped.state.live, len(stepped.state.held)) == (None, 1)
