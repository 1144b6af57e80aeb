"""From `dogma run` to all three services, with nothing in between replaced."""

import pytest

from tests.deliverer.test_git import Remote
from tests.deliverer.test_oci import pulled
from tests.laptop.conftest import laptop, template  # noqa: F401
from tests.proof.support import cosign_verifies, key_pair
from tests.support.resources import cycle, pointer


@pytest.mark.slow
def test_a_promotion_and_a_rollback_reach_every_target_signed(laptop, registry, mlflow_url, client):  # noqa: F811
    remote = Remote(laptop.folder)
    laptop.env["DOGMA_SIGNING_KEY"] = str(key_pair(laptop.folder))
    targets = {"mlflow": {"url": mlflow_url, "model": "dna"}, "oci": registry, "git": remote.settings}

    def delivered(rounds):
        laptop.run(
            pointer(deliver=[{"name": kind, kind: each} for kind, each in targets.items()]),
            cycle(rounds=rounds),
        )
        live = laptop.json("pull", "dna", "model", "--trust", "key.pub")["checkpoint"]
        assert client.get_model_version_by_alias("dna", "champion").tags["dogma.checkpoint"] == live
        assert pulled(laptop, registry) == live
        assert remote.holds(live)
        verified = cosign_verifies(laptop.folder, "verify-attestation", f"{registry['repository']}:live")
        assert verified.returncode == 0, verified.stderr
        return live

    first = delivered(1)
    assert delivered(3) != first
    laptop.dogma("rollback", "dna", "--to", "evolve-1")
    assert delivered(3) == first
