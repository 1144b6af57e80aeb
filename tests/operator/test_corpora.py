"""The Corpus resource, under the real operator."""

import json
import secrets

import pytest
import yaml

from dogma.api.corpus import REFRESH_KEY
from dogma.kube.runtime.client import CORPORA, JOBS
from dogma_protocol import corpora
from tests.gitops import argo
from tests.infrastructure.tools import ROOT
from tests.support.resources import cycle, eventually, pointer, resource, toy

EXAMPLE = ROOT / "examples/nightly"
DAYS = sorted((EXAMPLE / "days").iterdir())


@pytest.fixture
def settings():
    return {"jobs": {"allowedSecrets": ["reader"]}}


class Tickets:
    """A Corpus that is named as the pointer is."""

    def __init__(self, dogma):
        self.dogma, self.bucket, server = dogma, dogma.s3.store(), dogma.s3
        keys = {"AWS_ACCESS_KEY_ID": server.access_key, "AWS_SECRET_ACCESS_KEY": server.secret_key}
        dogma.cluster.apply(
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "reader"}, "stringData": keys}
        )
        self.spec = yaml.safe_load((EXAMPLE / "corpus.yaml").read_text())["spec"]
        self.spec["sources"][0]["path"] = f"{self.bucket.uri}/*.csv"
        self.spec["sources"][0] |= {"provenance": "real", "origin": "a test"}
        self.spec["s3"] = {"secret": "reader", "endpoint": server.endpoint}

    def land(self, *days):
        for day in days:
            self.bucket.create(day.name, [day.read_bytes()])

    def apply(self, **changes):
        body = resource("Corpus", "dna", **self.spec | changes)
        body["metadata"]["annotations"] = {REFRESH_KEY: secrets.token_hex(4)}
        self.dogma.cluster.apply(body)

    def body(self):
        return self.dogma.client.get(CORPORA, self.dogma.namespace, "dna")

    def reaches(self, **wanted):
        def reached():
            status = self.body().get("status", {})
            return wanted.items() <= status.items() and status

        return eventually(reached, 120)


@pytest.mark.slow
def test_a_corpus_is_built_when_its_sources_change_and_its_cycle_follows(dogma):
    tickets = Tickets(dogma)
    tickets.apply(retention={"keep": 1})
    assert "no file matches" in tickets.reaches(reason="BuildRefused")["message"]
    assert argo.health(tickets.body())["status"] == "Degraded"

    tickets.land(*DAYS[:3])
    dogma.node.holds = lambda job: True
    tickets.apply()
    tickets.reaches(phase="Building")
    assert argo.health(tickets.body())["status"] == "Progressing"
    dogma.node.holds = lambda job: False
    status = tickets.reaches(phase="Ready", version="1")
    assert status["rows"]["train"] == 150 and status["realShare"] == 1 and status["newestData"] < "2025-03-04"
    assert status["nextCheck"].endswith("T02:00:00Z") and argo.health(tickets.body())["status"] == "Healthy"
    assert dogma.cluster.kubectl("get", "corpora", "--no-headers").split()[:3] == ["dna", "1", "Ready"]
    assert corpora.find(dogma.store, "dna:1") is None
    workload = json.dumps(dogma.node.jobs[0]["spec"]["template"]["spec"]["containers"][0])
    assert '"reader"' in workload and '"keys"' not in workload and 'DOGMA_STORE"' not in workload

    dogma.cluster.apply(pointer(inline=True), cycle(inline=True, data="dna:latest", trigger="NewData"))
    eventually(lambda: dogma.cycle().get("reason") == "AwaitingData")
    tickets.apply()
    eventually(lambda: tickets.reaches(phase="Ready", version="1")["lastCheck"] > status["lastCheck"])
    assert dogma.cycle()["round"] == 1

    tickets.land(DAYS[3])
    tickets.apply()
    tickets.reaches(phase="Ready", version="2")
    eventually(lambda: (dogma.cycle()["round"], dogma.cycle()["reason"]) == (2, "AwaitingData"))
    dogma.stop_operators()
    dogma.start_operator()
    eventually(lambda: not dogma.names(JOBS))
    assert len(dogma.node.started("build")) == 4


def test_neither_a_corpus_nor_a_trainer_gets_the_others_keys(dogma):
    tickets = Tickets(dogma)
    tickets.apply(s3={"secret": "keys"})
    assert "the store's Secret" in tickets.reaches(reason="WorkloadRefused")["message"]
    tickets.apply(suspend=True)
    tickets.reaches(phase="Suspended")
    assert argo.health(tickets.body())["status"] == "Suspended"
    trainer = toy("train", inline=True) | {"volumes": [{"secret": "reader", "mountPath": "/keys"}]}
    dogma.cluster.apply(pointer(inline=True), cycle(trainer=trainer))
    assert (
        "The Corpus dna reads its sources through the Secret reader"
        in dogma.finish(phase="Stalled")["message"]
    )
    # Nor does either get the shared corpus of that name, while its own is still to be built.
    corpora.register(
        dogma.store, "dna", "1", corpora.load(dogma.store, corpora.require(dogma.store, "toy:1").digest)
    )
    dogma.cluster.apply(cycle(inline=True, data="dna:latest"))
    assert "The Corpus dna has no version yet" in dogma.finish(phase="Stalled")["message"]
    assert dogma.node.jobs == []
