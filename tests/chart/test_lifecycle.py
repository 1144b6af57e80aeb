"""Install, upgrade and uninstall on a real API server."""

import shutil

import pytest
import yaml

from tests.chart.release import BUNDLE, CHART


@pytest.fixture
def restored(installed):
    yield installed
    installed.upgrade()


@pytest.mark.parametrize("name", ["dogma-operator", "dogma-store"])
def test_its_pods_pass_restricted_pod_security(installed, name):
    home = installed.admin.in_namespace(installed.home)
    spec = home.get(f"deployment/{name}")["spec"]["template"]["spec"] | {
        "serviceAccountName": "dogma-operator"
    }
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
    assert "created" in home.kubectl("create", "--dry-run=server", "--filename=-", stdin=pod)


def test_an_upgrade_changes_the_crds_and_keeps_the_generated_keys(restored, tmp_path):
    def secrets():
        found = restored.admin.get("secrets", "-A", "--selector=app.kubernetes.io/name=dogma")["items"]
        return [secret["data"] for secret in found]

    chart = shutil.copytree(CHART, tmp_path / "chart")
    for path in (chart / "generated-crds").glob("*.yaml"):
        crd = yaml.safe_load(path.read_text())
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "From a later release."
        path.write_text(yaml.safe_dump(crd))
    before = secrets()
    restored.upgrade(chart=chart)
    assert restored.admin.kubectl("get", "crds", "-o=json").count("From a later release.") == 4
    assert len(before) == 3 and secrets() == before


def test_all_namespaces_widens_both_the_rights_and_the_policies(restored):
    restored.upgrade({"allNamespaces": True})
    operator = restored.admin.as_service_account(restored.home, "dogma-operator")
    assert operator.kubectl("auth", "can-i", "watch", "cycles", "--all-namespaces") == "yes\n"
    bindings = restored.admin.get("validatingadmissionpolicybindings")["items"]
    assert [binding["spec"]["matchResources"]["namespaceSelector"] for binding in bindings] == [{}] * 4


def test_a_second_release_fits_beside_the_first(installed):
    where = ["second", f"--namespace={installed.other}"]
    notes = installed.admin.helm(
        "install", *where, CHART, "--values=-", stdin=BUNDLE | {"crds": {"enabled": False}}
    )
    installed.admin.helm("uninstall", *where)
    assert "kubectl -n other port-forward service/second-dogma-store 8333" in notes


def test_uninstalling_keeps_the_resources_and_the_models_volume(restored):
    admin = restored.admin
    admin.helm("uninstall", "dogma", f"--namespace={restored.home}")
    assert not admin.get("deployments,validatingadmissionpolicies", "--all-namespaces")["items"]
    assert len(admin.get("livepointers,cycles,candidates")["items"]) == 3
    assert "deletionTimestamp" not in admin.get("pvc/dogma-store", f"-n={restored.home}")["metadata"]
