"""What every part of the operator shares."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from dogma.api.workload import Workload
from dogma.followers.queue import Key
from dogma.kube.runtime.cache import Cache
from dogma.kube.runtime.client import JOBS, POINTERS, Client
from dogma.kube.runtime.installation import Installation
from dogma_protocol import documents
from dogma_protocol.store import Store

# For news that no decision waits for. A starting pod's steps then make one write of status between them, and
# two operators that disagree for a moment on a status do not overwrite it in a tight loop.
UNHURRIED_SECONDS = 1
_POLL_SECONDS = 5
_POLLS_A_SECOND = 4  # Over all Jobs. More would keep those with news waiting.

log = logging.getLogger(__name__)


@dataclass
class Cluster:
    client: Client
    cache: Cache
    store: Store
    installation: Installation
    wake: Callable[[Key, float], None]  # Has a pointer reconciled after so many seconds.
    _chores: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(4))

    def later(self, chore: Callable[[], object]) -> None:
        """For what no decision waits for, such as Events and cleaning up."""

        def attempt() -> None:
            try:
                chore()
            except Exception as error:
                log.warning("A background step failed: %s", error)

        self._chores.submit(attempt)

    def poll_seconds(self) -> float:
        """For deadlines, progress and newly built corpora, which announce themselves through no watch."""
        return max(_POLL_SECONDS, self.cache.count(JOBS) / _POLLS_A_SECOND)

    def evaluators(self, namespace: str) -> Iterator[Workload]:
        """Lazily, since most trainers need not be compared with them."""
        for pointer in self.cache.everywhere(POINTERS, namespace):
            with suppress(ValueError):
                yield documents.validate(Workload, pointer["spec"].get("evaluator", {}))
