import base64
import json
import shutil
import subprocess
import tracemalloc
from contextlib import ExitStack, contextmanager

import bcrypt
import pytest
import requests
import yaml

from dogma.tools.proof import bundles
from dogma_deliverer.registry import Repository
from dogma_protocol import trees
from dogma_protocol.errors import DogmaError
from tests.deliverer.servers import PASSWORD, USER, registry_tokens
from tests.infrastructure.plugin import skipping_if_unavailable
from tests.infrastructure.processes import free_ports, serving
from tests.infrastructure.tools import UnavailableError, tool
from tests.proof.support import cosign_verifies, new_key


@contextmanager
def distribution(folder, auth):
    """The registry that most others are built on, with TLS and a login."""
    with skipping_if_unavailable():
        if not shutil.which("docker-registry"):
            raise UnavailableError("Install Debian's docker-registry.")
    host = f"127.0.0.1:{free_ports(1)[0]}"
    http = {"addr": host, "tls": {"certificate": "tls.crt", "key": "tls.key"}}
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": "blobs"}},
        "http": http,
        "auth": auth,
    }
    (folder / "registry.yaml").write_text(yaml.safe_dump(config))
    with serving("docker-registry", "serve", "registry.yaml", folder=folder) as server:
        server.wait_until(
            lambda: requests.get(f"https://{host}/v2/", verify=folder / "tls.crt").status_code == 401
        )
        yield host


def pulled(pointer, registry):
    """The digest of the files that the real oras finds under the tag."""
    shutil.rmtree(folder := pointer.folder / "pulled", ignore_errors=True)
    command = [tool("oras"), "pull", "--plain-http", f"--output={folder}", f"{registry['repository']}:live"]
    subprocess.run(command, check=True, capture_output=True)
    return trees.digest_of_folder(folder)


def test_the_tag_follows_each_move_and_a_model_keeps_its_digest(pointer, registry):
    references = []
    for request in (pointer.promote(), pointer.promote(), pointer.roll_back()):
        references += {pointer.deliver(request, "oci", registry) for _ in range(2)}
        assert pulled(pointer, registry) == request.checkpoint
    assert len(references) == 3
    assert references[0] == references[2] != references[1]


def test_cosign_verifies_the_statements_in_the_registry(pointer, registry):
    def verified(key="key.pub"):
        result = cosign_verifies(
            pointer.folder, "verify-attestation", f"{registry['repository']}:live", key=key
        )
        return [bundles.parse(line.encode()).claim for line in result.stdout.splitlines()]

    first, unsigned, rollback = (
        pointer.promote(),
        pointer.promote().replace(attestation=None),
        pointer.roll_back(),
    )
    pointer.deliver(first, "oci", registry)
    pointer.deliver(unsigned, "oci", registry)
    assert verified() == []
    for _ in range(2):
        pointer.deliver(rollback, "oci", registry)
    assert [claim.checkpoint for claim in verified()] == [first.checkpoint] * 2
    new_key(pointer.folder, "other")
    assert verified("other.pub") == []


def test_a_late_attempt_leaves_the_tag_on_the_newest_revision_even_in_a_race(pointer, registry, monkeypatch):
    late, newer, put = pointer.promote(), pointer.promote(), Repository.put_manifest

    def overtaken(repository, reference, manifest):
        if reference == "live":
            monkeypatch.setattr(Repository, "put_manifest", put)
            pointer.deliver(newer, "oci", registry)
        return put(repository, reference, manifest)

    monkeypatch.setattr(Repository, "put_manifest", overtaken)
    for _ in range(2):
        with pytest.raises(DogmaError, match="has revision 2 already"):
            pointer.deliver(late, "oci", registry)
        assert pulled(pointer, registry) == newer.checkpoint


def test_a_registry_without_tls_or_that_is_down_names_the_remedy(pointer, registry):
    request = pointer.promote()
    with pytest.raises(DogmaError, match="set `plainHttp`"):
        pointer.deliver(request, "oci", registry | {"plainHttp": False})
    with pytest.raises(DogmaError, match="Connection refused"):
        pointer.deliver(request, "oci", {"repository": f"127.0.0.1:{free_ports(1)[0]}/dna"})


def test_a_large_file_is_never_in_memory(pointer, registry):
    pointer.large_file = 32 << 20
    request = pointer.promote()
    tracemalloc.start()
    try:
        pointer.deliver(request, "oci", registry)
        assert tracemalloc.get_traced_memory()[1] < pointer.large_file / 4
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["htpasswd", "token"])
def test_a_registry_is_given_the_login_in_the_way_that_it_asks_for(pointer, scheme):
    folder = pointer.folder
    request, trusting = pointer.promote(), {"REQUESTS_CA_BUNDLE": str(folder / "tls.crt")}
    (folder / "htpasswd").write_bytes(
        f"{USER}:".encode() + bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4))
    )
    with ExitStack() as servers:
        realm = servers.enter_context(registry_tokens(folder))
        auth = {
            "htpasswd": {"realm": "test", "path": "htpasswd"},
            "token": {"realm": realm, "service": "test", "issuer": "test", "rootcertbundle": "tls.crt"},
        }
        host = servers.enter_context(distribution(folder, {scheme: auth[scheme]}))
        settings = {"repository": f"{host}/dna"}
        assert "ORAS_USER" in pointer.run(
            request, "oci", settings, ORAS_USER=USER, ORAS_PASS="hunter2", **trusting
        )
        assert "hunter2" not in pointer.log
        reference = pointer.run(request, "oci", settings, ORAS_USER=USER, ORAS_PASS=PASSWORD, **trusting)
        assert reference == f"{host}/dna@sha256:{request.statement['subject'][1]['digest']['sha256']}"
        config = json.dumps(
            {"auths": {host: {"auth": base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()}}}
        )
        assert pointer.run(request, "oci", settings, DOCKER_AUTH_CONFIG=config, **trusting) == reference
        (folder / ".docker").mkdir()
        (folder / ".docker/config.json").write_text(config)
        assert pointer.run(request, "oci", settings, **trusting) == reference
