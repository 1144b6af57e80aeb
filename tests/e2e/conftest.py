"""The installed chart on a real cluster. `make e2e` sets that up, and names it in DOGMA_E2E."""

import os
from contextlib import suppress

import pytest

from tests.e2e.harness.release import Release
from tests.e2e.harness.store import LOCATION, reach_store
from tests.infrastructure.kubernetes import CommandError


@pytest.fixture(scope="session")
def release():
    """Has `namespace` (restricted Pod Security is enforced), `images`, `own_node` and `install(...)`."""
    if not (record := os.environ.get("DOGMA_E2E")):
        pytest.exit("These tests need a cluster. Run `make e2e`.", returncode=2)
    return Release.load(record)


@pytest.fixture(scope="session")
def cluster(release):
    """An administrator, by default in the release's namespace."""
    return release.cluster


@pytest.fixture(scope="session")
def kubectl(cluster):
    return cluster.kubectl


@pytest.fixture(scope="session")
def images(release):
    return release.images


@pytest.fixture(scope="session")
def store_server(release):
    with reach_store(release) as server:
        yield server


@pytest.fixture(scope="session")
def store(store_server):
    """The operator's store."""
    return store_server.store(LOCATION)


@pytest.fixture(scope="session")
def dogma_env(cluster, store_server):
    """The whole environment for running `dogma` or `kubectl dogma` against the release."""
    with store_server.activated():
        return cluster.environ() | {"DOGMA_STORE": LOCATION}


@pytest.fixture(scope="session")
def own_node(release):
    if not release.own_node:
        pytest.skip("needs the built-in cluster, with its one node and two fake GPUs")


def pytest_collection_modifyitems(items):
    """The upgrade's tests go last, since they replace the release and the store that the others share."""
    items.sort(key=lambda item: item.path.name == "test_upgrade.py")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """The cluster is gone by the time that a failure is read, so the report carries its state."""
    report = yield
    if report.failed and (record := os.environ.get("DOGMA_E2E")):
        for command in (
            "get pods,jobs",
            "get dogma",
            "get events --field-selector=type=Warning",
            "logs deployment/dogma-operator --tail=40",
        ):
            with suppress(CommandError):
                output = Release.load(record).cluster.kubectl(*command.split())
                report.sections.append((f"kubectl {command}", output[-6000:]))
    return report
