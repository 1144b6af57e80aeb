"""What the operator makes of Jobs that do not finish. Pod states are set by the test; tests/e2e has real ones."""

from functools import partial

import pytest

from dogma.api.workload import Workload
from dogma.kube.jobs import admission
from dogma.kube.runtime.client import JOBS, PODS, SERVICES
from dogma.kube.runtime.installation import Installation
from dogma.kube.runtime.objects import JOB_ID_KEY, condition_of, name_of
from dogma_protocol import exits
from tests.infrastructure.processes import free_ports
from tests.support.installed import IMAGES
from tests.support.node import now
from tests.support.resources import cycle, eventually, pointer, toy

IMPATIENT = {
    "jobs": {"pendingDeadlineSeconds": 3, "allowedClaims": ["cache", "answers"], "allowedSecrets": ["judge"]}
}


def held_job(dogma, **trainer):
    dogma.node.holds = lambda job: True
    dogma.cluster.apply(pointer(inline=True), cycle(trainer=toy("train", inline=True) | trainer))
    return next_job(dogma)


def next_job(dogma):
    seen = [job["metadata"]["uid"] for job in dogma.node.jobs]
    return eventually(
        lambda: [j for j in dogma.client.items(JOBS, dogma.namespace) if j["metadata"]["uid"] not in seen]
    )[0]


def unschedulable(message):
    return {
        "conditions": [
            {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}
        ]
    }


def outcome(dogma, name="evolve-1"):
    """Once it has failed or stalled."""

    def ended():
        status = dogma.candidate(name)
        return (status.get("phase") == "Failed" or condition_of({"status": status}, "Stalled")) and status

    status = eventually(ended)
    return status["reason"], status["message"]


@pytest.mark.parametrize("settings", [IMPATIENT])
def test_each_way_of_not_finishing_has_its_own_cause_and_only_the_workloads_own_cost_a_round(dogma):
    node = dogma.node
    pulling = node.container("workload", waiting={"reason": "ImagePullBackOff", "message": "no such tag"})
    creating = node.container("workload", waiting={"reason": "ContainerCreating"})
    states = {
        "unschedulable": (
            unschedulable("Insufficient nvidia.com/gpu"),
            "Unschedulable",
            "Insufficient nvidia.com/gpu",
        ),
        "unpullable": (node.beside_publish(pulling), "ImagePullFailed", "no such tag"),
        "hungry": (
            node.beside_publish(node.ended("workload", 137, "step 7", "OOMKilled")),
            "OutOfMemory",
            "step 7",
        ),
        "crashing": (
            node.beside_publish(node.ended("workload", 1, "NaN loss")),
            "Crashed",
            "NaN loss",
        ),
        "slow": (
            node.beside_publish(node.container("workload", running={"startedAt": now()})),
            "TimedOut",
            "2s",
        ),
        "silent": ({"containerStatuses": [node.ended("publish", 0)]}, "NoResult", "without committing"),
        "stuck": ({}, "Starting", "waited for over 3 s"),
        "pulling": (node.beside_publish(creating), "Starting", "waited for over 3 s"),
        "uploading": (node.beside_publish(node.ended("workload", 0)), "TransferFailed", "publish container"),
    }
    node.holds = lambda job: True
    dogma.cluster.apply(
        pointer(inline=True), *(cycle(name, trainer={"command": ["x"], "timeout": "2s"}) for name in states)
    )
    for _ in states:
        job = next_job(dogma)
        node.set_status(
            node.create_pod(job), states[job["metadata"]["labels"]["dogma.dev/candidate"][:-2]][0]
        )
    for name, (_, reason, said) in states.items():
        found = outcome(dogma, f"{name}-1")
        assert found[0] == reason
        assert said in found[1]
    failed = {name for name in states if dogma.candidate(f"{name}-1")["phase"] == "Failed"}
    assert (dogma.live(), failed) == (None, {"hungry", "crashing", "slow", "silent"})


@pytest.mark.parametrize("settings", [IMPATIENT])
def test_an_image_that_cannot_be_pulled_for_a_while_costs_no_finished_training(dogma):
    dogma.node.holds = lambda job: job["metadata"]["labels"]["dogma.dev/stage"] == "challenge"
    dogma.cluster.apply(pointer(inline=True), cycle(inline=True))
    eventually(lambda: dogma.candidate("evolve-1").get("phase") == "Challenging")
    pod = dogma.node.create_pod(next_job(dogma))
    pulling = dogma.node.container("workload", waiting={"reason": "ImagePullBackOff", "message": "no answer"})
    dogma.node.set_status(pod, dogma.node.beside_publish(pulling))
    assert dogma.finish(phase="Stalled")["reason"] == "ImagePullFailed"
    dogma.node.run(pod)
    dogma.finish()
    assert (dogma.live(), dogma.node.started("train")) == ("evolve-1", ["evolve-1"])


@pytest.mark.parametrize("settings", [IMPATIENT])
def test_time_in_a_queue_counts_against_no_deadline(dogma):
    job = held_job(dogma, queue="research", gpus=2, timeout="1s")
    assert job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "research"
    dogma.client.patch(JOBS, dogma.namespace, name_of(job), {"spec": {"suspend": True}})
    eventually(lambda: dogma.candidate("evolve-1").get("reason") == "Queued")
    # A Cycle without a queue starts later and runs out of patience, so the deadlines have passed.
    dogma.cluster.apply(cycle("control", inline=True))
    assert outcome(dogma, "control-1")[0] == "Starting"
    assert dogma.candidate("evolve-1")["phase"] == "Pending"
    assert dogma.client.get(JOBS, dogma.namespace, name_of(job))["spec"]["suspend"] is True


def test_preemption_costs_no_round_and_an_eviction_by_the_kubelet_is_told_and_tried_again(dogma):
    preempted = {
        "conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]
    }
    evicted = {"phase": "Failed", "reason": "Evicted", "message": "The node was low on memory."}
    job = held_job(dogma)
    for status in [preempted] * 4:
        dogma.node.set_status(dogma.node.create_pod(job), status)
        job = next_job(dogma)
    assert dogma.cycle()["failed"] == 0
    dogma.node.set_status(dogma.node.create_pod(job), evicted)
    assert "The node was low on memory." in outcome(dogma)[1]
    dogma.node.holds = lambda job: False
    assert (dogma.finish()["failed"], dogma.live()) == (0, "evolve-1")


def told(dogma, pod):
    metadata = pod["metadata"]
    return eventually(lambda: exits.find(dogma.store, metadata["annotations"][JOB_ID_KEY], metadata["uid"]))


def test_only_a_workload_that_exits_with_0_of_its_own_accord_is_published(dogma):
    node = dogma.node
    done = node.beside_publish(node.ended("workload", 0))
    drained = {
        "conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}]
    }
    states = {
        "done": done,
        "crashed": node.beside_publish(node.ended("workload", 1)),
        "drained": done | drained,
    }
    node.holds = lambda job: True
    dogma.cluster.apply(pointer(inline=True), *(cycle(name, trainer={"command": ["x"]}) for name in states))
    made = [node.create_pod(next_job(dogma)) for _ in states]
    pods = {pod["metadata"]["labels"]["dogma.dev/candidate"][:-2]: pod for pod in made}
    eventually(lambda: dogma.candidate("crashed-1"))
    # All of it happens while no operator runs.
    dogma.stop_operators()
    for name, status in states.items():
        node.set_status(pods[name], status)
    dogma.start_operator()
    assert [name for name in states if told(dogma, pods[name]).succeeded] == ["done"]
    assert outcome(dogma, "crashed-1")[0] == "Crashed"
    assert [eventually(partial(dogma.cycle, name))["failed"] for name in ("done", "drained")] == [0, 0]


def test_a_job_whose_workload_is_an_init_container_as_in_0_1_0_is_understood(dogma):
    node, job = dogma.node, held_job(dogma)
    spec = job["spec"]["template"]["spec"]
    spec["initContainers"].append(spec["containers"].pop(0))
    pod = node.create_pod(job)
    waiting = {"containerStatuses": [node.container("publish", waiting={"reason": "PodInitializing"})]}
    running = node.container("workload", running={"startedAt": now()})
    node.set_status(pod, waiting | {"initContainerStatuses": [running]})
    eventually(lambda: dogma.candidate("evolve-1").get("phase") == "Training")
    node.set_status(pod, waiting | {"initContainerStatuses": [node.ended("workload", 1, "NaN loss")]})
    reason, message = outcome(dogma)
    assert (reason, "NaN loss" in message) == ("Crashed", True)


def test_gpus_and_nodes_become_an_indexed_job_that_passes_restricted_pod_security(dogma):
    job = held_job(dogma, gpus=4, nodes=2, env=[{"name": "PRICE", "value": "$(HOME)$$"}])
    assert (job["spec"]["completionMode"], job["spec"]["completions"]) == ("Indexed", 2)
    assert dogma.names(SERVICES) == [name_of(job)]
    spec = dogma.node.create_pod(job)["spec"]
    workload = spec["containers"][0]
    env = {variable["name"]: variable.get("value") for variable in workload["env"]}
    assert workload["resources"]["limits"] == {"nvidia.com/gpu": "4"}
    assert {"key": "nvidia.com/gpu", "operator": "Exists", "effect": "NoSchedule"} in spec["tolerations"]
    assert (env["PET_NNODES"], env["PET_NPROC_PER_NODE"], env["PRICE"]) == ("2", "4", "$$(HOME)$$$$")
    assert (env["DOGMA_GPUS"], env["PET_RDZV_CONF"]) == ("4", "timeout=604800")
    assert "envFrom" not in workload
    assert sorted(mount["mountPath"] for mount in workload["volumeMounts"]) == [
        "/dev/shm",
        "/dogma/in",
        "/dogma/out",
        "/tmp",
    ]
    dogma.cluster.kubectl("delete", "cycle/evolve")
    eventually(lambda: not dogma.names(JOBS) + dogma.names(SERVICES) + dogma.names(PODS))


@pytest.mark.parametrize("settings", [IMPATIENT])
def test_a_cycles_author_reaches_nothing_that_the_installation_did_not_allow(dogma):
    secret = {"secretKeyRef": {"name": "keys", "key": "AWS_SECRET_ACCESS_KEY"}}
    judges = [{"mountPath": "/answers", "claim": "answers"}, {"mountPath": "/key", "secret": "judge"}]
    attempts = {
        "env": ({"env": [{"name": "KEY", "valueFrom": secret}]}, "the store's Secret"),
        "volume": ({"volumes": [{"mountPath": "/keys", "secret": "keys"}]}, "the store's Secret"),
        "other": ({"volumes": [{"mountPath": "/keys", "secret": "other"}]}, "allowedSecrets"),
        "disk": ({"volumes": [{"mountPath": "/store", "claim": "dogma-store"}]}, "allowedClaims"),
        "account": ({"serviceAccountName": "dogma-operator"}, "allowedServiceAccounts"),
        "label": ({"labels": {"app.kubernetes.io/component": "store"}}, "is reserved"),
        "cache": ({"cache": "cache"}, "An evaluator also uses the claim"),
        "answers": ({"volumes": judges[:1]}, "An evaluator also uses the claim"),
        "key": ({"volumes": judges[1:]}, "An evaluator also uses the Secret"),
        "annotation": ({"annotations": {"iam.amazonaws.com/role": "admin"}}, "allowedAnnotations"),
        "priority": ({"priorityClassName": "system-node-critical"}, "allowedPriorityClasses"),
        "pull": ({"imagePullSecrets": ["other"]}, "allowedSecrets"),
    }
    dogma.cluster.apply(pointer(evaluator=toy("judge", inline=True) | {"cache": "cache", "volumes": judges}))
    dogma.cluster.apply(
        *(cycle(name, trainer={"command": ["x"]} | fields) for name, (fields, _) in attempts.items())
    )
    for name, (_, said) in attempts.items():
        assert said in dogma.finish(name, "Stalled")["message"]
    assert dogma.names(JOBS) == []


def test_a_secret_for_delivery_is_a_deliverers_alone_and_the_only_kind_that_it_gets():
    settings = {"jobs": {"allowedSecrets": ["registry", "hub"]}, "deliver": {"allowedSecrets": ["registry"]}}
    installation = Installation(images=IMAGES, **settings)

    def is_allowed(secret, delivers):
        workload = Workload(volumes=[{"mountPath": "/keys", "secret": secret}])
        return admission.refusal(workload, installation, delivers=delivers) is None

    assert [is_allowed("registry", True), is_allowed("hub", False)] == [True, True]
    assert [is_allowed("registry", False), is_allowed("hub", True)] == [False, False]


def test_a_job_that_the_api_server_refuses_stalls_with_its_words(dogma):
    trainer = {"command": ["x"], "resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}}
    dogma.cluster.apply(pointer(inline=True), cycle(trainer=trainer))
    reason, message = outcome(dogma)
    assert reason == "JobRefused"
    assert "less than or equal to cpu limit" in message


def test_a_waiting_job_is_made_anew_when_its_placement_is_mended(dogma):
    dogma.node.jobs.append(held_job(dogma, queue="typo"))
    dogma.cluster.apply(cycle(trainer=toy("train", inline=True) | {"queue": "research"}))
    labels = next_job(dogma)["metadata"]["labels"]
    assert (labels["kueue.x-k8s.io/queue-name"], labels["dogma.dev/candidate"]) == ("research", "evolve-1")


REFUSED = {
    "jobs": {"apiGroups": ["batch"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["jobs"]},
    "candidates": {
        "apiGroups": ["dogma.dev"],
        "apiVersions": ["*"],
        "operations": ["*"],
        "resources": ["candidates", "candidates/status"],
    },
}


@pytest.mark.parametrize("refused", REFUSED)
def test_a_rollback_reaches_consumers_while_a_broken_webhook_refuses_other_writes(dogma, refused):
    dogma.cluster.apply(pointer(inline=True), cycle(inline=True, rounds=2))
    dogma.finish()
    webhook = {
        "name": "broken.example.com",
        "clientConfig": {"url": f"https://127.0.0.1:{free_ports(1)[0]}"},
        "rules": [REFUSED[refused]],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": dogma.namespace}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    dogma.cluster.apply(kind | {"metadata": {"name": dogma.namespace}, "webhooks": [webhook]})
    dogma.node.holds = lambda job: True
    if refused == "jobs":
        dogma.cluster.apply(cycle(inline=True, rounds=3))
        eventually(lambda: dogma.cycle().get("reason") == "JobRefused")
    dogma.kubectl_dogma("rollback", "dna")
    eventually(lambda: dogma.cluster.get("configmap/dna-live")["data"]["candidate"] == "evolve-1")
    if refused == "candidates":
        assert dogma.candidate("evolve-2")["phase"] == "Promoted", "the webhook had no effect"
    dogma.cluster.kubectl("delete", "validatingwebhookconfiguration", dogma.namespace)
    eventually(lambda: dogma.candidate("evolve-2")["phase"] == "Withdrawn")


def test_a_failed_evaluators_log_is_in_no_status_or_event_but_its_owner_can_read_it(dogma):
    judge = toy("judge", inline=True, TOY="crash")
    dogma.cluster.apply(pointer(evaluator=judge), cycle(inline=True))
    reason, message = outcome(dogma)
    dogma.finish()
    eventually(lambda: not dogma.names(JOBS))
    shown = [body.get("status") or body.get("message") for body in dogma.cluster.get("dogma,events")["items"]]
    assert (reason, "has started" in str(shown)) == ("Crashed", False)
    assert "judge of evolve-1 has started" in dogma.kubectl_dogma(*message.split("`")[1].split()[1:])


PLACING = {
    "annotations": {"a": "1", "b": "1"},
    "allowedAnnotations": ["b"],
    "allowedPriorityClasses": ["low"],
}


@pytest.mark.parametrize("settings", [{"jobs": PLACING}])
def test_a_job_takes_annotations_and_a_priority_class(dogma):
    pod = held_job(dogma, annotations={"b": "2"}, priorityClassName="low")["spec"]["template"]
    assert pod["metadata"]["annotations"].items() >= {"a": "1", "b": "2"}.items()
    assert pod["spec"]["priorityClassName"] == "low"
