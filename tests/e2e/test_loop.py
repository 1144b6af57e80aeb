"""The loop with a real kubelet, the real images and the operator in a pod under its own RBAC."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from dogma.kube.jobs import pods
from dogma.kube.runtime.client import JOBS, PODS
from dogma.kube.runtime.objects import condition_of
from dogma_corpus.build import build
from dogma_protocol import exits, jobs
from tests.e2e.loops import Loop, operator_away
from tests.support.corpus import HELD_OUT_MARK, build_corpus
from tests.support.installed import ROOT
from tests.support.resources import eventually

QUICK_START = ROOT / "examples/quickstart"


@pytest.fixture(scope="module", autouse=True)
def corpora(store, tmp_path_factory):
    build_corpus(tmp_path_factory.mktemp("toy"), store)
    build(QUICK_START / "corpus.yaml", store)


@pytest.fixture
def loop(release, dogma_env):
    loop = Loop(release, dogma_env)
    yield loop
    loop.remove()


def test_the_quick_starts_own_yaml_gives_what_it_gives_on_a_laptop(loop, kubectl, own_node, tmp_path):
    def rounds(listing):
        return [
            {key: each[key] for key in ("name", "phase", "parent", "mutation", "checkpoint", "objective")}
            for each in json.loads(listing)
        ]

    dogma = [Path(sys.executable).with_name("dogma"), f"--store={tmp_path}"]
    laptop = subprocess.Popen([*dogma, "run", QUICK_START], stdout=subprocess.DEVNULL)

    pointer, cycle = yaml.safe_load_all((QUICK_START / "loop.yaml").read_text())
    # Where this machine picks OpenBLAS's kernels by hand, pods must pick the same, or they round otherwise.
    if blas := [
        {"name": name, "value": value} for name, value in os.environ.items() if name.startswith("OPENBLAS_")
    ]:
        pointer["spec"]["evaluator"] = cycle["spec"]["trainer"] = {"env": blas}
    loop.cluster.apply(pointer, cycle)
    kubectl("wait", "--for=condition=Complete", "cycle/evolve", "--timeout=600s", timeout=610)
    kubectl("wait", "--for=condition=Ready", "livepointer/dna")
    assert laptop.wait() == 0
    on_a_laptop = rounds(subprocess.check_output([*dogma, "candidates", "dna", "-o", "json"]))
    assert rounds(loop.dogma("candidates", "dna", "-o", "json")) == on_a_laptop
    assert {each["phase"] for each in on_a_laptop} == {"Promoted", "Rejected"}
    assert "No problem" in loop.dogma("verify", "dna")
    assert "protein" in loop.dogma("generate", "dna", "What is the central dogma?").lower()


def test_a_trainer_finds_no_credentials_no_token_and_no_held_out_bytes(loop, store_server, tmp_path):
    search = """
import glob, os, sys
found = [os.getuid(), os.path.exists("/var/run/secrets/kubernetes.io"), os.access("/dogma/in", os.W_OK)]
files = [p for top in ("/dogma", "/tmp", "/run", "/dev/shm") for p in glob.glob(top + "/**", recursive=True)]
for path in files + glob.glob("/proc/*/environ"):
    if os.path.isfile(path):
        found.append(open(path, errors="replace").read())
os.mkdir("/dogma/out/checkpoint")
open("/dogma/out/checkpoint/found", "w").write(repr(found))
"""
    trainer = loop.toy("train", PRICE="$(HOME) $$")
    trainer["command"][3] = search + trainer["command"][3]
    loop.cluster.apply(loop.pointer(), loop.cycle(trainer=trainer))
    assert loop.verdict()["phase"] == "Promoted"
    loop.dogma("pull", loop.name, tmp_path)
    found = (tmp_path / "found").read_text()
    assert found.startswith("[65532, False, False,")
    assert "anchor" in found
    assert "PRICE=$(HOME) $$" in found
    for secret in (HELD_OUT_MARK, store_server.secret_key, store_server.access_key, "AWS_", "DOGMA_STORE"):
        assert secret not in found

    eventually(lambda: not loop.own(JOBS))
    assert f"judge of {loop.name}c-1 has started" in loop.dogma("logs", f"{loop.name}c-1")


def test_a_workload_is_ready_shows_its_log_and_outlasts_the_operator_but_leaves_nothing_running(
    loop, kubectl, store, tmp_path
):
    trainer = loop.toy("train")
    trainer["command"][3] += """
if os.fork() == 0:
    os.setsid()
    while True:
        open(OUT / "checkpoint/beats", "a").write(".")
signal.signal(signal.SIGUSR1, lambda *_: sys.exit())
print("waiting")
signal.pause()
"""
    loop.cluster.apply(loop.pointer(), loop.cycle(trainer=trainer))
    (pod,) = eventually(lambda: [pod for pod in loop.own(PODS) if condition_of(pod, "Ready")])
    name, job_id = pod["metadata"]["name"], pod["metadata"]["annotations"]["dogma.dev/job-id"]
    eventually(lambda: "waiting" in kubectl("logs", name))
    with operator_away(loop.cluster):
        kubectl("exec", name, "--", "sh", "-c", "(sleep 1; kill -USR1 1) >/dev/null 2>&1 &")
        eventually(lambda: pods.has_ended(*loop.own(PODS)))
        beats = kubectl("exec", name, "--container=publish", "--", "cat", "/dogma/out/checkpoint/beats")
        assert jobs.find_manifest(store, job_id) is None
    assert loop.verdict()["phase"] == "Promoted"
    assert jobs.find_manifest(store, job_id).attempt == pod["metadata"]["uid"]
    loop.dogma("pull", loop.name, tmp_path)
    assert len((tmp_path / "beats").read_text()) == len(beats.strip()) > 0


def test_each_failure_shows_its_own_cause_and_the_end_of_the_log(loop, release):
    release.install("--set=jobs.pendingDeadlineSeconds=25")
    train, started = loop.toy("train"), "has started"
    expected = {
        "crash": (loop.toy("train", TOY="crash"), "Crashed", "the loss is not finite"),
        "silent": (loop.toy("train", TOY="silent"), "InvalidOutput", "result.json was not written"),
        "link": (loop.toy("train", TOY="link"), "InvalidOutput", "is a link"),
        "hog": (
            loop.toy("train", TOY="hog") | {"resources": {"limits": {"memory": "64Mi"}}},
            "OutOfMemory",
            started,
        ),
        "hang": (loop.toy("train", TOY="hang") | {"timeout": "10s"}, "TimedOut", started),
        "gpus": (train | {"gpus": 999}, "Unschedulable", "Insufficient nvidia.com/gpu"),
        "image": (train | {"image": f"{loop.image.rpartition(':')[0]}:absent"}, "ImagePullFailed", "absent"),
    }
    try:
        loop.cluster.apply(
            loop.pointer(), *(loop.cycle(name, trainer=trainer) for name, (trainer, *_) in expected.items())
        )
        for name, (_, reason, said) in expected.items():
            verdict = loop.verdict(name)
            assert (verdict["phase"], verdict["reason"]) == (
                "Pending" if name in ("gpus", "image") else "Failed",
                reason,
            ), verdict
            assert said in verdict["message"]
    finally:
        release.install()


def test_with_two_gpus_two_of_four_rounds_train_while_two_wait_and_say_why(loop, own_node):
    loop.cluster.apply(
        loop.pointer(),
        loop.cycle(rounds=4, parallelism=4, trainer=loop.toy("train", TOY_SECONDS=6) | {"gpus": 1}),
    )

    def two_and_two():
        rounds = [loop.candidate(number=n) for n in range(1, 5)]
        waiting = [each for each in rounds if "Insufficient nvidia.com/gpu" in each.get("message", "")]
        return [each.get("phase") for each in rounds].count("Training") == 2 and len(waiting) == 2

    eventually(two_and_two)
    assert "Failed" not in [loop.verdict(number=n)["phase"] for n in range(1, 5)]


def test_an_evicted_trainer_resumes_from_its_last_snapshot_and_its_partial_checkpoint_is_never_judged(
    loop, tmp_path
):
    loop.cluster.apply(loop.pointer(), loop.cycle(trainer=loop.toy("train", TOY="snapshot")))
    eventually(lambda: loop.candidate().get("progress") == "45%, loss 1.5")
    assert "45%, loss 1.5" in loop.cluster.kubectl("get", "cycle", f"{loop.name}c")
    evict(loop, *loop.own(PODS))
    assert loop.verdict()["phase"] == "Promoted"
    loop.dogma("pull", loop.name, tmp_path)
    assert (tmp_path / "resumed").read_text() == "10"


def test_a_pod_that_is_evicted_while_it_uploads_for_longer_than_its_grace_costs_no_round(loop, store):
    trainer = loop.toy("train")
    trainer["command"][3] += (
        "\nopen(OUT / 'checkpoint/z', 'wb').writelines(os.urandom(2**20) for _ in range(600))"
    )
    loop.cluster.apply(loop.pointer(), loop.cycle(trainer=trainer))
    (pod,) = eventually(lambda: [pod for pod in loop.own(PODS) if pods.has_started(pod)])
    job_id, attempt = pod["metadata"]["annotations"]["dogma.dev/job-id"], pod["metadata"]["uid"]
    assert eventually(lambda: exits.find(store, job_id, attempt)).succeeded
    evict(loop, pod, gracePeriodSeconds=1)
    assert loop.verdict()["phase"] == "Promoted"
    assert jobs.find_manifest(store, job_id).attempt != attempt
    assert "No problem" in loop.dogma("verify", loop.name)


def test_a_stage_ends_although_an_injected_sidecar_never_does(loop, kubectl):
    """The Job is replaced by one with an extra container, as a mesh's webhook would make its pod."""
    loop.cluster.apply(
        loop.pointer(), loop.cycle(trainer=loop.toy("train") | {"nodeSelector": {"no": "where"}})
    )
    (job,) = eventually(lambda: loop.own(JOBS))
    with operator_away(loop.cluster):
        kubectl("delete", "job", job["metadata"]["name"])
        template = job["spec"]["template"]
        template["metadata"]["labels"] = job["metadata"]["labels"]
        del template["spec"]["nodeSelector"]
        template["spec"]["containers"].append(
            template["spec"]["containers"][0] | {"name": "mesh", "command": ["sleep", "inf"]}
        )
        metadata = {
            key: job["metadata"][key]
            for key in ("name", "namespace", "labels", "annotations", "ownerReferences")
        }
        loop.client.create(JOBS, {"metadata": metadata, "spec": {"backoffLimit": 0, "template": template}})
    assert loop.verdict()["phase"] == "Promoted"


def test_two_nodes_match_one_even_when_a_rank_is_lost(loop, release):
    recipe = {
        "data": "quickstart:1",
        "hyperparameters": {"dropout": 0},
        "mutations": {},
        "budget": {"bytes": 150_000},
    }
    alone = Loop(release, loop.env)
    try:
        # One Cycle's name for both, one after the other, since a round's seed depends on it.
        for each, nodes in ((alone, 1), (loop, 2)):
            cycle = loop.cycle(
                **recipe,
                livePointer=each.name,
                trainer={"nodes": nodes, "env": [{"name": "OMP_NUM_THREADS", "value": "1"}]},
            )
            loop.cluster.apply(each.pointer(heldOut="quickstart:1", evaluator={}), cycle)
            if nodes == 1:
                one = loop.verdict()
                loop.cluster.kubectl("delete", "cycle", f"{loop.name}c", "--cascade=foreground")
        ranks = eventually(
            lambda: (
                (found := loop.own(PODS)) and len(found) == 2 and all(map(pods.has_started, found)) and found
            )
        )
        loop.client.delete(PODS, loop.namespace, ranks[1]["metadata"]["name"])
        two = loop.verdict()
    finally:
        alone.remove()
    assert two["metrics"] == pytest.approx(one["metrics"], rel=1e-3)
    assert one["metrics"]["testPerplexity"] < 8


def evict(loop, pod, **options):
    name = pod["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    eviction["deleteOptions"] = options
    loop.cluster.kubectl(
        "create", "--raw", PODS.path(loop.namespace, name, "eviction"), "-f", "-", stdin=eviction
    )
