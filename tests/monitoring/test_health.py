"""What the operator's own metrics show when things go wrong around it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from prometheus_client import REGISTRY

from dogma.kube.operator import Operator
from dogma.kube.runtime import metrics
from dogma.kube.runtime.client import JOBS, POINTERS, ApiError
from dogma.kube.runtime.installation import Installation
from dogma.ledger.chain import Ledger
from tests.infrastructure.kubernetes import Cluster
from tests.support.installed import IMAGES, client_for
from tests.support.memory_store import MemoryStore
from tests.support.resources import cycle, eventually, pointer, toy


def counted(name, **labels):
    return REGISTRY.get_sample_value(name, labels) or 0


def test_a_list_counts_what_a_stalled_watch_missed(cluster):
    def missed_by_a_list():
        before = counted("dogma_watch_missed_total", resource="livepointers")
        watch._list()
        return counted("dogma_watch_missed_total", resource="livepointers") - before

    namespace = cluster.namespace()
    client = client_for(cluster)
    cluster.apply(*map(pointer, ("kept", "edited", "deleted")), namespace=namespace)
    # Without kopf it has no watch at all.
    operator = Operator(MemoryStore(), Installation(namespaces=[namespace], images=IMAGES), client)
    watch = operator._watches[namespace]
    watch._list()
    assert missed_by_a_list() == 0
    client.patch(POINTERS, namespace, "edited", {"spec": {"approval": "Manual"}})
    client.delete(POINTERS, namespace, "deleted")
    cluster.apply(pointer("new"), namespace=namespace)
    assert [missed_by_a_list(), missed_by_a_list()] == [3, 0]


def test_what_the_watch_told_after_a_list_began_was_not_missed():
    def body(uid, version):
        return {"metadata": {"uid": uid, "resourceVersion": str(version)}}

    pages = [body("", 10) | {"items": [body("a", 5)]}, body("", 10) | {"items": [body("b", 6)]}]
    known = [body("a", 12), body("b", 6), body("newer", 11)]
    assert list(metrics.counting_missed("ahead", pages, lambda: known)) == pages
    assert counted("dogma_watch_missed_total", resource="ahead") == 0


def test_throttling_failures_and_silence_are_counted_apart(tmp_path):
    class Unwilling(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(int(self.path.rpartition("/")[2]))

    def counts():
        return [counted("dogma_api_answers_total", code=code) for code in ("429", "5xx", "4xx", "none")]

    server = HTTPServer(("127.0.0.1", 0), Unwilling)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    config = {
        "clusters": [{"name": "x", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
        "users": [{"name": "x", "user": {}}],
        "contexts": [{"name": "x", "context": {"cluster": "x", "user": "x"}}],
        "current-context": "x",
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    client, before = client_for(Cluster(tmp_path / "kubeconfig")), counts()
    for status in ("429", "429", "503", "422", None):
        if status is None:
            server.shutdown()
            server.server_close()
        with pytest.raises(ApiError):
            client.get(POINTERS, "lab", status or "gone")
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [2, 1, 1, 1]


def test_a_job_that_no_operator_saw_is_billed_from_its_manifest_and_a_damaged_receipt_blocks_nothing(dogma):
    dogma.node.holds = lambda job: True
    dogma.store.create(f"usage/{dogma.namespace}/dna/evolve-1/damaged", [b"{"])
    trainer = toy("train", inline=True, TOY_SECONDS=1) | {"gpus": 8}
    dogma.cluster.apply(pointer(inline=True), cycle(trainer=trainer))
    eventually(lambda: dogma.names(JOBS))
    dogma.stop_operators()
    dogma.node.finish_without_operator()
    dogma.cluster.kubectl("delete", "jobs,pods", "--all")
    dogma.start_operator()
    dogma.finish()
    ledger = Ledger(dogma.store, dogma.namespace, "dna")
    state = ledger.head().state
    seconds = round(ledger.event(state.live.since).event.assessment.evidence.training.seconds)
    trained = state.totals.usage["train/succeeded"]
    assert (trained.attempts, trained.seconds, trained.gpu_seconds) == (1, seconds, 8 * seconds)
    assert state.totals.usage.keys() == {"train/succeeded", "challenge/succeeded"}
