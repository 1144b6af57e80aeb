"""The real operator under the chart's roles and policies, with a real Prometheus. tests/e2e has real rollouts."""

import json
import time
from datetime import datetime
from functools import partial
from unittest import mock

import pytest
import yaml

from dogma.kube.runtime.client import CORPORA, EVENTS, JOBS, POINTERS
from dogma.kube.runtime.objects import condition_of
from dogma.ledger.chain import Ledger
from dogma.tools.verify import verify
from tests.gitops import argo
from tests.infrastructure.kubernetes import CommandError
from tests.infrastructure.tools import ROOT
from tests.monitoring.prometheus import run_prometheus
from tests.production.support import web_server
from tests.proof.support import key_pair
from tests.support.corpus import build_corpus
from tests.support.installed import Installed, client_for
from tests.support.resources import cycle, eventually, pointer, resource

pytestmark = pytest.mark.slow

SETTINGS = {
    "deliver": {"rollouts": True, "allowedSecrets": ["registry"]},
    "outbound": {"allowedHosts": ["127.0.0.1"], "allowedSecrets": ["hooks"]},
}
OPT_IN = {"dogma.dev/deliver-from": "dna"}
DELIVERER = """
import json, os, pathlib, sys, time
inputs, log = pathlib.Path(os.environ["DOGMA_IN"]), pathlib.Path(sys.argv[1])
request = json.loads((inputs / "request.json").read_text())
while log.with_suffix(".hold").exists():
    time.sleep(0.05)
found = [(inputs / "checkpoint/name").read_text(), os.environ["TOKEN"], "attestation" in request]
print(json.dumps(found), file=log.open("a"))
pathlib.Path(os.environ["DOGMA_OUT"], "result.json").write_text(json.dumps({"reference": found[0]}))
"""
INFERENCE_SERVICES = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "inferenceservices.serving.kserve.io"},
    "spec": {
        "group": "serving.kserve.io",
        "scope": "Namespaced",
        "names": {"kind": "InferenceService", "plural": "inferenceservices"},
        "versions": [
            {
                "name": "v1beta1",
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {
                    "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
                },
            }
        ],
    },
}


@pytest.fixture
def dogma(cluster, s3_server, tmp_path):
    with Installed(cluster, s3_server, tmp_path, vouchesForRequests=True, **SETTINGS) as installed:
        values = SETTINGS | {"store": {"uri": "s3://unused", "secret": "keys"}}
        values["admissionPolicies"] = {"requireRequester": True}
        chart = installed.cluster.helm("template", "dogma", ROOT / "helm/dogma", "--values=-", stdin=values)
        kinds = ("Role", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
        installed.cluster.apply(
            *(each for each in yaml.safe_load_all(chart) if each and each["kind"] in kinds)
        )
        build_corpus(tmp_path, installed.store)
        installed.signing = {"DOGMA_SIGNING_KEY": str(key_pair(tmp_path))}
        installed.start_operator(installed.signing)
        yield installed
    assert [line for line in installed.log_lines() if "exc_info" in line] == []
    assert verify(Ledger(installed.store, installed.namespace, "dna")).problems == []


def secret(name, **values):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


def server(kind="Deployment", name="server", annotations=OPT_IN):
    labels = {"app": name}
    pods = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app"}]}}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": pods},
    }


def model_of(dogma, name):
    return (
        dogma.cluster.get(name)["spec"]["template"]["metadata"]
        .get("annotations", {})
        .get("dogma.dev/candidate")
    )


def roll_out(dogma, name, **status):
    """What its controller reports in the end."""
    counts = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 2)
    status = counts | {"observedGeneration": dogma.cluster.get(name)["metadata"]["generation"]} | status
    dogma.cluster.kubectl(
        "patch", name, "--subresource=status", "--type=merge", "-p", json.dumps({"status": status})
    )


def reasons(dogma):
    return {each["name"]: each["reason"] for each in dogma.pointer().get("deliveries", [])}


def health(dogma):
    return argo.health(dogma.cluster.get("livepointer/dna"))["status"]


def test_rollouts_follow_the_pointer_and_touch_only_what_opted_in(dogma):
    dogma.cluster.apply(INFERENCE_SERVICES)
    dogma.cluster.kubectl("wait", "--for=condition=Established", "crd/inferenceservices.serving.kserve.io")
    service = {
        "apiVersion": "serving.kserve.io/v1beta1",
        "kind": "InferenceService",
        "metadata": {"name": "kserve", "annotations": OPT_IN},
        "spec": {"predictor": {"minReplicas": 1, "model": {"modelFormat": {"name": "sklearn"}}}},
    }
    other = server(name="other", annotations={"dogma.dev/deliver-from": "another"})
    dogma.cluster.apply(
        server(), server("StatefulSet", "set"), other, server(name="plain", annotations={}), service
    )
    kinds = {"set": "StatefulSet", "kserve": "InferenceService"}
    targets = [
        {"name": name, "rollout": {"kind": kinds.get(name, "Deployment"), "name": name, "timeout": "3s"}}
        for name in ("server", "set", "kserve", "other", "absent")
    ]
    dogma.cluster.apply(pointer(inline=True, deliver=targets), cycle(inline=True, rounds=2))
    dogma.finish()
    eventually(lambda: model_of(dogma, "deploy/server") == model_of(dogma, "sts/set") == "evolve-2")
    uri = dogma.pointer()["live"]["uri"]
    eventually(
        lambda: (
            dogma.cluster.get("inferenceservice/kserve")["spec"]["predictor"]["model"].get("storageUri")
            == uri
        )
    )

    roll_out(dogma, "deploy/server", replicas=3)  # An old pod is left.
    roll_out(dogma, "sts/set")
    ready = {
        "conditions": [{"type": "Ready", "status": "True"}],
        "modelStatus": {"transitionStatus": "UpToDate"},
    }
    roll_out(dogma, "inferenceservice/kserve", **ready)
    expected = {"server": "RolloutStuck", "set": "Delivered", "kserve": "Delivered"}
    eventually(lambda: reasons(dogma) == expected | {"other": "NotOptedIn", "absent": "NotFound"})
    assert (model_of(dogma, "deploy/other"), health(dogma)) == (None, "Degraded")

    dogma.cluster.apply(pointer(inline=True, deliver=targets[:1]), server())
    assert model_of(dogma, "deploy/server") == "evolve-2", "a sync leaves the model alone"
    roll_out(dogma, "deploy/server")
    dogma.cluster.kubectl("wait", "--for=condition=Delivered", "livepointer/dna")
    assert health(dogma) == "Healthy"

    # A fault elsewhere in the spec keeps no rollback from the pods.
    broken = {"command": ["judge"], "volumes": [{"mountPath": "/code", "configMap": "absent"}]}
    watch = {
        "prometheus": "http://unused",
        "duration": "1s",
        "queries": [{"name": "a", "query": "a", "atMost": 1}],
    }
    edited = {"name": "server", "rollout": {"name": "server"}}
    dogma.cluster.apply(pointer(deliver=[edited], evaluator=broken, watch=watch))
    assert "yet to reach server" in dogma.kubectl_dogma("rollback", "dna")
    eventually(lambda: model_of(dogma, "deploy/server") == "evolve-1")

    with pytest.raises(CommandError, match="only what has the annotation"):
        dogma.account.kubectl("annotate", "deploy/plain", "dogma.dev/deliver-from=dna")
    with pytest.raises(CommandError, match="may not change what a pod runs"):
        dogma.account.kubectl("set", "image", "deploy/server", "app=another")


def test_a_deliverer_gets_the_signed_model_and_its_own_secret_and_ends_on_a_rollback_after_a_restart(
    dogma, tmp_path
):
    def target(name, secret_name):
        token = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": secret_name, "key": "token"}}}
        return {
            "name": name,
            "workload": {"command": ["python", "-S", "-c", DELIVERER, str(log)], "env": [token]},
        }

    log = tmp_path / "delivered"
    targets = [target("own", "registry"), target("thief", "keys")]
    dogma.cluster.apply(
        secret("registry", token="t0ken"), pointer(inline=True, deliver=targets), cycle(inline=True, rounds=1)
    )
    eventually(lambda: reasons(dogma) == {"own": "Delivered", "thief": "JobRefused"})

    log.with_suffix(".hold").touch()
    dogma.cluster.apply(pointer(inline=True, deliver=targets[:1]), cycle(inline=True, rounds=2))
    eventually(lambda: len(dogma.node.started("deliver")) == 2)
    assert health(dogma) == "Progressing"
    dogma.stop_operators()
    dogma.start_operator(dogma.signing)
    # Its pod outlives its Job, as one does within its grace period.
    with mock.patch.object(dogma.client, "delete"):
        dogma.kubectl_dogma("rollback", "dna")
        eventually(lambda: not dogma.names(JOBS))
        time.sleep(2)
        assert dogma.names(JOBS) == []
    eventually(lambda: len(dogma.node.started("deliver")) == 3)
    log.with_suffix(".hold").unlink()
    eventually(lambda: reasons(dogma) == {"own": "Delivered"} and not dogma.names(JOBS))
    assert [json.loads(line) for line in log.read_text().splitlines()] == [["evolve-1", "t0ken", True]] * 2


def test_a_real_prometheus_passes_asks_and_rolls_back_and_receivers_are_told(dogma, tmp_path):
    def phase():
        watch = dogma.pointer().get("watch", {})
        return watch.get("candidate"), watch.get("phase")

    with run_prometheus(tmp_path) as prometheus, web_server() as application, web_server() as hooks:
        application.page = (
            'errors{model="evolve-1"} 0\nerrors{model="evolve-2"} NaN\nerrors{model="evolve-3"} 0.5\n'
        )
        prometheus.scrape(application.server_port)
        eventually(lambda: prometheus.query("errors"))
        watch = {
            "prometheus": f"{prometheus.url}/",
            "queries": [{"name": "errors", "query": 'errors{model="$candidate"}', "atMost": 0.1}],
            "duration": "2s",
            "interval": "1s",
            "failures": 2,
        }
        notify = [
            {"name": "events", "cloudEvents": {"name": "hooks", "key": "events"}},
            {"name": "elsewhere", "chat": {"name": "hooks", "key": "elsewhere"}, "events": ["RolledBack"]},
        ]
        addresses = secret(
            "hooks",
            events=f"http://{hooks.host}/s3cret\n",
            elsewhere=f"mmost://localhost:{hooks.server_port}/s3cret",
        )
        dogma.cluster.apply(
            addresses, pointer(inline=True, watch=watch, notify=notify), cycle(inline=True, rounds=1)
        )
        eventually(lambda: phase() == ("evolve-1", "Passed"))

        dogma.cluster.apply(cycle(inline=True, rounds=3))
        dogma.finish()
        eventually(lambda: phase() == ("evolve-2", "Inconclusive"))
        eventually(lambda: dogma.candidate("evolve-3")["reason"] == "Watching")
        assert health(dogma) == "Suspended"
        body = dogma.cluster.get("livepointer/dna")
        assert argo.enabled(body) == ["release", "rollback"]
        assert argo.act("release", body)["spec"]["request"] == {"action": "release", "revision": 2}
        dogma.kubectl_dogma("release", "dna", "--reason", "no traffic at night")

        eventually(lambda: phase() == ("evolve-3", "RolledBack"))
        assert (dogma.live(), dogma.pointer()["pinned"]) == ("evolve-2", True)
        ledger = Ledger(dogma.store, dogma.namespace, "dna")
        rollback = ledger.event(ledger.head().state.last_move)
        assert [reading.value for reading in rollback.event.readings] == [0.5, 0.5]
        assert rollback.time >= datetime.fromisoformat(rollback.event.readings[-1].time)

        told = ["Promoted", "Promoted", "Stalled", "Promoted", "RolledBack"]
        eventually(lambda: [event["type"].removeprefix("dev.dogma.") for event in hooks.bodies()] == told)

    def complaints():
        return [
            each["message"]
            for each in dogma.client.items(EVENTS, dogma.namespace)
            if each["reason"] == "NoticeNotSent"
        ]

    assert "outbound.allowedHosts" in eventually(complaints)[0]
    assert "s3cret" not in json.dumps([dogma.log_lines(), dogma.pointer(), complaints()])
    [release] = [move for move in dogma.pointer()["history"] if move["action"] == "release"]
    assert (release["by"], release["vouched"]) == ("admin", True)
    assert release["why"].endswith("no traffic at night")


def test_receivers_are_told_of_a_damaged_ledger_and_of_a_stalled_corpus(dogma):
    def backdate(name):
        """As if it had been stalled for a long time."""
        if not (stalled := condition_of(body := dogma.cluster.get(name), "Stalled")):
            return False
        stalled["lastTransitionTime"] = "2020-01-01T00:00:00Z"
        endpoint = CORPORA if body["kind"] == "Corpus" else POINTERS
        return client_for(dogma.account).replace(endpoint, body, "status")

    source = {"name": "a", "path": "s3://rows/a", "kind": "text", "provenance": "synthetic"}
    corpora = [resource("Corpus", name, sources=[source], s3={"secret": "keys"}) for name in ("toy", "other")]
    key = Ledger(dogma.store, dogma.namespace, "dna").entries.key(1)
    dogma.store.create(key, [b"damaged"])
    with web_server() as hooks:
        notify = [{"name": "events", "cloudEvents": {"name": "hooks", "key": "events"}}]
        dogma.cluster.apply(secret("hooks", events=f"http://{hooks.host}/"), *corpora, pointer(notify=notify))
        for name in ("corpus/other", "corpus/toy", "livepointer/dna"):
            eventually(partial(backdate, name))
        eventually(lambda: "LivePointer/dna" in [event["subject"] for event in hooks.bodies()])
        eventually(lambda: len(hooks.bodies()) > 1)
    assert {event["subject"]: event["data"]["reason"] for event in hooks.bodies()} == {
        "LivePointer/dna": "CannotReconcile",
        "Corpus/toy": "WorkloadRefused",
    }
    dogma.stop_operators()
    dogma.store.delete(key)


def test_the_api_server_refuses_a_request_in_anothers_name(dogma):
    def ask(user, **request):
        user.kubectl(
            "patch", "livepointer/dna", "--type=merge", "-p", json.dumps({"spec": {"request": request}})
        )

    def is_refused():
        try:
            ask(dogma.cluster, action="release", revision=0, by="someone-else", id=str(time.time()))
        except CommandError as error:
            return "must be your own name, admin" in str(error)

    dogma.cluster.apply(pointer(inline=True))
    eventually(is_refused)
    with pytest.raises(CommandError, match="Say who asks"):
        ask(dogma.cluster, action="release", revision=0, by=None)
    ask(dogma.cluster, action="rollback", revision=0, by=None)
    ask(dogma.cluster, by="admin")

    dogma.cluster.kubectl(
        "create", "rolebinding", "owner", "--clusterrole=dogma-pointer-owner", "--user=owner"
    )
    owner = dogma.cluster.as_user("owner", dogma.namespace)
    eventually(lambda: owner.kubectl("auth", "can-i", "patch", "livepointers"))
    owner.kubectl("annotate", "livepointer/dna", "note=unrelated")
    with pytest.raises(CommandError, match="must be your own name, owner"):
        ask(owner, action="approve", candidate="evolve-1")
    eventually(lambda: condition_of(dogma.cluster.get("livepointer/dna"), "RequestRefused"))
