"""Runs a comparison. It fetches the train, validation and test splits, and never the sealed one."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from dogma_compare import blocks, training
from dogma_compare.exam import Answers, Exam, UnscorableError
from dogma_compare.networks import Network
from dogma_compare.published import Published
from dogma_compare.results import Comparison, ModelResult
from dogma_corpus.shards import Shard, open_shards
from dogma_evaluator.genomic.estimates import Doubles
from dogma_evaluator.genomic.markov import Markov
from dogma_evaluator.genomic.tasks import BASELINES
from dogma_model import checkpoint
from dogma_protocol import corpora, trees
from dogma_protocol.builtin import Architecture, Budget, Hyperparameters
from dogma_protocol.corpora import Kind
from dogma_protocol.errors import DivergedError
from dogma_protocol.messages import Source
from dogma_protocol.store import Store

Announce = Callable[[str], Callable[[float], None]]  # Names a stage, and returns where its progress goes.
Entry = tuple[ModelResult, list[Answers]]
Choice = tuple[Hyperparameters, training.Trained]

MARKOV_BYTES = 8_000_000  # Of each kind. Counting this many takes about 800 MB.


@dataclass(frozen=True)
class Plan:
    architectures: dict[str, Architecture]  # By the name of its row.
    flops: float
    batches: Budget
    choices: Sequence[Hyperparameters]  # Each architecture takes whichever does best on validation.
    seeds: Sequence[int]
    scored_bytes: int
    order: int | None = None
    checkpoints: Sequence[Path] = ()
    published: Sequence[tuple[str, str | None]] = ()  # Each with the interpreter that runs it, if not ours.
    trust_remote_code: bool = False


def compare(
    store: Store, reference: str, plan: Plan, announce: Announce, namespace: str = corpora.DEFAULT_NAMESPACE
) -> Comparison:
    registration = corpora.require(store, reference, namespace)
    corpus = corpora.load(store, registration.digest)
    budgets = {name: training.matched(a, plan.batches, plan.flops) for name, a in plan.architectures.items()}
    sources = [
        Source(name=s.name, provenance=s.provenance, weight=s.weight) for s in corpus.sources_in("train")
    ]
    with tempfile.TemporaryDirectory() as scratch:
        inputs, held_out = Path(scratch, "in"), Path(scratch, "heldout")
        trees.fetch(store, corpus.train, inputs / "data")
        trees.fetch(store, corpus.held_out, held_out)
        exam, trainer = Exam(held_out, plan.scored_bytes), training.Trainer(inputs, sources)
        given = list(_given(plan, exam, announce))  # First, so that a wrong name costs no training.
        entries = [_trained(name, budget, plan, trainer, exam, announce) for name, budget in budgets.items()]
        announce("Scoring the baselines")
        drawn = {source.name for source in sources if source.weight > 0}
        entries.append(
            _markov([s for s in open_shards(inputs / "data") if s.name in drawn], plan.order, exam)
        )
        if exam.tasks:
            entries += [
                (ModelResult(model=n, role="baseline"), [exam.put(None, e)]) for n, e in BASELINES.items()
            ]
    entries = entries + given if budgets else given + entries
    return Comparison(
        corpus=registration.reference,
        digest=registration.digest,
        flops=plan.flops,
        seeds=list(plan.seeds),
        scored_bytes={name: int(sizes.sum()) for name, sizes in exam.sizes.items()},
        tasks=[task.name for task in exam.tasks],
        rows=[exam.mark(row, runs, entries[0][1]) for row, runs in entries],
    )


def _trained(
    name: str, budget: Budget, plan: Plan, trainer: training.Trainer, exam: Exam, announce: Announce
) -> Entry:
    architecture = plan.architectures[name]

    notes: list[str] = []

    def train(choices: Sequence[Hyperparameters], seeds: Sequence[int]) -> Iterator[Choice]:
        for choice, seed in product(choices, seeds):
            label = f"learning rate {choice.learning_rate:g}, seed {seed}"
            try:
                yield (
                    choice,
                    trainer.train(architecture, choice, budget, seed, announce(f"Training {name} ({label})")),
                )
            except DivergedError:
                notes.append(f"Training diverged at {label}, so that run is left out.")

    def answer(trained: training.Trained) -> Answers:
        announce(f"Scoring {name}")
        network = Network(trained.model)
        return exam.put(network.nats, network.embed)

    def rank(tried: Choice) -> float:
        nats = exam.validation_nats(Network(tried[1].model).nats) if len(plan.choices) > 1 else 0
        return nats if math.isfinite(nats) else math.inf

    row = ModelResult(model=name, role="baseline" if architecture.family == "transformer" else "trained")
    if (chosen := min(train(plan.choices, plan.seeds[:1]), key=rank, default=None)) is None:
        return row.replace(notes=notes), [Answers()]
    choice, best = chosen
    if len(plan.choices) > 1:
        notes.append(f"Learning rate {choice.learning_rate:g} did best on validation.")
    answers = [answer(best), *(answer(trained) for _, trained in train([choice], plan.seeds[1:]))]
    row = row.replace(
        parameters=best.model.parameter_count(),
        trained_bytes=best.bytes,
        flops=best.flops,
        settings=architecture.to_json() | choice.to_json() | budget.to_json(),
        notes=notes,
    )
    return row, answers


def _markov(shards: Sequence[Shard], order: int | None, exam: Exam) -> Entry:
    counted = blocks.sample(shards, MARKOV_BYTES)
    models = {
        kind: Markov(kind, counted[kind], validation, order)
        for kind, validation in exam.validation.items()
        if counted.get(kind)
    }

    def nats(kind: Kind, scored: Sequence[bytes]) -> Doubles:
        if kind not in models:
            raise UnscorableError("the train or the validation split has nothing of that kind")
        return models[kind].nats(scored)

    orders = ", ".join(f"{model.order} for {kind}" for kind, model in models.items())
    row = ModelResult(
        model="Markov",
        role="baseline",
        trained_bytes=sum(len(block) for kind in models for block in counted[kind]),
        settings={"order": {kind: model.order for kind, model in models.items()}},
        notes=[f"Order {orders}{', chosen on validation' * (order is None)}."] * bool(models),
    )
    return row, [exam.put(nats, None)]


def _given(plan: Plan, exam: Exam, announce: Announce) -> Iterator[Entry]:
    unmatched = ["Trained elsewhere: its compute is not matched, and it may have seen this held-out data."]
    for folder in plan.checkpoints:
        announce(f"Scoring {folder}")
        model = checkpoint.load(folder)
        row = ModelResult(
            model=str(folder), role="checkpoint", parameters=model.parameter_count(), notes=unmatched
        )
        network = Network(model)
        yield row.replace(settings=model.architecture.to_json()), [exam.put(network.nats, network.embed)]
    for name, python in plan.published:
        announce(f"Scoring {name}")
        theirs = Published(name, plan.trust_remote_code, python)
        row = ModelResult(model=name, role="published", parameters=theirs.parameters, notes=unmatched)
        yield row, [exam.put(theirs.nats, theirs.embed)]
