"""What a pointer's ledger says, as samples for Prometheus."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

from dogma.ledger import usage
from dogma.ledger.ancestry import inherited_from
from dogma.ledger.events import Usage
from dogma.ledger.totals import FAILURE_REASONS
from dogma.ledger.view import LedgerView
from dogma.loop.decide import Decision
from dogma.rules.gates import GATES
from dogma.status.candidate import activity
from dogma_protocol.errors import CorruptError

_ATTEMPT = ("stage", "outcome")
# By name: the help text, and the labels beside namespace and pointer.
FAMILIES: dict[str, tuple[str, tuple[str, ...]]] = {
    "dogma_verdicts_total": ("Candidates that reached each phase.", ("phase",)),
    "dogma_gate_failures_total": ("Rejected candidates that failed each gate.", ("gate",)),
    "dogma_round_failures_total": ("Rounds that reached no verdict, by cause.", ("reason",)),
    "dogma_rollbacks_total": ("Rollbacks.", ()),
    "dogma_attempts_total": ("Jobs that ended.", _ATTEMPT),
    "dogma_queue_seconds_total": ("Their time before a node took a pod.", _ATTEMPT),
    "dogma_stage_seconds_total": ("Their time on a node.", _ATTEMPT),
    "dogma_gpu_seconds_total": ("Each of their pods' time on a node, times its GPUs.", _ATTEMPT),
    "dogma_cpu_seconds_total": ("Each of their pods' time on a node, times its workload's cores.", _ATTEMPT),
    "dogma_live_metric": (
        "Each metric of the contract, for the live model under today's policy.",
        ("metric",),
    ),
    "dogma_live_objective": ("The live model's J under today's policy.", ()),
    "dogma_live_real_share_ratio": ("The lowest real share drawn in the live model's lineage.", ()),
    "dogma_live_promoted_timestamp_seconds": ("When the live model was promoted.", ()),
    "dogma_last_promotion_timestamp_seconds": ("When any model was last promoted.", ()),
    "dogma_archive_elites": ("Cells of the archive that are filled under today's policy.", ()),
    "dogma_archive_coverage_ratio": ("Their share of the cells of the architectures among them.", ()),
    "dogma_pointer_revision": ("The pointer's revision.", ()),
    "dogma_pointer_pinned": ("1 while a rollback pins the live model.", ()),
    "dogma_candidates_held": ("Green candidates that await approval or release.", ()),
    "dogma_candidates_in_flight": ("Rounds that have no verdict yet.", ("phase",)),
    "dogma_pointer_condition": ("1 while a condition of the LivePointer holds.", ("condition",)),
    "dogma_cycles": ("The pointer's Cycles.", ("phase",)),
    "dogma_cycles_stagnant": ("Those of them, running or scheduled, that are Stagnant.", ()),
}


@dataclass(frozen=True)
class Sample:
    family: str
    value: float
    labels: tuple[str, ...] = ()


def samples_of(decision: Decision) -> list[Sample]:
    """What one head says. It reads two entries and one result at most, however long the history."""
    return [*_totals(decision.view), *_present(decision), *_live(decision.view)]


def _totals(view: LedgerView) -> Iterator[Sample]:
    """Zeros too: a series that begins at 1 shows no increase."""
    totals = view.state.totals
    for family, counts, keys in (
        ("dogma_verdicts_total", totals.verdicts, ("Promoted", "Rejected", "Failed", "Held")),
        ("dogma_gate_failures_total", totals.failed_gates, GATES),
        ("dogma_round_failures_total", totals.failures, FAILURE_REASONS),
    ):
        yield from (Sample(family, counts.get(key, 0), (key,)) for key in keys)
    yield Sample("dogma_rollbacks_total", totals.rollbacks)
    for labels in product(usage.STAGES, usage.OUTCOMES):
        used = totals.usage.get("/".join(labels)) or Usage()
        yield Sample("dogma_attempts_total", used.attempts, labels)
        yield Sample("dogma_queue_seconds_total", used.queue_seconds, labels)
        yield Sample("dogma_stage_seconds_total", used.seconds, labels)
        yield Sample("dogma_gpu_seconds_total", used.gpu_seconds, labels)
        yield Sample("dogma_cpu_seconds_total", used.cpu_seconds, labels)
    if totals.last_promotion:
        time = view.ledger.event(totals.last_promotion).time
        yield Sample("dogma_last_promotion_timestamp_seconds", time.timestamp())


def _present(decision: Decision) -> Iterator[Sample]:
    state = decision.view.state
    yield Sample("dogma_pointer_revision", state.revision)
    yield Sample("dogma_pointer_pinned", state.pinned)
    yield Sample("dogma_candidates_held", len(state.held))
    phases = Counter[str](
        activity(decision, decision.view.proposal(each.entry))[0] for each in state.in_flight
    )
    for phase in ("Pending", "Training", "Challenging"):
        yield Sample("dogma_candidates_in_flight", phases[phase], (phase,))
    if state.policy:
        cells = {e.cell.identity(): e.cell for e in state.archive if state.is_current(e)}.values()
        rows = len({(cell.branch, *cell.features) for cell in cells})
        yield Sample("dogma_archive_elites", len(cells))
        yield Sample(
            "dogma_archive_coverage_ratio", rows and len(cells) / (rows << len(state.policy.contract.probes))
        )


def _live(view: LedgerView) -> Iterator[Sample]:
    if (live := view.state.live) is None:
        return
    yield Sample("dogma_live_promoted_timestamp_seconds", view.ledger.event(live.since).time.timestamp())
    if view.state.is_current(live.model) and live.model.objective is not None:
        yield Sample("dogma_live_objective", live.model.objective)
    with suppress(CorruptError):  # `dogma verify` names the object. A metric must not stop the loop.
        assessment, policy = view.last_assessment(live.model), view.state.policy
        # If the last challenge could not score it, this assessment is an older one.
        if policy and view.state.is_current(live.model) and view.judgement(live.model).assessment:
            for name in (
                metric.name for metric in policy.contract.metrics if metric.name in assessment.metrics
            ):
                yield Sample("dogma_live_metric", assessment.metrics[name], (name,))
        ancestry = inherited_from(view, assessment)
        if ancestry.data:  # Nothing is known of what an import was trained on.
            yield Sample("dogma_live_real_share_ratio", float(Fraction(ancestry.lowest_drawn_share)))
