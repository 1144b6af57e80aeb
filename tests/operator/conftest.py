import pytest

from dogma.ledger.chain import Ledger
from dogma.ledger.entries import pointers
from dogma.tools.verify import verify
from tests.support.corpus import build_corpus
from tests.support.installed import Installed, install_crds


@pytest.fixture(scope="session")
def cluster(api_server):
    install_crds(api_server)
    return api_server


@pytest.fixture
def settings():
    return {}


@pytest.fixture
def dogma(cluster, s3_server, tmp_path, settings):
    """Whatever a test does, the operator logs only JSON, no traceback, and leaves ledgers that verify."""
    with Installed(cluster, s3_server, tmp_path, **settings) as installed:
        build_corpus(tmp_path, installed.store)
        installed.start_operator()
        yield installed
    assert [line for line in installed.log_lines() if "exc_info" in line] == []
    for name in pointers(installed.store, installed.namespace):
        assert verify(Ledger(installed.store, installed.namespace, name)).problems == []
