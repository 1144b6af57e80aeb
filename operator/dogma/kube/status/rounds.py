"""Follows the ledger with the status of Cycles, and with a Candidate object for each round."""

from collections import defaultdict
from functools import partial

from dogma.api.candidate import CandidateStatus
from dogma.api.common import API_VERSION
from dogma.api.cycle import CycleStatus
from dogma.api.resources import CANDIDATE, CYCLE
from dogma.followers.queue import Key
from dogma.kube.runtime import objects
from dogma.kube.runtime.client import CANDIDATES, CYCLES
from dogma.kube.runtime.cluster import Cluster
from dogma.kube.status.writing import CONFLICT_SECONDS, StatusWriter, write_status
from dogma.ledger.events import AboutCandidate
from dogma.loop.decide import Decision
from dogma.loop.runner import tail_of
from dogma.loop.step import stall
from dogma.rules.lineage import Proposal
from dogma.status.candidate import candidate_in_detail, candidate_spec, in_phase
from dogma.status.conditions import condition, flag
from dogma.status.cycle import cycle_status, next_tick
from dogma_protocol import jobs
from dogma_protocol.records import Json

_SHOWN_PROBES = 12


class CycleFollower:
    def __init__(self, cluster: Cluster, key: Key) -> None:
        self._cluster, self._key, self._writer = cluster, key, StatusWriter(cluster, CYCLE)

    def __call__(self, decision: Decision) -> float | None:
        return self._writer.each(decision.situation.specs.cycles, partial(self._show, decision))

    def _show(self, decision: Decision, name: str) -> bool:
        now, body = decision.situation, self._cluster.cache.get(CYCLES, self._key, name)
        if body is None or objects.version_of(body) != now.specs.cycles[name].version:
            return True
        rounds = [_doing(decision, claimed.candidate) for claimed in now.view.in_flight(name)]
        basis = (
            decision.cycles.get(name),
            now.state.counts(name),
            now.state.epoch,
            next_tick(now, name),
            rounds,
        )
        return self._writer.is_right(body, basis) or self._writer.write(
            body, basis, cycle_status(decision, name)
        )


class CandidateFollower:
    def __init__(self, cluster: Cluster, key: Key) -> None:
        self._cluster, self._key, self._writer = cluster, key, StatusWriter(cluster, CANDIDATE)
        self._read = 0
        self._concerned: set[str] = set()  # By entries since their status was last written.

    def __call__(self, decision: Decision) -> float | None:
        view = decision.view
        for number in range(max(self._read, view.ledger.first_seen or 0) + 1, view.head.number + 1):
            if isinstance(event := view.ledger.event(number).event, AboutCandidate):
                # A control's verdict completes its sibling's status.
                self._concerned |= {event.candidate, event.candidate.removesuffix("-control")}
        self._read = view.head.number
        if decision.event:
            return None
        bodies = self._cluster.cache.of(CANDIDATES, self._key)
        unfinished = [
            *(each.candidate for each in view.state.in_flight),
            *(h.round.candidate for h in view.state.held),
        ]
        required = self._concerned.union(unfinished)
        again = self._writer.each(
            dict.fromkeys([*sorted(required), *bodies]), partial(self._show, decision, bodies)
        )
        self._delete_old(decision, bodies)
        return again

    def _show(self, decision: Decision, bodies: dict[str, Json], name: str) -> bool:
        view, body, wait = decision.view, bodies.get(name), decision.candidates.get(name)
        shown = body.get("status", {}) if body else {}
        basis = _doing(decision, name), shown.get("checkpoint") in view.state.withdrawn
        if body and name not in self._concerned and self._writer.is_right(body, basis):
            return True
        past = view.candidate(name)
        body = body or (self._create(past.proposal) if past else None)
        is_unknown = past is None or shown.get("ledgerEntry", 0) > view.head.number
        if body is None or (is_unknown and not wait and view.ledger.entries.newest() > view.head.number):
            self._concerned.discard(name)
            return True
        if wait and (past is None or wait.reason == "NameTaken"):
            status = in_phase(CandidateStatus(), "Pending", wait)
        elif past:
            status = candidate_in_detail(decision, past, _SHOWN_PROBES)
            if status.phase == "Failed" and status.job == view.training_job(past.proposal).id:
                # Its author, who may read neither pods nor the store, needs it. A trainer sees nothing held out.
                tails = [tail_of(log) for _, log in jobs.logs(view.store, status.job)]
                status = status.replace(message="\n...\n".join([status.message, *tails[-2:]]))
        else:
            if objects.is_proposed(
                body
            ):  # From another store. It would stand in the way of this ledger's round.
                self._delete(body)
            return True
        if is_written := self._writer.write(body, basis, status):
            self._concerned.discard(name)
        return is_written

    def _create(self, proposal: Proposal) -> Json | None:
        namespace, pointer = self._key
        if not (cycle := self._cluster.cache.get(CYCLES, self._key, proposal.cycle or "")):
            return None
        labels = {objects.POINTER_KEY: pointer, objects.CYCLE_KEY: objects.name_of(cycle)}
        metadata = {
            "name": proposal.candidate,
            "namespace": namespace,
            "labels": objects.MANAGED | {key: objects.bounded(value) for key, value in labels.items()},
            "ownerReferences": objects.owned_by(CYCLE.name, cycle),
        }
        spec = candidate_spec(pointer, proposal).to_json()
        body = {"apiVersion": API_VERSION, "kind": CANDIDATE.name, "metadata": metadata, "spec": spec}
        if created := self._cluster.client.create(CANDIDATES, body):
            self._cluster.cache.put(CANDIDATES, created, notify=False)
        return created

    def _delete_old(self, decision: Decision, bodies: dict[str, Json]) -> None:
        in_use = {model.candidate for model in decision.view.state.models}
        finished = defaultdict(list)
        for name, body in bodies.items():
            if objects.is_proposed(body) and name not in in_use and objects.condition_of(body, "Complete"):
                finished[body["spec"].get("cycle")].append(body)
        for group in finished.values():
            group.sort(key=lambda body: -body["spec"].get("round", 0))
            for body in group[self._cluster.installation.kept_candidates :]:
                self._delete(body)

    def _delete(self, candidate: Json) -> None:
        self._cluster.client.delete(
            CANDIDATES, self._key[0], objects.name_of(candidate), objects.uid_of(candidate)
        )


def show_orphans(cluster: Cluster, key: Key) -> float | None:
    why = stall("PointerMissing", f"There is no LivePointer {key[1]} in this namespace. Apply one.")
    conditions = [condition("Complete", False, why.reason, why.message), flag("Stalled", why)]
    stalled = CycleStatus(phase="Stalled", reason=why.reason, message=why.message, conditions=conditions)
    written = [write_status(cluster, CYCLE, body, stalled) for body in cluster.cache.of(CYCLES, key).values()]
    written += [
        write_status(cluster, CANDIDATE, body, in_phase(CandidateStatus(), "Pending", why))
        for body in cluster.cache.of(CANDIDATES, key).values()
        if body.get("status", {}).get("phase") == "Held" or not objects.condition_of(body, "Complete")
    ]
    return None if all(written) else CONFLICT_SECONDS


def _doing(decision: Decision, candidate: str) -> object:
    """All that status shows of a candidate that waits."""
    wait = decision.candidates.get(candidate)
    return wait and (wait, [decision.situation.seen[task.id] for task in wait.jobs[:1]])
