"""The real engine, by default on a store in memory, with Jobs whose results a test chooses."""

import json
from datetime import UTC, datetime

from dogma.api.candidate import CandidateSpec
from dogma.api.cycle import CycleSpec
from dogma.api.pointer import PointerSpec, Request
from dogma.ledger import history
from dogma.ledger.chain import Ledger
from dogma.ledger.view import LedgerView
from dogma.loop.reconcile import Reconciler, carry_out
from dogma.loop.runner import Exited, Failure, Running
from dogma.loop.specs import Applied, Specs
from dogma.rules.policy import Program
from dogma.status.candidate import candidate_status
from dogma.status.cycle import cycle_status
from dogma.tools.reader import as_read
from dogma.tools.verify import verify
from dogma_protocol import blobs, corpora, documents, jobs, trees
from dogma_protocol.corpora import Corpus, CorpusSource
from dogma_protocol.jobs import Manifest
from dogma_protocol.records import digest_of
from dogma_protocol.trees import File, Tree
from tests.support.memory_store import MemoryStore

PROBES = ("sequence-validity", "readable-explanation", "self-critique")


def tree(store, content, home=None, path="file"):
    file = File(digest=digest_of(content.encode()), size=len(content))
    digest = blobs.put(store, Tree(files={path: file}).to_bytes())
    store.create(trees.key_of(digest, path, file, home), [content.encode()])
    return digest


def register(store, reference, real=14, synthetic=6, held_out="held-out", validation=None):
    """Without `validation` data, a pointer's Cycles run no trials."""

    def source(name, provenance, weight, *splits):
        return CorpusSource(
            name=name, kind="text", provenance=provenance, weight=weight, symbols=dict.fromkeys(splits, 9)
        )

    sources = [
        source("real", "real", real, "train", "validation", "test"),
        source("made", "synthetic", synthetic, "train"),
    ]
    splits = tree(store, held_out, path="test/file")
    if validation:
        others = trees.load(store, tree(store, validation, path="validation/file")).files
        splits = blobs.put(store, Tree(files=trees.load(store, splits).files | others).to_bytes())
    corpus = Corpus(sources=sources, train=tree(store, reference), held_out=splits)
    corpora.register(store, *reference.split(":"), corpus)
    return corpus


def probes(failing=(), seeds=(11, 29)):
    return [{"name": n, "seed": s, "passed": n not in failing, "output": "…"} for n in PROBES for s in seeds]


def scores(test, validation=None, failing=(), **more):
    """An evaluator's result that is green but for what is asked."""
    return {
        "metrics": {
            "testPerplexity": test,
            "validationPerplexity": test if validation is None else validation,
        },
        "probes": probes(failing),
        "architecture": {"attention": False, "features": ["toy"]},
    } | more


class Runner:
    """Jobs run until the test finishes them. They outlive a reconciler, as a cluster's do."""

    def __init__(self):
        self.tasks, self.endings, self.started = {}, {}, []
        self.images = {}

    def observe(self, task):
        return self.endings.get(task.id, Running()) if task.id in self.tasks else None

    def ensure(self, task):
        self.tasks[task.id] = task
        self.started.append(task)

    def cancel_others(self, wanted):
        for job in self.tasks.keys() - wanted:
            del self.tasks[job]
            self.endings.pop(job, None)

    def image_id(self, task, manifest):
        return self.images.get(task.id)

    @property
    def running(self):
        return [task for job, task in self.tasks.items() if job not in self.endings]


class World:
    def __init__(self, store=None):
        self.store, self.runner = store or MemoryStore(), Runner()
        self.now = datetime(2030, 1, 1, 12, tzinfo=UTC)
        self.pointer = {"heldOut": "data:1"}
        self.cycles = {"evolve": {"livePointer": "dna", "data": "data:1", "rounds": 0}}
        self.candidates = {}
        self.image = None
        self.script = None  # The digest of the files that the trainer's command names.
        # By candidate. A result may be a Failure, or a function of the task.
        self.scores, self.trained, self.checkpoints = {}, {}, {}
        self.overlapping = set()  # Pairs of a train tree and a held-out tree.
        self.corpus = register(self.store, "data:1")
        self.restart()

    @property
    def cycle(self):
        return self.cycles["evolve"]

    def restart(self):
        self.reconciler = self.writer()

    def writer(self):
        return Reconciler(self.ledger(), self.runner, lambda: self.now)

    def ledger(self):
        return Ledger(self.store, "default", "dna")

    def specs(self):
        def program(workload, files=None):
            return Program(image=workload.image, command=workload.command, env=workload.env, files=files)

        def parsed(kind, written):
            return {name: documents.validate(kind, spec) for name, spec in written.items()}

        pointer = documents.validate(PointerSpec, self.pointer)
        return Specs(
            Applied(pointer, program(pointer.evaluator)),
            pointer.request,
            {
                name: Applied(s, program(s.trainer, self.script))
                for name, s in parsed(CycleSpec, self.cycles).items()
            },
            {
                name: Applied(s, program(s.trainer, self.script))
                for name, s in parsed(CandidateSpec, self.candidates).items()
            },
        )

    def reconcile(self):
        *_, self.decision = self.reconciler.reconcile(self.specs)
        return self.decision

    def settle(self, stop_at=None):
        """Runs until nothing is left to do, or until a Job of the stage `stop_at` is all that runs."""
        for _ in range(2_000):
            self.reconcile()
            due = [task for task in self.runner.running if task.job.stage != stop_at]
            if not due:
                return self.decision
            self.finish(due[0])
        raise AssertionError("the loop does not settle")

    def play(self, *results, cycle="evolve"):
        """Runs one more round for each of these evaluator's results."""
        for result in results:
            self.cycles[cycle]["rounds"] += 1
            self.scores[f"{cycle}-{self.cycles[cycle]['rounds']}"] = result
            self.settle()

    def finish(self, task):
        result, outputs = getattr(self, f"_{task.job.stage}")(task)
        result = result(task) if callable(result) else result
        if isinstance(result, Failure | Exited):
            self.runner.endings[task.id] = result
            return
        digest = blobs.put(self.store, json.dumps(result).encode())
        manifest = Manifest(attempt="1", result=digest, seconds=1, **outputs)
        jobs.commit(self.store, task.id, manifest)
        self.runner.endings[task.id] = Exited()
        self.runner.images[task.id] = self.image

    def _audit(self, task):
        inputs = dict(task.job.inputs)
        held_out = inputs.pop("heldout")
        clean = {
            "detector": task.job.request["detector"],
            "version": 1,
            "thresholds": {},
            "count": 0,
            "overlaps": [],
        }
        found = {
            each: clean | {"count": int((each, held_out) in self.overlapping)}
            for each in inputs.values()
            if not corpora.is_erased(self.store, each)
        }
        return found[inputs["data"]] if "data" in inputs else clean | {"trees": found}, {}

    def _train(self, task):
        honest = {
            "hyperparameters": task.job.request["hyperparameters"],
            "drawn": {"real": 7, "made": 3},
            "codeRevision": "1",
        }
        changes = self.trained.get(task.subject, {})
        checkpoint = tree(self.store, self.checkpoints.get(task.subject, task.subject), jobs.home_of(task.id))
        outputs = {
            "checkpoint": checkpoint,
            "state": tree(self.store, f"state of {task.subject}", jobs.home_of(task.id)),
        }
        return (honest | changes if isinstance(changes, dict) else changes), outputs

    def _challenge(self, task):
        return self.scores.get(task.subject) or scores(9), {}

    def request(self, action, candidate=None):
        request = Request(
            action=action,
            revision=None if candidate and action != "approve" else self.state.revision,
            candidate=candidate,
        )
        return carry_out(self.ledger(), request, lambda: self.now)

    @property
    def view(self):
        return LedgerView(self.ledger())

    @property
    def state(self):
        return self.view.state

    @property
    def live(self):
        return self.state.live and self.state.live.model.candidate

    @property
    def elites(self):
        return sorted(elite.candidate for elite in self.state.archive)

    @property
    def report(self):
        return cycle_status(self.decision, "evolve")

    def status(self, candidate):
        view = self.view
        return candidate_status(as_read(view), view.candidate(candidate))

    def gates(self, candidate):
        return {gate.name: gate for gate in self.status(candidate).gates}

    def failed_gates(self, candidate):
        return [name for name, gate in self.gates(candidate).items() if not gate.passed]

    def proposal(self, candidate):
        return self.view.candidate(candidate).proposal

    def phases(self):
        return [self.status(d.proposal.candidate).phase for d in history.candidates(self.view)]

    def started(self, stage):
        return [task.subject for task in self.runner.started if task.job.stage == stage]

    def problems(self):
        return verify(self.ledger()).problems


def condition(status, kind):
    return next(each for each in status.conditions if each.type == kind)
