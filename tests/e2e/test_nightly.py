"""examples/nightly, as its README applies it: rows land in a bucket, and nothing else is done."""

import json

import pytest

from dogma.api.corpus import REFRESH_KEY
from dogma.kube.runtime.client import CORPORA, CYCLES, EVENTS, POINTERS
from tests.e2e.loops import Loop
from tests.e2e.pods import applied
from tests.support.installed import ROOT
from tests.support.resources import eventually, resource

EXAMPLE = ROOT / "examples/nightly"
DAYS = sorted((EXAMPLE / "days").iterdir())
NIGHTS = 3


@pytest.fixture
def bucket(cluster, store_server):
    store_server.client.create_bucket(Bucket="tickets")
    keys = {"AWS_ACCESS_KEY_ID": store_server.access_key, "AWS_SECRET_ACCESS_KEY": store_server.secret_key}
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "tickets-reader"},
        "stringData": keys,
    }
    with applied(cluster, secret):
        yield store_server.store("s3://tickets")
        cluster.kubectl("delete", f"--kustomize={EXAMPLE}", "--ignore-not-found")


def test_night_after_night_the_fresh_model_replaces_the_stale_one(release, dogma_env, kubectl, bucket):
    loop = Loop(release, dogma_env)

    def verdict(name):
        recent = loop.status(POINTERS, "tickets").get("recent", [])
        return next((each["phase"] for each in recent if each["name"] == name), None)

    for night in range(1, NIGHTS + 1):
        for day in DAYS[: night + 2]:
            bucket.create(day.name, [day.read_bytes()])
        if night == 1:
            kubectl("apply", f"--kustomize={EXAMPLE}")
        else:  # In place of waiting until two in the morning.
            kubectl("annotate", "--overwrite", "corpus/tickets", f"{REFRESH_KEY}={night}")
        assert eventually(lambda night=night: verdict(f"nightly-{night}"), 180) == "Promoted"

    corpus = loop.status(CORPORA, "tickets")
    assert (corpus["phase"], corpus["version"]) == ("Ready", str(NIGHTS))
    assert corpus["newestData"].startswith(DAYS[NIGHTS + 1].stem)
    events = loop.client.items(EVENTS, loop.namespace, fieldSelector="involvedObject.kind=Job")
    names = {event["involvedObject"]["name"] for event in events}
    assert len([name for name in names if name.startswith("audit-tickets-")]) == NIGHTS
    assert not [event for event in events if "quota: nightly" in event["message"]]
    assert loop.cluster.get("resourcequota/nightly")["status"]["hard"]["limits.memory"]

    kubectl("patch", "cycle/nightly", "--type=merge", "--patch", json.dumps({"spec": {"maxDataAge": "2d"}}))
    eventually(lambda: loop.status(CYCLES, "nightly")["reason"] == "DataTooOld")
    assert json.loads(loop.dogma("verify", "tickets", "-o", "json"))["promotions"] == NIGHTS


def test_a_corpus_is_built_from_a_config_map(release, dogma_env, cluster):
    loop = Loop(release, dogma_env)
    rows = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": loop.name}}
    source = {"name": "rows", "path": "*.csv", "kind": "files", "provenance": "synthetic", "splitBy": "row"}
    corpus = resource("Corpus", loop.name, sources=[source], volumes=[{"configMap": loop.name}])
    with applied(cluster, rows | {"data": {"rows.csv": DAYS[0].read_text()}}, corpus):
        eventually(lambda: loop.status(CORPORA, loop.name).get("phase") in ("Ready", "Stalled"), 120)
        status = loop.status(CORPORA, loop.name)
    assert status["phase"] == "Ready", status["message"]
    assert sum(status["rows"].values()) + sum(each["rows"] for each in status["removed"]) == 150
