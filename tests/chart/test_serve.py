"""The optional `dogma serve` Deployment."""

import pytest

from dogma.cli.commands.serving import serve
from tests.chart.release import BUCKET, BUNDLE
from tests.chart.test_values import ROLE, one
from tests.infrastructure.kubernetes import CommandError

SERVE = {"enabled": True, "pointer": "dna"}


def pod_of(objects):
    return one(objects, "Deployment", "-serve")["spec"]["template"]


def test_it_is_off_by_default(render):
    assert not [each for each in render(BUCKET) if each["metadata"]["name"].endswith("-serve")]


def test_its_command_is_one_that_dogma_takes_and_its_service_reaches_it(render):
    objects = render(BUCKET | {"namespaces": ["123"], "serve": SERVE | {"args": ["--max-rate=3"]}})
    pod, service = pod_of(objects), one(objects, "Service", "-serve")["spec"]
    [container] = pod["spec"]["containers"]
    with serve.make_context("serve", container["command"][2:] + container["args"]) as context:
        assert context.params.items() >= {"pointer": "dna", "wait": True, "max_rate": 3}.items()
        assert context.obj.namespace == "123"
        assert container["ports"] == [{"name": "http", "containerPort": context.params["port"]}]
    assert container["image"].startswith("dogma-evaluator:")
    assert (service["selector"], service["ports"][0]["targetPort"]) == (pod["metadata"]["labels"], "http")


def test_its_own_keys_replace_the_stores_keys_and_role(render):
    for store in (BUCKET, ROLE):
        pod = pod_of(render(store | {"serve": SERVE | {"secret": "reader"}}))["spec"]
        assert pod["containers"][0]["envFrom"] == [{"secretRef": {"name": "reader"}}]
        assert "web-identity" not in str(pod)
    assert "AWS_ROLE_ARN" in str(pod_of(render(ROLE | {"serve": SERVE})))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"serve": {"enabled": True}}, "Set serve.pointer"),
        ({"serve": SERVE | {"secret": "k"}, "jobs": {"allowedSecrets": ["k"]}}, "names serve.secret"),
    ],
)
def test_values_that_cannot_work_or_would_leak_are_refused(render, values, message):
    with pytest.raises(CommandError, match=message):
        render(BUCKET | values)


@pytest.mark.parametrize("store", [BUNDLE, ROLE])
def test_an_api_server_takes_it_under_restricted_pod_security(render, api_server, store):
    cluster = api_server.in_namespace(api_server.namespace())
    objects = [each for each in render(store | {"serve": SERVE}) if each["metadata"]["name"] == "dogma-serve"]
    for each in objects:
        del each["metadata"]["namespace"]
    cluster.apply(*objects)
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "serve"}, "spec": pod_of(objects)["spec"]}
    assert "created" in cluster.kubectl("create", "--dry-run=server", "--filename=-", stdin=pod)
