"""The trainer's side of the job protocol: where a run starts, when it is saved, and what it reports."""

import math
import os
import signal
import time

from dogma_model import checkpoint
from dogma_protocol.errors import BadInputError, DogmaError
from dogma_protocol.messages import TrainRequest, TrainResult
from dogma_protocol.workload import Folders, code_revision
from dogma_trainer import state
from dogma_trainer.run import Run, needs_sharding
from dogma_trainer.team import Team

_PROGRESS_SECONDS = 0.2
_LOG_SECONDS = 10


class Timer:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.restart()

    def restart(self) -> None:
        self._due = time.monotonic() + self._seconds

    def is_due(self) -> bool:
        return time.monotonic() >= self._due


def train(folders: Folders, team: Team) -> None:
    request = folders.request(TrainRequest)
    interval = Timer(_snapshot_seconds())
    snapshots = state.Snapshots(request.identity(), folders.outputs / "resume")
    signals: list[int] = []
    previous = signal.signal(signal.SIGTERM, lambda number, frame: signals.append(number))
    try:
        run = _kind_of_run(request, team)(request, folders.inputs / "data", team)
        if team.leads:
            _find_start(run, request, folders)
        run.spread()
        reporter = Reporter(run, folders, team)
        while run.step < run.steps:
            loss = run.advance()
            stopping = team.anyone(bool(signals)) and run.step < run.steps
            saving = team.anyone(stopping or (team.leads and interval.is_due())) and run.step < run.steps
            if saving or run.step == run.steps:
                run.collect()
            if team.leads:
                reporter.report(loss)
                if saving:
                    snapshots.take(run.state(), run.step)
                    interval.restart()
            if stopping:
                snapshots.wait()
                team.anyone(True)  # torchrun would end the leader, mid-write, if another rank left first.
                raise DogmaError(f"Training was interrupted. Step {run.step} of {run.steps} is saved.")
        snapshots.wait()
        if team.leads:
            _write_outputs(run, folders)
        team.anyone(True)  # No rank succeeds unless the outputs are whole.
    finally:
        signal.signal(signal.SIGTERM, previous)
        snapshots.wait()


class Reporter:
    def __init__(self, run: Run, folders: Folders, team: Team) -> None:
        self._run, self._folders = run, folders
        self._progress, self._log = Timer(_PROGRESS_SECONDS), Timer(_LOG_SECONDS)
        print(
            f"Training {run.model.parameter_count():,} parameters on {team.device}, "
            f"from step {run.step} of {run.steps}.",
            flush=True,
        )

    def report(self, loss: float) -> None:
        run, last = self._run, self._run.step == self._run.steps
        if last or self._progress.is_due():
            self._folders.report_progress(run.step * run.step_bytes, run.steps * run.step_bytes, loss)
            self._progress.restart()
        if last or self._log.is_due():
            print(f"Step {run.step} of {run.steps}: loss {loss:.4f}.", flush=True)
            self._log.restart()


def _kind_of_run(request: TrainRequest, team: Team) -> type[Run]:
    if not needs_sharding(request, team):
        return Run
    from dogma_trainer.sharding import ShardedRun  # FSDP takes seconds to import.

    if team.leads:
        print(f"The model is sharded over {team.size} processes.", flush=True)
    return ShardedRun


def _snapshot_seconds() -> float:
    text = os.environ.get("DOGMA_SNAPSHOT_SECONDS", "60")
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise BadInputError(f"DOGMA_SNAPSHOT_SECONDS is {text!r}. Give a number of seconds, such as 60.")
    return seconds


def _find_start(run: Run, request: TrainRequest, folders: Folders) -> None:
    resume, parent = folders.inputs / "resume", folders.inputs / "parent"
    if resume.is_dir() and any(resume.iterdir()):
        run.resume(request, resume)
    elif os.path.lexists(parent):
        run.inherit(parent)


def _write_outputs(run: Run, folders: Folders) -> None:
    checkpoint.save(run.model, folders.outputs / "checkpoint")
    state.save(run.optimizer.state(), run.model.architecture.identity(), folders.outputs / "state")
    drawn = run.mixture.drawn(run.budget.sequence_length)
    folders.report_result(
        TrainResult(
            hyperparameters=run.hyperparameters().to_json(),
            drawn=dict(drawn),
            code_revision=code_revision("dogma_trainer", "dogma_model"),
            flops=run.model.training_flops_per_byte(run.budget.sequence_length) * sum(drawn.values()),
            curve=run.curve(),
        )
    )
