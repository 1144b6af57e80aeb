import subprocess
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from dogma_deliverer import git as deliverer
from dogma_protocol.errors import DogmaError
from tests.deliverer.conftest import Pointer
from tests.deliverer.servers import PASSWORD, USER, git_over_https, git_over_ssh

VALUES = "# The model.\r\nmodel:\r\n  checkpoint: none  # set by DOGMA\r\nreplicas: 2\r\n"


class Remote:
    """A bare repository, and a colleague's clone of it."""

    def __init__(self, folder):
        self.bare, self.clone = folder / "apps.git", folder / "clone"
        self.settings = {"url": self.bare.as_uri(), "path": "./apps/values.yaml", "key": "model.checkpoint"}
        (self.clone / "apps").mkdir(parents=True)
        self.git("init", "--bare", "--initial-branch=main", self.bare)
        self.git("init", "--initial-branch=main")
        self.commit("apps/values.yaml", VALUES)

    def git(self, *arguments):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.run(
            ["git", *who, *arguments], cwd=self.clone, capture_output=True, check=True
        ).stdout.decode()

    def commit(self, path, text):
        (self.clone / path).write_bytes(text.encode())
        self.git("add", path)
        self.git("commit", "-m", f"Write {path}")
        self.git("push", self.bare, "main")

    def ask(self, *arguments):
        return self.git(f"--git-dir={self.bare}", *arguments)

    def holds(self, value):
        self.ask("fsck", "--strict")
        return self.ask("show", "main:apps/values.yaml") == VALUES.replace("none", value)

    def subjects(self):
        return self.ask("log", "--format=%s").splitlines()


@pytest.fixture
def remote(pointer):
    return Remote(pointer.folder)


def test_each_move_is_one_commit_however_often_it_is_delivered(pointer, remote):
    settings = remote.settings | {"value": "{candidate}@{revision}/{checkpoint}"}
    for request in (pointer.promote(), pointer.promote(), pointer.roll_back()):
        references = {pointer.deliver(request, "git", settings) for _ in range(2)}
        assert references == {"main@" + remote.ask("rev-parse", "main").strip()}
        assert remote.holds(f"{request.candidate}@{request.revision}/{request.checkpoint}")
    assert remote.subjects()[:2] == [
        "Roll back to evolve-1 at default/dna",
        "Promote evolve-2 at default/dna",
    ]
    assert len(remote.subjects()) == 4


def test_a_late_attempt_does_not_undo_a_rollback_that_had_nothing_to_change(pointer, remote):
    first, late, rollback = pointer.promote(), pointer.promote(), pointer.roll_back()
    for request in (first, rollback):
        pointer.deliver(request, "git", remote.settings)
    with pytest.raises(DogmaError, match="has revision 3 already"):
        pointer.deliver(late, "git", remote.settings)
    assert remote.holds(first.checkpoint)


def test_a_store_that_was_begun_afresh_is_not_taken_for_a_late_attempt(pointer, remote):
    pointer.promote()
    pointer.deliver(pointer.promote(), "git", remote.settings)
    (pointer.folder / "again").mkdir()
    again = Pointer(pointer.folder / "again")
    again.now += timedelta(days=1)
    again.deliver(first := again.promote(), "git", remote.settings)
    assert remote.holds(first.checkpoint)


def test_a_commit_that_came_between_is_kept(pointer, remote, monkeypatch):
    colleagues, edit = ["one", "two"], deliverer.with_value

    def overtaken(*arguments):
        if colleagues:
            remote.commit(colleagues.pop(), "")
        return edit(*arguments)

    monkeypatch.setattr(deliverer, "with_value", overtaken)
    monkeypatch.setattr(deliverer, "_DEPTH", 2)
    pointer.deliver(request := pointer.promote(), "git", remote.settings)
    assert remote.holds(request.checkpoint)
    assert remote.subjects()[1:3] == ["Write one", "Write two"]


def test_what_is_missing_is_named(pointer, remote):
    request = pointer.promote()
    for change, refusal in (
        ({"branch": "master"}, "has no branch master"),
        ({"path": "apps"}, "has no plain file apps"),
        ({"path": "../apps/values.yaml"}, "has no plain file"),
        ({"path": "apps/values.yaml/a"}, "has no plain file"),
        ({"url": (pointer.folder / "none.git").as_uri()}, "no such repository"),
        ({"url": remote.clone.as_uri()}, "Name a bare one"),
    ):
        with pytest.raises(DogmaError, match=refusal):
            pointer.deliver(request, "git", remote.settings | change)
    assert len(remote.subjects()) == 1


@pytest.mark.slow
def test_https_needs_a_trusted_server_the_password_and_the_right_to_push(pointer, remote):
    for _ in range(deliverer._DEPTH + 5):
        remote.git("commit", "--allow-empty", "-m", "Older work")
    remote.commit("other", "")
    request, trusting = pointer.promote(), {"SSL_CERT_FILE": str(pointer.folder / "tls.crt")}
    with git_over_https(pointer.folder) as url:
        settings, login = (
            remote.settings | {"url": f"{url}/apps.git"},
            {"GIT_USERNAME": USER, "GIT_PASSWORD": PASSWORD + "\n"},
        )
        assert "certificate verify failed" in pointer.run(request, "git", settings, **login)
        assert "GIT_PASSWORD" in pointer.run(request, "git", settings, GIT_PASSWORD="hunter2", **trusting)
        assert "hunter2" not in pointer.log
        assert pointer.run(request, "git", settings, **login, **trusting).startswith("main@")
        assert remote.holds(request.checkpoint)
        (remote.bare / "hooks/pre-receive").write_text("#!/bin/sh\nexit 1\n")
        (remote.bare / "hooks/pre-receive").chmod(0o755)
        assert "hook declined" in pointer.run(pointer.promote(), "git", settings, **login, **trusting)


@pytest.mark.slow
def test_ssh_needs_a_known_host_and_an_authorized_key(pointer, remote):
    request, (ours, other) = pointer.promote(), (ed25519.Ed25519PrivateKey.generate() for _ in range(2))
    public = ours.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
    with git_over_ssh(pointer.folder, public) as (port, known):
        settings = remote.settings | {"url": f"ssh://git@127.0.0.1:{port}/apps.git"}

        def run(key, hosts):
            text = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode().strip()
            return pointer.run(request, "git", settings, GIT_SSH_KEY=text, GIT_SSH_KNOWN_HOSTS=hosts)

        assert "Give GIT_SSH_KEY" in pointer.run(request, "git", settings)
        assert "is not known" in run(ours, "")
        assert "shows another key" in run(ours, f"[127.0.0.1]:{port} {public}")
        assert "refuses GIT_SSH_KEY" in run(other, known)
        assert run(ours, known).startswith("main@")
    assert remote.holds(request.checkpoint)
