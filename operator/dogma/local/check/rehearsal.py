"""Runs a Cycle's workloads as the loop would, and then in the ways that would show a fault only later.

The first round is the engine's own. Its children are planned here, because the engine takes no faulty model
as a parent, and one run should show every fault.
"""

import json
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from dogma.api.cycle import CycleSpec
from dogma.api.rounds import Mutation
from dogma.ledger import plans
from dogma.ledger.chain import Ledger
from dogma.ledger.events import Closed, Proposed, Training
from dogma.ledger.view import LedgerView
from dogma.local import loop, model_folder
from dogma.local.check import findings
from dogma.local.check.findings import Fault, Subject
from dogma.local.manifests import Loop
from dogma.loop.runner import Failure, Task
from dogma.loop.train import training_of
from dogma.rules import objective
from dogma.rules.gates import GateInput
from dogma.rules.lineage import Parent, Proposal
from dogma.rules.policy import Policy
from dogma.search import mutation
from dogma_protocol import blobs, jobs
from dogma_protocol.errors import DogmaError, StoreError
from dogma_protocol.jobs import Job, Manifest
from dogma_protocol.messages import ChallengeResult, TrainResult
from dogma_protocol.records import Json, plain_numbers
from dogma_protocol.store import Store


@dataclass
class CheckResult:
    cycle: str
    findings: list[Fault] = field(default_factory=list)
    ran: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What could not be told.


@dataclass(frozen=True)
class CheckOptions:
    budget: Json  # Replaces the same keys of the Cycle's.
    start: Path | None  # A model to import first.


def budget_of(spec: CycleSpec, replacements: Json) -> Json:
    return {key: replacements.get(key, own) for key, own in spec.completed("budget", spec.budget).items()}


class Rehearsal:
    def __init__(
        self,
        scratch: Store,
        written: Loop,
        cycle: str,
        options: CheckOptions,
        announce: Callable[[str], None],
    ) -> None:
        pointer, own = written.pointer, written.cycles[cycle]
        self._options, self._announce, budget = options, announce, budget_of(own.spec, options.budget)
        self._spec = own.spec.replace(
            rounds=1, schedule=None, suspend=False, start=None, control=False, budget=budget, trial_budget={}
        ).replace(trigger=None, max_data_age=None)
        # Its models are thrown away, so none may reach a target.
        spec = pointer.spec.replace(request=None, retention=None, approval="Automatic", deliver=[])
        self._loop = replace(
            written,
            pointer=replace(pointer, spec=spec),
            cycles={cycle: replace(own, spec=self._spec)},
            candidates={},
        )
        self._ledger, self._outcome = Ledger(scratch, written.namespace, written.name), CheckResult(cycle)

    def run(self) -> CheckResult:
        start = self._options.start
        imported = model_folder.bring(self._ledger, start, None) if start else None
        first = self._first_round()
        if imported and (given := self._trained(imported)):
            self._first_judgement(imported, given)
        if first and (trained := self._trained(first)):
            self._try_children(first, trained, self._judge_twice(first, trained))
        else:
            self._outcome.notes.append("No checkpoint was trained, so nothing else could be tried.")
        return self._outcome

    def _first_round(self) -> Proposal | None:
        first, announced = None, set[str]()
        with closing(loop.run(self._ledger.store, self._loop, lambda: None)) as decisions:
            for decision in decisions:
                for task in (task for task in decision.wanted.values() if task.id not in announced):
                    announced.add(task.id)
                    self._start(self._describe(task, first))
                if isinstance(event := decision.event, Proposed):
                    first = event.proposal
                elif isinstance(event, Closed):
                    trainer = first and event.job == decision.view.training_job(first).id
                    seen = decision.situation.seen.get(event.job or "")
                    said = (seen.private if isinstance(seen, Failure) else None) or event.message
                    self._add([findings.worded("trainer" if trainer else "evaluator", said)])
        self._view = LedgerView(self._ledger)
        waits = (*decision.pointer.values(), *decision.cycles.values(), *decision.candidates.values())
        if stall := next((wait for wait in waits if wait.stalled), None):
            self._add([Fault(subject="data", problem=f"{stall.reason}: {stall.message}")])
        return first

    def _describe(self, task: Task, first: Proposal | None) -> str:
        if task.job.stage == "audit":
            return f"audit of {task.subject}"
        if first is None:
            return "evaluator, on the model given with --from"
        if task.job.stage == "challenge":
            return "evaluator, on that checkpoint"
        return f"trainer, from {'that model' if first.parent else 'initialization'}"

    def _first_judgement(self, proposal: Proposal, trained: Training) -> ChallengeResult | None:
        past = self._view.candidate(proposal.candidate)
        if past is None or past.assessment is None:
            return None
        return self._read_challenge(proposal, trained, past.assessment.evidence.challenge.result, None)

    def _judge_twice(self, proposal: Proposal, trained: Training) -> ChallengeResult | None:
        result = self._first_judgement(proposal, trained)
        self._outcome.notes += findings.notes_on(self._policy.contract, result) if result else ()
        if result and (
            again := self._challenge(proposal, trained, "evaluator, on the same checkpoint again")
        ):
            self._add(
                findings.of_repetition(
                    self._policy.contract, result, self._view.result(again.result, ChallengeResult)
                )
            )
        return result

    def _try_children(self, first: Proposal, trained: Training, result: ChallengeResult | None) -> None:
        """They share a name, a seed and a parent, so only a hyperparameter can set their checkpoints apart."""
        parent = Parent(
            candidate=first.candidate, job=trained.job, checkpoint=trained.checkpoint, state=trained.state
        )
        plain = first.replace(
            candidate=f"{first.candidate[:-1]}2",
            round=2,
            seed=mutation.derive_seed(first.seed),
            parent=parent,
            mutation=Mutation(kind="continue"),
        )
        if self._spec.parent == "none":  # Its trainer is never given one.
            plain, result = first, None
        if not (
            control := self._train(plain, "trainer, from that checkpoint") if plain is not first else trained
        ):
            return
        if result and (judged := self._challenge(plain, control, "evaluator, on the child")):
            child = self._read_challenge(plain, control, judged.result, result)
            ours, theirs = (objective.measured(self._policy.contract, each) for each in (child, result))
            if ours and ours == theirs and control.checkpoint != trained.checkpoint:
                self._outcome.notes.append(
                    "Parent and child got the very same metrics. Does the evaluator load checkpoint/?"
                )
        moves = {move.parameter: move for move in mutation.moves(plain.hyperparameters, self._spec.bounds)}
        if not moves:
            self._outcome.notes.append("The Cycle can mutate nothing, so no hyperparameter was varied.")
        effects = [self._takes_effect(plain, move, control) for move in moves.values()]
        if True in effects and False not in effects:
            twin = self._train(plain.replace(why="A repetition."), "trainer, on the same inputs again")
            if twin and twin.checkpoint != control.checkpoint:
                self._outcome.notes.append(
                    "The same inputs gave another checkpoint. That is allowed, but it hides whether the trainer "
                    "uses its hyperparameters. To find out, seed it from `seed` and save no timestamps."
                )

    def _takes_effect(self, plain: Proposal, move: Mutation, control: Training) -> bool | None:
        """None if the trainer failed."""
        name = str(move.parameter)
        bounds, own = self._spec.bounds[name], plain.hyperparameters[name]
        # A short training may round one small step away, so the far bound gets a try too.
        farthest = max(bounds.min, bounds.max, key=lambda bound: abs(bound - own))
        for value in dict.fromkeys([move.value, farthest]):
            change = move.replace(value=value)
            child = plain.replace(
                hyperparameters=plain.hyperparameters | {name: plain_numbers(value)}, mutation=change
            )
            if not (trained := self._train(child, f"trainer, with {change.describe()}")):
                return None
            if trained.checkpoint != control.checkpoint:
                return True
        problem = f"changing {name} left the checkpoint the same, byte for byte"
        remedy = f"Train with the request's {name}, or take it out of `mutations`."
        self._add([Fault(subject="trainer", problem=problem, remedy=remedy)])
        return False

    def _train(self, proposal: Proposal, what: str) -> Training | None:
        return self._trained(proposal) if self._run(self._view.training_job(proposal), what) else None

    def _trained(self, proposal: Proposal) -> Training | None:
        job = self._view.training_job(proposal).id
        manifest = jobs.find_manifest(self._ledger.store, job)
        if manifest is None or (trained := training_of(job, manifest)) is None:
            return None
        self._add(findings.of_training(self._case(proposal, trained), self._as_written(trained.result)))
        return trained

    def _challenge(self, proposal: Proposal, trained: Training, what: str) -> Manifest | None:
        occasion = self._view.head.number + 1  # None that the engine has used, so this is a new Job.
        return self._run(plans.challenge(self._view.pointer, proposal, trained, self._policy, occasion), what)

    def _read_challenge(
        self, proposal: Proposal, trained: Training, digest: str, earlier: ChallengeResult | None
    ) -> ChallengeResult:
        result = self._view.result(digest, ChallengeResult)
        case = replace(self._case(proposal, trained), result=result)
        self._add(findings.of_challenge(case, self._as_written(digest), earlier or result))
        return result

    def _run(self, job: Job, what: str) -> Manifest | None:
        self._start(what)
        subject: Subject = "trainer" if job.stage == "train" else "evaluator"
        workload = self._spec.trainer if job.stage == "train" else self._loop.pointer.spec.evaluator
        task = Task(job, workload, self._outcome.cycle, self._outcome.cycle)
        try:
            return loop.run_one(self._ledger, task, self._loop.folder_of(task), self._loop.secrets)
        except StoreError:
            raise
        except DogmaError as failure:
            self._add([findings.worded(subject, f"when run {what.partition(', ')[2]}: {failure}")])
            return None

    def _case(self, proposal: Proposal, trained: Training) -> GateInput:
        return GateInput(
            contract=self._policy.contract,
            proposal=proposal,
            checkpoint=trained.checkpoint,
            trained=self._view.result(trained.result, TrainResult),
            result=ChallengeResult(),
            corpora={digest: self._view.corpus(digest) for digest in proposal.all_data},
            audits={},
        )

    @property
    def _policy(self) -> Policy:
        assert self._view.state.policy, "a round is proposed only under a policy"
        return self._view.state.policy

    def _as_written(self, digest: str) -> object:
        return json.loads(blobs.get(self._ledger.store, digest))

    def _start(self, what: str) -> None:
        self._outcome.ran.append(what)
        self._announce(what)

    def _add(self, found: Iterable[Fault]) -> None:
        told = {finding.problem for finding in self._outcome.findings}
        for finding in found:
            if finding.problem not in told:
                told.add(finding.problem)
                self._outcome.findings.append(finding)
