"""`dogma run` delivers, signs and says who asked."""

import getpass
import subprocess

import pytest

from dogma.ledger.chain import Ledger
from dogma.ledger.events import ProductionSet
from dogma.loop.reconcile import utc_now
from dogma_protocol.store.folder import FolderStore
from tests.proof.support import key_pair
from tests.support.resources import cycle, pointer

pytestmark = pytest.mark.slow

WATCH = {"prometheus": "http://prometheus", "queries": [{"name": "up", "query": "up", "atLeast": 1}]}


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.run(
        ["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True
    ).stdout


def test_a_run_on_an_operators_store_leaves_its_watch_open_and_a_bare_release_does_too(laptop):
    laptop.run(pointer(), cycle(rounds=0))
    ledger = Ledger(FolderStore(laptop.folder / ".dogma"), "default", "dna")
    ledger.append(ledger.head(), ProductionSet(is_watched=True), utc_now())
    laptop.run(pointer(watch=WATCH), cycle(rounds=2))
    assert laptop.phases() == ["Promoted", "Held"]
    assert "--revision 1" in laptop.dogma("release", "dna", exits=1).stderr
    assert "evolve-2 is live" in laptop.dogma("release", "dna", "--revision=1").stdout


def test_a_promotion_and_a_rollback_reach_a_git_remote_once_it_is_there(laptop, tmp_path):
    remote, work = tmp_path / "remote.git", tmp_path / "work"
    settings = {"url": remote.as_uri(), "path": "values.yaml", "key": "model", "value": "{candidate}"}
    targets = [{"name": "apps", "git": settings}, {"name": "pods", "rollout": {"name": "server"}}]
    laptop.env["DOGMA_SIGNING_KEY"] = str(key_pair(tmp_path))

    done = laptop.run(pointer(deliver=targets, watch=WATCH), cycle(rounds=2), exits=1)
    assert "apps is not delivered" in done.stderr
    assert "ignored on a laptop: watch, the rollout pods" in " ".join(done.stderr.split())
    assert laptop.live() == "evolve-2"

    git(tmp_path, "init", "--initial-branch=main", work)
    (work / "values.yaml").write_text("model: none  # Set by DOGMA.\n")
    git(work, "add", ".")
    git(work, "commit", "--message=Start")
    git(tmp_path, "clone", "--bare", work, remote)
    assert "apps: evolve-2, revision 2" in laptop.run().stdout
    assert git(remote, "show", "main:values.yaml") == "model: evolve-2  # Set by DOGMA.\n"

    assert "the next `dogma run`" in " ".join(
        laptop.dogma("rollback", "dna", "--reason", "[red]slow").stdout.split()
    )
    laptop.dogma("pull", "dna", "model", "--trust", tmp_path / "key.pub")
    laptop.run()
    assert git(remote, "show", "main:values.yaml") == "model: evolve-1  # Set by DOGMA.\n"
    move = laptop.json("history", "dna")[-1]
    assert (move["by"], move["vouched"]) == (getpass.getuser(), False)
    assert "[red]slow" in laptop.dogma("history", "dna").stdout
    laptop.dogma("verify", "dna")


def test_a_check_delivers_nothing(laptop):
    laptop.write(pointer(deliver=[{"name": "own", "workload": {"command": ["touch", "sent"]}}]), cycle())
    process = laptop.start("check", "loop.yaml")
    assert "trainer, from that checkpoint" in process.communicate()[1]
    assert not (laptop.folder / "sent").exists()
