"""The work queue and the cache."""

import queue
import threading
from types import SimpleNamespace

from dogma.followers.following import FollowerKind, Followers
from dogma.followers.queue import WorkQueue
from dogma.kube.runtime.cache import Cache
from dogma.kube.runtime.client import POINTERS
from dogma_protocol.errors import StoreError

KEY = ("default", "dna")


def body(uid, version):
    return {"metadata": {"namespace": "default", "name": "dna", "uid": uid, "resourceVersion": str(version)}}


def test_a_pointer_that_is_stuck_shows_in_the_wait_and_holds_up_no_other():
    now, calls, release = [0], queue.Queue(), threading.Event()

    def work(key):
        calls.put(key)
        if key == KEY:
            release.wait()

    work_queue = WorkQueue(work, print, lambda: now[0])
    work_queue.start(2)
    work_queue.add(KEY)
    assert calls.get(timeout=10) == KEY
    for key in (KEY, KEY, ("default", "other")):
        work_queue.add(key)
    assert calls.get(timeout=10) == ("default", "other")
    now[0] = 700
    assert work_queue.longest_wait() == 700
    release.set()
    assert calls.get(timeout=10) == KEY


def test_work_that_was_asked_for_with_a_delay_gives_way_but_not_for_ever():
    now, calls = [0], queue.Queue()
    work_queue = WorkQueue(lambda key: calls.put(key[1]), print, lambda: now[0])
    for name, delay, then in (("old poll", 5, 19), ("poll", 1, 21), ("news", 0, 21)):
        work_queue.add(("default", name), delay)
        now[0] = then
    assert (work_queue.depth(), work_queue.pressing()) == (3, 2)
    work_queue.start(1)
    assert [calls.get(timeout=10) for _ in range(3)] == ["old poll", "news", "poll"]


def test_a_reconcile_that_fails_is_tried_again():
    outcomes, done = [StoreError("down"), StoreError("down")], threading.Event()

    def work(key):
        if outcomes:
            raise outcomes.pop()
        done.set()

    work_queue = WorkQueue(work, print)
    work_queue.start(1)
    work_queue.add(KEY)
    assert done.wait(30)


def test_late_news_neither_rewinds_an_object_nor_brings_it_back():
    cache = Cache(lambda *_: None, bool)
    cache.put(POINTERS, body("a", 5))
    cache.put(POINTERS, body("a", 4))
    assert cache.get(POINTERS, KEY, "dna") == body("a", 5)
    cache.remove(POINTERS, body("a", 7))
    cache.put(POINTERS, body("a", 6))
    assert cache.pointers() == set()


def test_a_list_removes_what_a_watch_missed_but_nothing_newer_than_itself():
    cache = Cache(lambda *_: None, bool)
    cache.put(POINTERS, body("a", 5))
    cache.relist(POINTERS, None, [{"metadata": {"resourceVersion": "4"}, "items": []}])
    assert cache.pointers() == {KEY}
    cache.relist(POINTERS, None, [{"metadata": {"resourceVersion": "9"}, "items": []}])
    assert cache.pointers() == set()


def test_a_follower_that_hangs_or_fails_holds_up_no_other_and_each_ends_on_the_newest_decision():
    seen, release = queue.Queue(), threading.Event()
    promotion, rollback = (SimpleNamespace(event=name) for name in ("promotion", "rollback"))

    def fails(decision):
        raise StoreError("down")

    def hangs(decision):
        release.wait()
        seen.put(("slow", decision))

    kinds = [hangs, fails, lambda decision: seen.put(("last", decision))]
    followers = Followers([FollowerKind(lambda key, kind=kind: kind) for kind in kinds], lambda error: None)
    followers.start()
    for decision in (promotion, rollback):
        followers.tell(KEY, decision)
        while seen.get(timeout=30) != ("last", decision):
            pass
    release.set()
    while seen.get(timeout=30) != ("slow", rollback):
        pass
