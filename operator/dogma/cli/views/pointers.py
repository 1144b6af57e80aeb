"""How pointers, candidates and verdicts are shown. Text and JSON come from the same objects."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from dogma.api.candidate import SuiteReading
from dogma.api.delivery import TargetStatus
from dogma.api.pointer import Model, Move, PointerStatus
from dogma.api.rounds import Gate, Round, Trial
from dogma.cli.views.terminal import table, text
from dogma.tools.reader import CandidateView
from dogma_protocol.records import Json, short
from dogma_protocol.wording import listed

_PHASE_STYLES = {
    "Promoted": "bold green",
    "Held": "bold yellow",
    "Rejected": "magenta",
    "Withdrawn": "red",
    "Failed": "bold red",
}


def phase(name: str) -> Text:
    return text(name, _PHASE_STYLES.get(name, "cyan"))


def objective(value: float | None) -> str:
    return "-" if value is None else f"{value:.6g}"


def indented(content: RenderableType) -> RenderableType:
    return Padding(content, (0, 0, 0, 2), expand=False)


def gates(findings: Sequence[Gate]) -> RenderableType:
    marks = {True: text("pass", "green"), False: text("FAIL", "bold red")}
    return indented(table(["", "", ""], ((marks[gate.passed], gate.name, gate.message) for gate in findings)))


def trials(tried: Sequence[Trial]) -> RenderableType:
    return indented(table(["", ""], ((trial.mutation.describe(), trial.describe()) for trial in tried)))


def suite(readings: Sequence[SuiteReading]) -> RenderableType:
    rows = (
        (
            text("ok", "green") if r.passed else text("weak", "yellow"),
            r.name,
            "not finite" if r.value is None else f"{r.value:.4f}",
            "" if r.low is None or r.high is None else f"{r.low:.4f} to {r.high:.4f}",
            ", ".join(f"{name} {round(value, 4):g}" for name, value in r.baselines.items()),
        )
        for r in readings
    )
    return indented(table(["", "MEASUREMENT", "VALUE", "95% INTERVAL", "BASELINES"], rows))


def status(name: str, pointer: PointerStatus) -> RenderableType:
    rows: list[tuple[str, object]] = [
        (
            "Pointer",
            f"{name}, revision {pointer.revision}" + ", pinned until `dogma release`" * pointer.pinned,
        ),
        ("Live", text(_model(pointer.live), "bold green") if pointer.live else "none yet"),
        *([("Previous", _model(pointer.previous))] if pointer.previous else []),
        *(("Held", _model(model)) for model in pointer.held),
    ]
    if policy := pointer.policy:
        contract = f"{policy.contract} ({short(policy.contract_digest)})"
        rows.append(("Policy", f"{short(policy.digest)}: {contract} on {policy.held_out}"))
    rows += [("Target", _delivery(target)) for target in pointer.deliveries]
    if watch := pointer.watch:
        style = "" if watch.phase in ("Passed", "Released") else "yellow"
        rows.append(("Watch", text(f"{watch.candidate}: {watch.phase}. {watch.message}", style)))
    shown = ("Ready", "Delivered", "Watching")
    troubles = (c for c in pointer.conditions if c.type not in shown and c.status == "True")
    rows += [(condition.type, text(condition.message, "yellow")) for condition in troubles]
    parts: list[RenderableType] = [table(["", ""], rows)]
    if pointer.archive:
        elites = (
            (
                e.candidate,
                objective(e.objective),
                " ".join(e.features) or "-",
                ", ".join(e.probes_passed) or "none",
            )
            for e in pointer.archive
        )
        parts += ["", table(["ELITE", "J", "FEATURES", "PROBES PASSED"], elites)]
    if rounds := [*pointer.recent, *pointer.in_flight]:
        parts += ["", _rounds(rounds, {})]
    return Group(*parts)


def candidates(views: Sequence[CandidateView]) -> RenderableType:
    return _rounds(
        [
            Round(
                name=view.name,
                round=view.spec.round or 1,
                phase=view.status.phase,
                reason=view.status.reason,
                mutation=(view.status.mutation or "")
                + (f" (from {view.spec.parent})" if view.spec.parent else ""),
                objective=view.status.objective,
                failed_gates=[gate.name for gate in view.status.gates if not gate.passed],
                progress=view.status.progress,
            )
            for view in views
        ],
        {view.name: view.status.trials for view in views},
    )


def candidate_json(view: CandidateView) -> Json:
    spec = view.spec.model_dump(mode="json", exclude={"trainer", "mutation"})
    described = view.status.model_dump(mode="json", exclude={"conditions", "observed_generation"})
    return (
        {"name": view.name}
        | spec
        | described
        | {"mutation": view.spec.mutation and view.spec.mutation.to_json()}
    )


def explanation(view: CandidateView) -> Iterator[RenderableType]:
    spec, found = view.spec, view.status
    yield Text.assemble(text(f"{view.name}  ", "bold"), phase(found.phase), text(f"  {found.reason}"))
    rows = {
        "Outcome": "" if found.reason == "GatesFailed" else found.message,
        "Proposed": found.why,
        "Parent": spec.parent or f"none (initialization, seed {spec.seed})",
        "Mutation": found.mutation,
        "Data": spec.data,
        "Architecture": listed(spec.architecture),
        "Hyperparameters": listed(spec.hyperparameters),
        "Budget": listed(spec.budget),
        "Compute": found.flops and f"{found.flops:.3g} FLOPs, with its ancestors'",
        "Progress": found.progress,
        "Checkpoint": found.checkpoint and found.checkpoint + " (retired)" * bool(found.retired),
        "J": found.objective is not None and objective(found.objective),
        "Against live": found.interval and found.interval.describe(),
        "Proof": found.proof,
        "Mutation's effect": found.effect and found.effect.describe(),
        "Metrics": ", ".join(f"{name} {value:.6g}" for name, value in found.metrics.items()),
        "Diagnosis": listed(found.diagnosis),
        "Evidence": found.evidence,
    }
    yield indented(table(["", ""], ((name, value) for name, value in rows.items() if value)))
    if found.trials:
        yield from (text("\nTrials, on the validation split", "bold"), trials(found.trials))
    if found.gates_at_promotion:
        yield from (
            text(f"\nGates, under the later policy {short(found.policy or '')}", "bold"),
            gates(found.gates),
        )
        yield from (text("\nGates, when it was promoted", "bold"), gates(found.gates_at_promotion))
    elif found.gates:
        yield from (text("\nGates", "bold"), gates(found.gates))
    if found.suite:
        yield from (text("\nSuite", "bold"), suite(found.suite))
    if found.probes:
        yield text("\nProbes", "bold")
    for probe in found.probes:
        outcome = text("pass", "green") if probe.passed else text(f"FAIL {probe.reason}".strip(), "bold red")
        yield indented(Text.assemble(text(f"{probe.name}, seed {probe.seed}: "), outcome))
        if probe.prompt and not probe.passed:
            yield indented(indented(text(probe.prompt)))
        yield indented(indented(text(probe.output.strip(), "dim")))


def history(moves: Sequence[Move]) -> RenderableType:
    rows = (
        (m.revision, m.time, m.action, m.candidate or "-", short(m.checkpoint or "-"), _asker(m), m.why)
        for m in moves
    )
    return table(["REVISION", "TIME", "ACTION", "LIVE", "CHECKPOINT", "BY", "WHY"], rows)


def _rounds(rounds: Sequence[Round], tried: Mapping[str, Sequence[Trial]]) -> RenderableType:
    rows: list[tuple[object, ...]] = []
    for r in rounds:
        why = r.progress or ", ".join(r.failed_gates) or r.reason
        rows.append((r.name, phase(r.phase), objective(r.objective), r.mutation, why))
        for trial in tried.get(r.name, ()):
            cells = ("  trial", "", "", trial.mutation.describe(), trial.describe())
            rows.append(tuple(text(cell, "dim") for cell in cells))
    return table(["CANDIDATE", "PHASE", "J", "MUTATION", "WHY"], rows)


def _asker(move: Move) -> str:
    return f"{move.by}{'' if move.vouched else ' (unverified)'}" if move.by else "-"


def _delivery(target: TargetStatus) -> Text:
    has = (
        f"{target.candidate}, revision {target.revision}  {target.reference}"
        if target.candidate
        else "nothing yet"
    )
    if target.reason == "Delivered":
        return text(f"{target.name}: {has}")
    return text(f"{target.name}: {has}. {target.reason}. {target.message}".strip(), "yellow")


def _model(model: Model) -> str:
    return f"{model.candidate}  J {objective(model.objective)}  {short(model.checkpoint)}"
