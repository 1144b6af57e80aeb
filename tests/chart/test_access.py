"""RBAC and the admission policies, as a real API server enforces them."""

import json
import time

import pytest

from tests.infrastructure.kubernetes import CommandError

KINDS = ("livepointers", "cycles", "candidates")
READ, WRITE = {"get", "list", "watch"}, {"create", "update", "patch", "delete"}
READER = dict.fromkeys((*KINDS, "corpora", "events"), READ)
TOKEN = {"projected": {"sources": [{"serviceAccountToken": {"audience": "sts", "path": "token"}}]}}
MOUNT = {"volumeMounts": [{"name": "extra", "mountPath": "/extra"}]}
LEAKS = {
    "token": (TOKEN, MOUNT),
    "secret volume": ({"secret": {"secretName": "dogma-store"}}, MOUNT),
    "projected secret": ({"projected": {"sources": [{"secret": {"name": "dogma-store"}}]}}, MOUNT),
    "envFrom": ({"emptyDir": {}}, {"envFrom": [{"secretRef": {"name": "dogma-store"}}]}),
    "env": (
        {"emptyDir": {}},
        {"env": [{"name": "K", "valueFrom": {"secretKeyRef": {"name": "dogma-store", "key": "k"}}}]},
    ),
}


def rights(user, namespace):
    """Every verb on every resource that RBAC grants, beyond what any user may ask about itself."""
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview"}
    request = ["create", "--raw=/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", "--filename=-"]
    answer = json.loads(user.kubectl(*request, stdin=review | {"spec": {"namespace": namespace}}))
    granted = {}
    for rule in answer["status"]["resourceRules"]:
        for resource in rule["resources"]:
            if not resource.startswith("selfsubject"):
                granted.setdefault(resource, set()).update(rule["verbs"])
    return granted


def admit(user, volume, *, workload=None, publish=None, ours=True, **spec):
    security = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    base = {"image": "any", "securityContext": security}
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "job", "labels": {"app.kubernetes.io/managed-by": "dogma"} if ours else {}},
        "spec": {
            "serviceAccountName": "dogma-job",
            "initContainers": [{"name": "workload", **base, **(workload or {})}],
            "containers": [{"name": "publish", **base, **(publish or {})}],
            "volumes": [{"name": "extra", **volume}],
            **spec,
        },
    }
    return json.loads(user.kubectl("create", "--dry-run=server", "-o=json", "--filename=-", stdin=pod))


@pytest.fixture(scope="module")
def operator(installed):
    return installed.admin.as_service_account(installed.home, "dogma-operator").in_namespace(installed.served)


@pytest.fixture(scope="module")
def admin(installed):
    """Once the policies hold, which is a moment after they are created."""
    for _ in range(100):
        try:
            admit(installed.admin, TOKEN, workload=MOUNT)
        except CommandError:
            break
        time.sleep(0.1)
    return installed.admin


def test_the_operator_has_just_its_rights_and_only_where_it_serves(installed, operator):
    assert rights(operator, installed.served) == {
        "livepointers": READ,
        "cycles": READ,
        "corpora": READ,
        "candidates": READ | {"create", "delete"},
        **{f"{kind}/status": {"get", "update", "patch"} for kind in (*KINDS, "corpora")},
        "jobs": READ | {"create", "delete"},
        "pods": READ,
        "pods/log": {"get"},
        "services": {"get", "create", "delete"},
        "configmaps": {"get", "create", "update"},
        "events": {"create", "list"},
    }
    assert rights(operator, installed.other) == rights(operator, installed.home) == {}


def test_jobs_get_no_token_and_no_rights(installed, admin):
    assert rights(admin.as_service_account(installed.served, "dogma-job"), installed.served) == {}
    assert admit(admin, {"emptyDir": {}})["spec"]["volumes"] == [{"name": "extra", "emptyDir": {}}]


@pytest.mark.parametrize(
    ("role", "writes"),
    [
        ("viewer", []),
        ("cycle-author", ["cycles", "candidates"]),
        ("pointer-owner", ["livepointers", "corpora"]),
    ],
)
def test_a_user_role_reads_every_kind_and_writes_only_its_own(installed, role, writes):
    user = installed.user_with(role)
    assert rights(user, installed.served) == READER | dict.fromkeys(writes, READ | WRITE)
    assert rights(user, installed.other) == {}


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_operator_writes_status_not_even_an_administrator(installed, admin, operator, kind):
    patch = ["patch", kind, "sample", "--subresource=status", "--type=merge"]
    patch.append('--patch={"status": {"observedGeneration": 1}}')
    with pytest.raises(CommandError, match="Only the DOGMA operator writes status"):
        admin.kubectl(*patch)
    operator.kubectl(*patch)
    assert admin.get(kind, "sample")["status"]["observedGeneration"] == 1


@pytest.mark.parametrize("leak", LEAKS)
def test_a_credential_may_go_to_our_containers_but_not_to_the_workload(admin, leak):
    volume, use = LEAKS[leak]
    admit(admin, volume, publish=use)
    admit(admin, volume, workload=use, ours=False)
    with pytest.raises(CommandError, match="A DOGMA workload may not"):
        admit(admin, volume, workload=use)


def test_a_token_that_admission_itself_injects_is_caught(admin):
    with pytest.raises(CommandError, match="may not hold a ServiceAccount token"):
        admit(admin, {"emptyDir": {}}, automountServiceAccountToken=True)


def test_a_workload_may_not_see_the_processes_beside_it(admin):
    with pytest.raises(CommandError, match="may not share processes"):
        admit(admin, {"emptyDir": {}}, shareProcessNamespace=True)


def test_a_workload_may_use_a_secret_of_its_own(admin):
    own = MOUNT | {"envFrom": [{"secretRef": {"name": "tracker"}}], "env": [{"name": "A", "value": "b"}]}
    assert admit(admin, {"secret": {"secretName": "tracker"}}, workload=own)["kind"] == "Pod"
