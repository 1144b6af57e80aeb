"""Drives one pointer on this machine until nothing is left to do."""

import threading
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dogma.api.pointer import PointerSpec
from dogma.followers.delivery import DeliveryFollower
from dogma.followers.retention import RetentionFollower
from dogma.ledger.chain import Ledger
from dogma.ledger.production import Production
from dogma.local.manifests import Loop
from dogma.local.runner import ProcessRunner
from dogma.loop.decide import Decision
from dogma.loop.reconcile import Reconciler
from dogma.loop.runner import Failure, Task
from dogma.status.stalls import StallNote
from dogma.tools.attest import sign
from dogma_protocol import jobs
from dogma_protocol.errors import CorruptError, DogmaError
from dogma_protocol.jobs import Manifest
from dogma_protocol.store import Store

_REFRESH_SECONDS = 0.25


def run(store: Store, loop: Loop, on_wait: Callable[[], None]) -> Generator[Decision, None, None]:
    """Yields every decision, and between them the current one often enough to draw progress from."""
    ledger, changed = Ledger(store, loop.namespace, loop.name), threading.Event()
    pointer = _for_a_laptop(loop.pointer.spec, ledger.head().state.production)
    loop = replace(loop, pointer=replace(loop.pointer, spec=pointer))
    apart = Ledger(store, loop.namespace, f"{loop.name}/deliveries")
    setting = loop.folder_of, loop.secrets
    with (
        ProcessRunner(ledger, *setting, loop.parallelism, changed.set, is_billed=True) as runner,
        ProcessRunner(apart, *setting, 1, changed.set) as deliverers,
    ):
        if not runner.lock(wait=False):
            on_wait()
            runner.lock(wait=True)
        reconciler, retention = Reconciler(ledger, runner), RetentionFollower(ledger)
        deliveries, stalls = DeliveryFollower(ledger, deliverers), StallNote(ledger)
        while True:
            changed.clear()
            before = ledger.last_seen
            for decision in reconciler.reconcile(loop.specs):
                yield decision
            if decision.view.state.last_move > before:
                # It is raised in the end, so that it keeps no rollback from a target.
                with suppress(CorruptError):
                    sign(decision.view)
            if deliveries.deliver(decision.view, pointer.deliver):
                continue
            stalls.keep(decision)
            retention.prune(decision)
            seen = [
                *(decision.situation.seen[job_id] for job_id in decision.wanted),
                *deliveries.seen.values(),
            ]
            if all(isinstance(each, Failure) for each in seen):
                break
            changed.wait(_REFRESH_SECONDS)
        if not decision.view.state.in_flight:
            runner.sweep()
        sign(decision.view)


def notices(loop: Loop) -> Iterator[str]:
    """Says what a pointer asks for that only a cluster can do."""
    spec = loop.pointer.spec
    ignored = [name for name in ("watch", "notify") if getattr(spec, name)]
    ignored += [f"the rollout {target.name}" for target in spec.deliver if target.rollout]
    if ignored:
        yield loop.pointer.document.blame(("spec",), f"ignored on a laptop: {', '.join(ignored)}.")


def _for_a_laptop(spec: PointerSpec, known: Production | None) -> PointerSpec:
    """Nothing here could end a watch, which would hold every promotion. But what an operator has declared stays."""
    if known and (
        known.is_watched or known.receivers or any(t.declared.is_rollout for t in known.targets.values())
    ):
        return spec
    return spec.replace(deliver=[each for each in spec.deliver if not each.rollout], watch=None, notify=[])


def run_one(ledger: Ledger, task: Task, folder: Path, secrets: Collection[str] = ()) -> Manifest:
    """Runs a Job that no decision asked for, unless it has run before."""
    store, changed = ledger.store, threading.Event()
    # Under a name of its own, it has its own scratch folder and lock: a `dogma run` sweeps the pointer's.
    apart = Ledger(store, ledger.namespace, f"{ledger.name}/one")
    with ProcessRunner(apart, lambda _: folder, secrets, 1, changed.set) as runner:
        runner.lock(wait=True)
        if jobs.find_manifest(store, task.id) is None:
            runner.ensure(task)
            changed.wait()
        seen = runner.observe(task)
    if manifest := jobs.find_manifest(store, task.id):
        return manifest
    raise DogmaError(
        seen.private or seen.message if isinstance(seen, Failure) else f"The {task.role} left no result."
    )
