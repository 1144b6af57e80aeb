"""From release 0.1.0 to today's with a round in flight, and from there into an empty cluster.

A checkout may have no history, so tests/released keeps that release's chart and code, as `git archive` wrote them.
"""

import json
import secrets
import tarfile
from contextlib import contextmanager
from dataclasses import replace

import pytest

from dogma.kube.jobs import pods
from dogma.kube.runtime.client import PODS
from dogma.kube.runtime.objects import JOB_ID_KEY, annotation, name_of, uid_of
from dogma_protocol import jobs
from tests.e2e.harness import builds
from tests.e2e.harness.registry import REGISTRY
from tests.e2e.harness.store import LOCATION, reach_store
from tests.e2e.loops import Loop, operator_away
from tests.infrastructure.tools import ROOT, locked
from tests.support.corpus import write_corpus
from tests.support.resources import eventually

AUDITED = {"name": "toy", "extends": "dogma-recursive-v2"}
PERSISTENT = "--set=seaweedfs.persistence.enabled=true"
WAITS_IN_ROUND_2 = """
if request["round"] == 2:
    signal.signal(signal.SIGUSR1, lambda *_: sys.exit())
    print("waiting")
    signal.pause()
"""


@pytest.fixture(scope="module")
def released(release, own_node, tmp_path_factory):
    """The old release, with its one image in every role, and its chart."""
    source = tmp_path_factory.mktemp("released")
    with tarfile.open(ROOT / "tests/released/0.1.0-source.tar.xz") as archive:
        archive.extractall(source, filter="data")
    with locked("e2e-images"):
        reference = builds.publish_to_layout({"released": builds.build_released(source)})["released"]
    images = dict.fromkeys(("operator", "trainer", "evaluator"), f"{REGISTRY}/{reference}")
    return replace(release, images=images | {"seaweedfs": release.images["seaweedfs"]}), source / "helm/dogma"


@pytest.fixture(scope="module")
def upgraded(release, released, tmp_path_factory):
    """A loop that 0.1.0 began, and the pod of its second round, which still runs after `helm upgrade`."""
    old, chart = released
    release.erase()
    # The upgrade restarts the bundled store, so it needs a volume.
    release.cluster.apply(volume(tmp_path_factory.mktemp("volume")))
    old.install(PERSISTENT, chart=chart)
    loop = Loop(old, {})
    build_with_the_operator(loop, write_corpus(tmp_path_factory.mktemp("corpus")))
    loop.cluster.apply(*resources(loop, rounds=3))
    assert loop.verdict()["phase"] == "Promoted"
    (pod,) = eventually(lambda: [pod for pod in pods_of(loop, 2) if pods.has_started(pod)])
    eventually(lambda: "waiting" in loop.cluster.kubectl("logs", name_of(pod)))
    release.install(PERSISTENT)
    return loop, pod


def test_an_upgrade_keeps_the_live_model_and_the_round_in_flight(release, upgraded):
    loop, pod = upgraded
    assert "workload" in [container["name"] for container in pod["spec"]["initContainers"]]
    with store_of(release, loop) as store:
        eventually(
            lambda: live(loop) == f"{loop.name}c-1" and loop.candidate(number=2).get("phase") == "Training"
        )
        finish_round_2(loop, pod)
        assert [loop.verdict(number=number)["phase"] for number in (2, 3)] == ["Promoted"] * 2
        assert jobs.find_manifest(store, annotation(pod, JOB_ID_KEY)).attempt == uid_of(pod)
        assert "No problem" in loop.dogma("verify", loop.name)


def test_an_empty_cluster_goes_on_from_a_copy_of_the_store(release, upgraded, tmp_path):
    loop, pod = upgraded
    finish_round_2(loop, pod)
    loop.cluster.apply(*resources(loop, rounds=4))
    eventually(lambda: loop.candidate(number=4).get("progress"), 180)
    with store_of(release, loop) as store, operator_away(loop.cluster):
        history = json.loads(loop.dogma("history", loop.name, "-o", "json"))
        backup = {key: store.get(key) for key in store.list("")}

    release.erase()
    release.install()
    with store_of(release, loop) as store:
        assert list(store.list("ledgers/")) == []
        for key, value in backup.items():
            store.create(key, [value])
        loop.cluster.apply(*resources(loop, rounds=4))
        assert loop.verdict(number=4)["phase"] == "Promoted"
        eventually(lambda: live(loop) == f"{loop.name}c-4")
        assert json.loads(loop.dogma("history", loop.name, "-o", "json"))[:-1] == history
        loop.dogma("pull", loop.name, tmp_path)
        assert (tmp_path / "resumed").read_text() == "9"
        assert "No problem" in loop.dogma("verify", loop.name)
    events = loop.cluster.get("events", "--field-selector=reason=SuccessfulCreate,involvedObject.kind=Job")
    trained = [
        name for each in events["items"] if (name := each["involvedObject"]["name"]).startswith("train-")
    ]
    assert [name.rpartition("-")[0] for name in trained] == [f"train-{loop.name}c-4"]


def resources(loop, rounds):
    trainer = loop.toy("train", TOY="snapshot", TOY_ROUNDS=4)
    trainer["command"][3] += WAITS_IN_ROUND_2
    return loop.pointer(contract=AUDITED), loop.cycle(trainer=trainer, rounds=rounds)


def volume(folder):
    folder.chmod(0o777)
    spec = {
        "capacity": {"storage": "20Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": str(folder)},
    }
    metadata = {"name": f"store-{secrets.token_hex(4)}"}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}


def build_with_the_operator(loop, spec):
    """So that the corpus too is as that release stored it."""
    inside = ["exec", "--stdin", "deployment/dogma-operator", "--"]
    for path in spec.parent.iterdir():
        loop.cluster.kubectl(*inside, "tee", f"/tmp/{path.name}", stdin=path.read_text())
    loop.cluster.kubectl(*inside, "dogma", "data", "build", f"/tmp/{spec.name}")


def finish_round_2(loop, pod):
    if uid_of(pod) in map(uid_of, loop.own(PODS)):
        signal = "(sleep 1; kill -USR1 1) >/dev/null 2>&1 &"
        loop.cluster.kubectl("exec", name_of(pod), "--", "sh", "-c", signal)


def pods_of(loop, number):
    return [pod for pod in loop.own(PODS) if name_of(pod).startswith(f"train-{loop.name}c-{number}-")]


def live(loop):
    return loop.cluster.get(f"configmap/{loop.name}-live")["data"]["candidate"]


@contextmanager
def store_of(release, loop):
    """Each installation has a new one, with new keys."""
    with reach_store(release) as server, server.activated():
        loop.env = loop.cluster.environ() | {"DOGMA_STORE": LOCATION}
        yield server.store(LOCATION)
