"""`dogma attest`, `verify --against` and `pull`, as an auditor and a pod type them."""

import json
import re
import subprocess
import sys
from datetime import timedelta

import pytest

from dogma.api.pointer import Retention
from dogma.client import Pointer
from dogma.ledger import live
from dogma.tools.attest import attest, sign_moves
from dogma.tools.prune import Pruner
from dogma_protocol.errors import BadInputError, CorruptError, DogmaError
from dogma_protocol.records import canonical, digest_of
from tests.infrastructure.tools import ROOT
from tests.laptop.conftest import Laptop
from tests.proof.support import cosign_verifies, cut, new_key, rewrite
from tests.support.world import scores


def test_cosign_verifies_a_statement_about_the_digest_that_the_manual_computes(on_disk, user, key):
    printed = Laptop(user.folder).dogma("attest", "dna", "--key", "key.pem").stdout
    (user.folder / "statement.json").write_text(printed)
    Pointer("dna", on_disk.store).pull(user.folder / "model")
    script = re.search(r"```python\n(.*?)```", (ROOT / "docs/tasks/attestation.md").read_text(), re.S)[1]

    def is_verified(public="key.pub"):
        subprocess.run([sys.executable, "-c", script], cwd=user.folder, check=True)
        arguments = ("verify-blob-attestation", "--bundle", "statement.json", "tree.json")
        return cosign_verifies(user.folder, *arguments, key=public).returncode == 0

    assert is_verified()
    new_key(user.folder, "other")
    assert not is_verified("other.pub")
    (user.folder / "model/file").write_text("other weights")
    assert not is_verified()


def test_a_kept_statement_shows_a_history_that_was_rewritten_or_cut(on_disk, user, key):
    first, kept = on_disk.state.previous.since, user.folder / "kept.json"
    kept.write_text(
        json.dumps(attest(on_disk.ledger(), key), indent=2), encoding="utf-16"
    )  # As PowerShell does.
    on_disk.play(scores(7))
    against = ("verify", "dna", "--against", "kept.json", "--trust", "key.pub")
    assert "are those that were attested" in " ".join(user.dogma(*against).stdout.split())
    rewrite(on_disk, 2, lambda entry: entry.replace(time=entry.time - timedelta(days=1)))
    assert on_disk.problems() == []
    assert "rewritten" in user.dogma(*against, exits=1).stdout
    cut(on_disk, first)
    assert on_disk.problems() == []
    assert "so it was cut" in user.dogma(*against, "-o", "json", exits=1).stdout
    kept.write_bytes(canonical(attest(on_disk.ledger(), new_key(user.folder, "other"))))
    assert "another key signed it" in user.dogma(*against, exits=2).stderr


def test_a_pod_gets_exactly_its_checkpoint_after_a_rollback_and_writes_nothing(on_disk, user, key):
    bad = on_disk.state.live_model.checkpoint
    on_disk.request("rollback")
    sign_moves(on_disk.ledger(), on_disk.view.head, key)
    stored = user.stored()
    pulled = user.json("pull", "dna", "model", "--checkpoint", bad, "--trust", "key.pub")
    assert pulled["candidate"] == (user.folder / "model/file").read_text() == "evolve-3"
    assert user.stored() == stored
    assert "is not a checkpoint" in user.dogma("pull", "dna", "empty", "--checkpoint", "", exits=2).stderr


def test_a_held_model_is_pulled_by_name_for_a_review_but_never_by_digest(on_disk, user):
    on_disk.pointer["approval"] = "Manual"
    on_disk.play(scores(7))
    for _ in range(2):
        pulled = user.json("pull", "dna", "review", "--candidate", "evolve-4")
    assert (user.folder / "review/file").read_text() == "evolve-4"
    with pytest.raises(BadInputError, match="has never been live"):
        Pointer("dna", on_disk.store).find(pulled["checkpoint"])


def test_a_pruned_model_says_so(world, tmp_path):
    client = Pointer("dna", world.store)
    first = client.find(world.state.previous.model.checkpoint)
    world.play(scores(7), scores(6))
    Pruner(world.ledger()).prune(Retention(keep=0, keep_ever_live=False))
    with pytest.raises(CorruptError, match="may have been pruned"):
        client.pull(tmp_path, first)


def test_trust_refuses_a_model_that_the_key_has_not_signed_for(world, key, tmp_path):
    client, trust, folder = Pointer("dna", world.store), tmp_path / "key.pub", tmp_path / "model"
    sign_moves(world.ledger(), world.view.head, new_key(tmp_path, "other"))
    with pytest.raises(DogmaError, match="has signed no statement"):
        client.pull(folder, trust=trust)
    assert not folder.exists()
    sign_moves(world.ledger(), world.view.head, key)
    assert client.pull(folder, trust=trust).candidate == "evolve-3"
    world.request("rollback")  # Its model was signed for before, so nobody waits for the new statement.
    assert client.pull(folder, trust=trust).candidate == "evolve-1"


def test_trust_refuses_a_forged_live_record(world, key, tmp_path):
    client, entries = Pointer("dna", world.store), world.ledger().entries
    withdrawn = client.live().record
    world.request("rollback")
    sign_moves(world.ledger(), world.view.head, key)
    for revision, checkpoint, refusal in (
        (8, withdrawn.checkpoint, "says that it was withdrawn"),
        (9, digest_of(b"planted"), "has signed no statement"),
    ):
        forged = withdrawn.replace(revision=revision, checkpoint=checkpoint)
        world.store.create(live.key_of(entries, revision), [forged.to_bytes()])
        for model in (None, client.live()):
            with pytest.raises(DogmaError, match=refusal):
                client.pull(tmp_path / "model", model, trust=tmp_path / "key.pub")
