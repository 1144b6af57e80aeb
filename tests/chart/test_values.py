"""What the chart renders, and what it refuses, with no cluster."""

import json
import tomllib
from typing import get_args

import pytest
import yaml

from dogma.api.workload import Workload
from dogma.kube.jobs import manifests
from dogma.kube.runtime.installation import Installation
from dogma.loop.runner import Task
from dogma_protocol import documents
from dogma_protocol.jobs import Job, Stage
from tests.chart.release import BUCKET, BUNDLE, CHART
from tests.infrastructure.kubernetes import CommandError
from tests.infrastructure.tools import ROOT

ROLE = {"store": {"uri": "s3://models", "roleArn": "arn:aws:iam::1:role/dogma"}}


def one(objects, kind, suffix):
    [found] = [o for o in objects if o["kind"] == kind and o["metadata"]["name"].endswith(suffix)]
    return found


def config_of(objects):
    return json.loads(one(objects, "ConfigMap", "-operator")["data"]["config.json"])


@pytest.mark.parametrize("values", [BUCKET, BUNDLE, ROLE])
def test_it_passes_lint(helm, values):
    assert "0 chart(s) failed" in helm("lint", "--strict", CHART, "--values=-", stdin=values)


def test_its_version_is_the_projects():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "Set store.uri=s3://bucket/prefix, or seaweedfs.enabled=true"),
        (BUCKET | BUNDLE, "brings its own store"),
        ({"store": {"uri": "s3://models"}}, "needs credentials"),
        ({"store": ROLE["store"] | {"secret": "keys"}}, "not both"),
        ({"store": {"uri": "/mnt/models", "secret": "keys"}}, "/store/uri"),
        ({"store": BUCKET["store"] | {"endpoint": "s3.internal"}}, "/store/endpoint"),
        (BUCKET | {"namespace": "typo"}, "'namespace' not allowed"),
        (BUCKET | {"images": {"prefix": "no-slash"}}, "/images/prefix"),
        (BUCKET | {"jobs": {"allowedSecrets": ["keys"]}}, "names the store's Secret"),
        (BUNDLE | {"jobs": {"allowedSecrets": ["dogma-store"]}}, "names the store's Secret"),
        (BUCKET | {"jobs": {"allowedServiceAccounts": ["dogma-operator"]}}, "operator's ServiceAccount"),
    ],
)
def test_values_that_cannot_work_or_would_leak_are_refused(render, values, message):
    with pytest.raises(CommandError, match=message):
        render(values)


def test_the_operator_is_told_its_namespace_images_and_store(render):
    images = {"prefix": "lab/", "tag": 20270101, "evaluator": "judge@sha256:abc"}
    store = BUCKET["store"] | {"endpoint": "https://s3.internal"}
    config = config_of(render({"store": store, "images": images}))
    assert config["namespaces"] == ["system"]
    assert config["images"] == {
        "operator": "lab/dogma-operator:20270101",
        "trainer": "lab/dogma-trainer:20270101",
        "trainerCuda": "lab/dogma-trainer-cuda:20270101",
        "evaluator": "judge@sha256:abc",
        "evaluatorCuda": "lab/dogma-evaluator-cuda:20270101",
        "deliverer": "lab/dogma-deliverer:20270101",
    }
    env = {"AWS_ENDPOINT_URL_S3": "https://s3.internal", "AWS_REGION": "us-east-1"}
    assert config["store"] == {"secret": "keys", "roleArn": None, "caConfigMap": None, "env": env}


def test_a_role_reaches_the_operator_as_a_token_and_no_service_account_carries_it(render):
    objects = render(ROLE)
    pod = one(objects, "Deployment", "-operator")["spec"]["template"]["spec"]
    [container] = pod["containers"]
    env = {entry["name"]: entry["value"] for entry in container["env"]}
    [volume] = [volume for volume in pod["volumes"] if "projected" in volume]
    [mount] = [mount for mount in container["volumeMounts"] if mount["name"] == volume["name"]]
    token = volume["projected"]["sources"][0]["serviceAccountToken"]
    assert env["AWS_WEB_IDENTITY_TOKEN_FILE"] == f"{mount['mountPath']}/{token['path']}"
    assert env["AWS_ROLE_ARN"] == config_of(objects)["store"]["roleArn"] == ROLE["store"]["roleArn"]
    assert not any("annotations" in o["metadata"] for o in objects if o["kind"] == "ServiceAccount")


def test_a_change_of_settings_restarts_the_operator(render):
    def pod(values):
        return one(render(BUCKET | values), "Deployment", "-operator")["spec"]["template"]

    assert pod({}) == pod({}) != pod({"jobs": {"gpuResource": "amd.com/gpu"}})


def test_every_served_namespace_gets_the_same_keys_and_its_own_guards(render):
    objects = render(BUNDLE | {"namespaces": ["a", "123"]})

    def where(kind, suffix):
        found = [o for o in objects if o["kind"] == kind and o["metadata"]["name"].endswith(suffix)]
        return {o["metadata"]["namespace"]: o for o in found}

    keys = where("Secret", "-store")
    assert keys["a"]["data"] == keys["123"]["data"] == keys["system"]["data"]
    for kind, suffix in [("ServiceAccount", "-job"), ("NetworkPolicy", "-jobs"), ("Role", "-operator")]:
        assert set(where(kind, suffix)) == {"a", "123"}


def test_job_pods_accept_only_other_trainers_and_are_kept_from_cloud_credentials(render):
    objects = render(BUCKET)
    jobs, ranks = (one(objects, "NetworkPolicy", suffix)["spec"] for suffix in ("-jobs", "-ranks"))
    assert jobs["policyTypes"] == ["Ingress", "Egress"] and "ingress" not in jobs
    assert "169.254.169.254/32" in jobs["egress"][0]["to"][1]["ipBlock"]["except"]
    assert ranks["ingress"] == [{"from": [{"podSelector": ranks["podSelector"]}]}]
    unblocked = render(BUCKET | {"networkPolicy": {"blockedEgress": []}})
    assert one(unblocked, "NetworkPolicy", "-jobs")["spec"]["policyTypes"] == ["Ingress"]


def test_the_longest_release_name_gives_valid_service_names(render):
    services = [o["metadata"]["name"] for o in render(BUNDLE, name="x" * 53) if o["kind"] == "Service"]
    assert len(set(services)) == 2 and max(map(len, services)) <= 63


def pods_of(objects):
    """The chart's own, and one of each stage's Job as the operator would make it under this configuration."""
    installation = documents.validate(Installation, config_of(objects))
    pointer = {"metadata": {"name": "dna", "namespace": "system", "uid": "1"}}
    tasks = (
        Task(Job(stage=stage, scope="", request={}, inputs={}), Workload(), "c") for stage in get_args(Stage)
    )
    jobs = [manifests.job(pointer, task, installation, "s3://models", 1) for task in tasks]
    return [
        o["spec"]["template"]["spec"]
        for o in (*objects, *jobs)
        if o["kind"] in ("Deployment", "StatefulSet", "Job")
    ]


SERVING = {"serve": {"enabled": True, "pointer": "dna"}}


def test_every_container_has_the_requests_and_limits_that_a_quota_demands(render):
    amounts = {"cpu": 1, "memory": "1Gi"}
    values = (
        BUNDLE | SERVING | {"jobs": {"resources": {"workload": {"requests": amounts, "limits": amounts}}}}
    )
    containers = [
        c for pod in pods_of(render(values)) for c in (*pod.get("initContainers", []), *pod["containers"])
    ]
    assert len(containers) > 12
    assert all(
        c["resources"][kind].keys() == amounts.keys() for c in containers for kind in ("requests", "limits")
    )


def test_on_openshift_no_pod_names_its_user(render, helm):
    options = ["--namespace=system", "--api-versions=security.openshift.io/v1", "--values=-"]
    found = list(
        filter(None, yaml.safe_load_all(helm("template", "dogma", CHART, *options, stdin=BUNDLE | SERVING)))
    )
    for objects, user in ((found, None), (render(BUNDLE | {"user": 0}), None), (render(BUNDLE), 65532)):
        contexts = [pod["securityContext"] for pod in pods_of(objects)]
        assert {(each.get("runAsUser"), each.get("fsGroup"), each["runAsNonRoot"]) for each in contexts} == {
            (user, user, True)
        }


def test_a_private_ca_and_a_proxy_reach_whatever_talks_to_the_store_and_no_workload(render):
    store = BUCKET["store"] | {"caConfigMap": "ca", "proxy": "http://proxy.internal:3128"}
    for pod in pods_of(render(SERVING | {"store": store})):
        [volume] = [each["name"] for each in pod["volumes"] if each.get("configMap", {}).get("name") == "ca"]
        for container in (*pod.get("initContainers", []), *pod["containers"]):
            env = {each["name"]: each.get("value") for each in container["env"]}
            bundles = [f"{m['mountPath']}/ca.crt" for m in container["volumeMounts"] if m["name"] == volume]
            expected = (None, None) if container["name"] == "workload" else (bundles[0], store["proxy"])
            assert (env.get("AWS_CA_BUNDLE"), env.get("DOGMA_STORE_PROXY")) == expected
