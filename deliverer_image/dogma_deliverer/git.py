"""A commit that sets one value in one file. Nothing is checked out, so no link, hook or filter has a say."""

import os
import random
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from dulwich.client import (
    HTTPUnauthorized,
    LocalGitClient,
    SSHGitClient,
    default_urllib3_manager,
    get_transport_and_path,
)
from dulwich.errors import GitProtocolError, NotGitRepository, NotTreeError
from dulwich.object_store import commit_tree_changes, tree_lookup_path
from dulwich.objects import Blob, Commit, ObjectID
from dulwich.refs import Ref
from dulwich.repo import Repo

from dogma_deliverer.causes import root_cause
from dogma_deliverer.editing import with_value
from dogma_deliverer.stamps import Stamp
from dogma_protocol.errors import BadInputError, DogmaError
from dogma_protocol.messages import DeliverRequest
from dogma_protocol.targets import PLACEHOLDER, Git

_DEPTH = 100  # The commits in which a newer delivery is looked for.
_ATTEMPTS, _TIMEOUT_SECONDS = 8, 120
_TRAILER = "Dogma-Revision"


def deliver(request: DeliverRequest, _checkpoint: Path) -> str:
    settings, refusal, refused_at = Git.model_validate(request.settings), "", None
    try:
        for attempt in range(_ATTEMPTS):
            with tempfile.TemporaryDirectory() as folder, Repo.init_bare(folder) as repo:
                branch = _Branch(settings, repo)
                if branch.tip.id == refused_at:
                    raise DogmaError(
                        f"{settings.url} refuses a push to {settings.branch}: {refusal}. Let these credentials "
                        "push to it, or name another `branch`."
                    )
                commit = _commit(branch, settings, request)
                if commit.id in branch.history or not (refusal := branch.push(commit)):
                    return f"{settings.branch}@{commit.id.decode()}"
                refused_at = branch.tip.id
            time.sleep(random.uniform(0, 0.1 * 2**attempt))
    except (HTTPUnauthorized, NotGitRepository, GitProtocolError, OSError) as error:
        cause = "there is no such repository" if isinstance(error, NotGitRepository) else root_cause(error)
        raise DogmaError(
            f"Git failed: {cause}. Check `url`, and GIT_USERNAME and GIT_PASSWORD, or GIT_SSH_KEY."
        ) from error
    raise DogmaError(f"{settings.branch} moved during each of {_ATTEMPTS} attempts. Name a quieter `branch`.")


class _Branch:
    """The remote's, as it was when this fetched its last commits."""

    def __init__(self, settings: Git, repo: Repo) -> None:
        self.objects, self._ref = repo.object_store, Ref(f"refs/heads/{settings.branch}".encode())
        self._pack: Any = repo.generate_pack_data
        self._client, self._path = get_transport_and_path(
            settings.url, quiet=True, **_over_http(settings.url)
        )
        if settings.url.startswith(("file:", "ssh:")):
            self._path = unquote(self._path)  # As Git does.
        if isinstance(self._client, SSHGitClient) and os.environ.get("GIT_SSH_KEY"):
            from dogma_deliverer.ssh import KeyVendor

            self._client.ssh_vendor = KeyVendor()
        elif isinstance(self._client, SSHGitClient) and not shutil.which("ssh"):
            raise BadInputError(f"{settings.url} needs a key. Give GIT_SSH_KEY and GIT_SSH_KNOWN_HOSTS.")
        elif isinstance(self._client, LocalGitClient) and Path(self._path, ".git").exists():
            raise BadInputError(
                f"{settings.url} has a working tree, which a push would leave behind. Name a bare one."
            )

        def wanted(refs: Any, depth: int | None = None) -> list[ObjectID]:
            if self._ref not in refs:
                raise BadInputError(
                    f"{settings.url} has no branch {settings.branch}. Create it, or set `branch`."
                )
            return [refs[self._ref]]

        refs = self._client.fetch(self._path, repo, wanted, depth=_DEPTH, ref_prefix=[self._ref]).refs
        self.history = {each.commit.id: each.commit for each in repo.get_walker(wanted(refs))}
        self.tip = self.history[wanted(refs)[0]]

    def push(self, commit: Commit) -> str:
        """Returns why it was not taken, if it was not. It never replaces another's commit."""

        def updated(refs: dict[Ref, ObjectID]) -> dict[Ref, ObjectID]:
            return {self._ref: commit.id} if refs.get(self._ref) == self.tip.id else {}

        result = self._client.send_pack(self._path.encode(), updated, self._pack)
        refusal = (result.ref_status or {}).get(self._ref)
        return refusal or ("" if result.refs.get(self._ref) == commit.id else "the branch has moved")


def _commit(branch: _Branch, settings: Git, request: DeliverRequest) -> Commit:
    """The one that delivers this revision: a new one, unless an earlier attempt's still holds."""
    stamp, path = Stamp.of(request), str(PurePosixPath(settings.path))
    place = f"{path} {settings.key}"
    stamped = dict(_stamps(branch, place))
    stamp.require_newest(stamped, f"{settings.key} in {path}")
    mode, old = _file(branch, path, settings)
    value = re.sub(PLACEHOLDER, lambda found: str(getattr(request, found[1])), settings.value)
    new = with_value(old, settings.key, value, path)
    if new == old and str(stamp) in stamped:
        return stamped[str(stamp)]
    # Even if the value is right already: without the stamp, a late attempt could not tell that it is late.
    branch.objects.add_object(blob := Blob.from_string(new.encode()))
    verb = "Roll back to" if request.statement["predicate"]["move"]["action"] == "rollback" else "Promote"
    name, address = os.environ.get("GIT_AUTHOR_NAME"), os.environ.get("GIT_AUTHOR_EMAIL")
    commit = Commit()
    commit.tree = commit_tree_changes(branch.objects, branch.tip.tree, [(path.encode(), mode, blob.id)])
    commit.parents = [branch.tip.id]
    commit.author = commit.committer = (
        f"{_word(name) or 'DOGMA'} <{_word(address) or 'dogma@localhost'}>".encode()
    )
    commit.author_time = commit.commit_time = int(time.time())
    commit.author_timezone = commit.commit_timezone = 0
    commit.message = (
        f"{verb} {request.candidate} at {request.namespace}/{request.pointer}\n\n"
        f"Dogma-Checkpoint: {request.checkpoint}\n{_TRAILER}: {stamp} {place}\n"
    ).encode()
    branch.objects.add_object(commit)
    return commit


def _stamps(branch: _Branch, place: str) -> Iterator[tuple[str, Commit]]:
    """Oldest first."""
    trailer = re.compile(rf"^{_TRAILER}: (\S+) {re.escape(place)}$", re.MULTILINE)
    for commit in reversed(branch.history.values()):
        yield from ((stamp, commit) for stamp in trailer.findall(commit.message.decode(errors="replace")))


def _file(branch: _Branch, path: str, settings: Git) -> tuple[int, str]:
    try:
        mode, blob = tree_lookup_path(branch.objects.__getitem__, branch.tip.tree, path.encode())
        if stat.S_ISREG(mode):
            return mode, branch.objects[blob].as_raw_string().decode()
    except UnicodeDecodeError:
        raise BadInputError(f"{path} is not UTF-8. Save it as that.") from None
    except (KeyError, NotTreeError):
        pass
    raise BadInputError(
        f"{settings.branch} has no plain file {path}. Commit one, or correct the target's `path`."
    )


def _over_http(url: str) -> dict[str, Any]:
    if not url.startswith(("http:", "https:")):
        return {}
    pool = default_urllib3_manager(None, base_url=url, timeout=_TIMEOUT_SECONDS)
    # Git sends their bytes, and urllib3 sends text as Latin-1.
    user, password = (
        os.environb.get(name, b"").decode("latin-1") for name in (b"GIT_USERNAME", b"GIT_PASSWORD")
    )
    # With a token, most hosts take any name.
    return {"pool_manager": pool, "username": user or ("git" if password else None), "password": password}


def _word(text: str | None) -> str:
    """Without what would break a commit's header, as Git itself does."""
    return re.sub(r"[<>\r\n]", "", text or "").strip()
