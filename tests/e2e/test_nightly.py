"""examples/nightly with its production component: rows land in a bucket, and no person does anything else."""

import csv
import itertools
import json
import shutil
import threading
import time
import urllib.request
from collections import Counter
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from dogma.api.corpus import REFRESH_KEY
from dogma.kube.runtime.client import CORPORA, CYCLES, EVENTS, POINTERS
from dogma.kube.runtime.objects import condition_of
from tests.e2e.harness.node import ADDRESS
from tests.e2e.harness.store import LOCATION
from tests.e2e.loops import Loop
from tests.e2e.pods import applied, python_pod
from tests.infrastructure.processes import free_ports, serving
from tests.infrastructure.tools import ROOT, tool
from tests.monitoring.prometheus import run_prometheus
from tests.production.support import web_server
from tests.proof.support import cosign_verifies, key_pair
from tests.support.resources import eventually, resource

DAYS = sorted((ROOT / "examples/nightly/days").iterdir())
GOOD_NIGHTS = 3


def secret(name, **values):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


def edit(path, *replacements):
    text = path.read_text()
    for old, new in replacements:
        assert old in text, f"{path.name} no longer has {old}"
        text = text.replace(old, new)
    path.write_text(text)


def stateful_set(image):
    pod = python_pod(image, "import time; time.sleep(3600)", restartPolicy="Always")
    pod["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "100m", "memory": "32Mi"}}
    labels = {"app": "batch"}
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": "batch", "annotations": {"dogma.dev/deliver-from": "tickets"}},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod["spec"]},
        },
    }


@pytest.fixture
def site(release, cluster, store_server, images, own_node, tmp_path):
    """What the example's README asks for. Prometheus, a registry and the receiver run beside the node."""
    example, registry = tmp_path / "nightly", f"{ADDRESS}:{free_ports(1)[0]}"
    shutil.copytree(ROOT / "examples/nightly", example)
    keys = {"AWS_ACCESS_KEY_ID": store_server.access_key, "AWS_SECRET_ACCESS_KEY": store_server.secret_key}
    store = json.loads(cluster.get("configmap/dogma-operator")["data"]["config.json"])["store"]["env"]
    store_server.client.create_bucket(Bucket="tickets")
    with ExitStack() as stack:
        prometheus = stack.enter_context(run_prometheus(tmp_path, ADDRESS))
        receiver = stack.enter_context(web_server(ADDRESS))
        stack.enter_context(
            serving(tool("crane"), "registry", "serve", f"--address={registry}", folder=tmp_path)
        )
        signing = secret("dogma-signing", **{"key.pem": key_pair(tmp_path).read_text()})
        trust = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "dogma-trust"}}
        cluster.apply(signing)  # It stays, as the operator that mounts it does.
        stack.enter_context(
            applied(
                cluster,
                trust | {"data": {"key.pub": (tmp_path / "key.pub").read_text()}},
                secret("tickets-reader", **keys),
                secret("dogma-reader", DOGMA_STORE=LOCATION, **keys, **store),
                secret("tickets-hook", url=f"http://{receiver.host}/hook"),
                stateful_set(images["operator"]),
            )
        )
        release.install(
            "--set=attestation.keySecret=dogma-signing,deliver.rollouts=true,outbound.allowedSecrets={tickets-hook}",
            f"--set-string=outbound.allowedHosts={{{ADDRESS}}}",
        )
        name, _, tag = images["operator"].rpartition(":")
        more = [
            {"name": "batch", "rollout": {"kind": "StatefulSet", "name": "batch"}},
            {"name": "registry", "oci": {"repository": f"{registry}/tickets", "plainHttp": True}},
        ]
        edit(example / "kustomization.yaml", ("# components:", "components:"))
        edit(
            example / "production/kustomization.yaml",
            ("YOUR_REGISTRY/dogma-operator, newTag: VERSION", f"'{name}', newTag: '{tag}'"),
        )
        edit(
            example / "production/pointer.yaml",
            ("http://prometheus.monitoring.svc:9090", prometheus.url),
            ("duration: 10m\n    interval: 30s", "delay: 3s\n    duration: 4s\n    interval: 1s"),
            ("  deliver:\n", "  deliver:\n" + "".join(f"    - {json.dumps(each)}\n" for each in more)),
        )
        stack.callback(cluster.kubectl, "delete", f"--kustomize={example}", "--ignore-not-found")
        bucket = store_server.store("s3://tickets")
        yield SimpleNamespace(
            example=example, bucket=bucket, prometheus=prometheus, receiver=receiver, registry=registry
        )


@contextmanager
def steady_requests(address):
    """Yields each answer's model, or its error. Every ticket names its right team."""
    tickets = [row for day in DAYS[:3] for row in csv.DictReader(day.read_text().splitlines())]
    answers, stop = [], threading.Event()

    def ask():
        for ticket in itertools.cycle(tickets):
            if stop.wait(0.05):
                return
            try:
                with urllib.request.urlopen(
                    f"http://{address}:8000", json.dumps(ticket).encode(), 10
                ) as answer:
                    answers.append(json.load(answer)["model"])
            except (OSError, ValueError) as error:
                answers.append(repr(error))

    thread = threading.Thread(target=ask)
    thread.start()
    try:
        yield answers
    finally:
        stop.set()
        thread.join()


def with_teams_mixed_up(day):
    """As an export with a wrong join would. No gate can tell, since the test split is as wrong as the rest."""
    teams = sorted({row["team"] for row in csv.DictReader(day.read_text().splitlines())})
    header, *rows = (line.rpartition(",") for line in day.read_text().splitlines())
    lines = ["".join(header), *(f"{rest},{teams[teams.index(team) - 1]}" for rest, _, team in rows)]
    return "".join(f"{line}\n" for line in lines).encode()


def test_fresh_models_go_live_night_after_night_and_a_bad_one_is_undone_in_the_pods(
    site, release, dogma_env, kubectl, tmp_path
):
    loop = Loop(release, dogma_env)

    def night(number, read=lambda day: day.read_bytes()):
        for day in DAYS[: number + 2]:
            site.bucket.delete(day.name)
            site.bucket.create(day.name, [read(day)])
        if number == 1:
            kubectl("apply", f"--kustomize={site.example}")
        else:  # In place of waiting until two in the morning.
            kubectl("annotate", "--overwrite", "corpus/tickets", f"{REFRESH_KEY}={number}")

    def watched(number):
        watch = loop.status(POINTERS, "tickets").get("watch", {})
        is_over = watch.get("candidate") == f"nightly-{number}" and watch["phase"] not in (
            "Waiting",
            "Watching",
        )
        return is_over and watch

    night(1)
    service = loop.cluster.get("service/tickets")["spec"]["clusterIP"]
    site.prometheus.scrape(8000, address=service)
    eventually(lambda: loop.cluster.get("deployment/tickets")["status"].get("availableReplicas"), 240)
    eventually(lambda: site.prometheus.query("tickets_checked_total"))
    with steady_requests(service) as answers:
        for number in range(1, GOOD_NIGHTS + 1):
            assert (watch := eventually(lambda number=number: watched(number), 240))["phase"] == "Passed", (
                watch
            )
            night(number + 1, *[with_teams_mixed_up] * (number == GOOD_NIGHTS))
        watch = eventually(lambda: watched(GOOD_NIGHTS + 1), 240)
        assert watch["phase"] == "RolledBack", watch
        eventually(lambda: condition_of({"status": loop.status(POINTERS, "tickets")}, "Delivered"), 120)
        time.sleep(2)

    assert set(answers) == {f"nightly-{number}" for number in range(1, GOOD_NIGHTS + 2)}, Counter(answers)
    assert set(answers[-10:]) == {"nightly-3"}
    status = loop.status(POINTERS, "tickets")
    assert (status["live"]["candidate"], status["pinned"]) == ("nightly-3", True)
    assert loop.cluster.get("pod/batch-0")["metadata"]["annotations"]["dogma.dev/candidate"] == "nightly-3"
    told = dict.fromkeys((event["id"], event["type"]) for event in site.receiver.bodies())
    assert [kind for _, kind in told] == ["dev.dogma.Promoted"] * 4 + ["dev.dogma.RolledBack"]
    signed = cosign_verifies(
        tmp_path, "verify-attestation", "--allow-http-registry", f"{site.registry}/tickets:live"
    )
    assert signed.returncode == 0, signed.stderr
    assert json.loads(loop.dogma("verify", "tickets", "-o", "json"))["promotions"] == GOOD_NIGHTS + 1

    corpus = loop.status(CORPORA, "tickets")
    assert (corpus["phase"], corpus["version"]) == ("Ready", str(GOOD_NIGHTS + 1))
    assert corpus["newestData"].startswith(DAYS[-1].stem)
    events = loop.client.items(EVENTS, loop.namespace, fieldSelector="involvedObject.kind=Job")
    names = {event["involvedObject"]["name"] for event in events}
    assert len([name for name in names if name.startswith("audit-tickets-")]) == GOOD_NIGHTS + 1
    assert not [event for event in events if "quota: nightly" in event["message"]]
    assert loop.cluster.get("resourcequota/nightly")["status"]["hard"]["limits.memory"]
    kubectl("patch", "cycle/nightly", "--type=merge", "--patch", json.dumps({"spec": {"maxDataAge": "2d"}}))
    eventually(lambda: loop.status(CYCLES, "nightly")["reason"] == "DataTooOld")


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
