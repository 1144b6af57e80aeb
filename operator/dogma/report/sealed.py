"""Scores the live model on the sealed split, on this machine, with an evaluator that the user has named."""

from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from dogma.api.workload import Workload
from dogma.ledger.view import LedgerView
from dogma.local import loop, manifests, programs
from dogma.report.figures import SealedMetric, SealedScore
from dogma.tools import sealed
from dogma_protocol import extras, jobs
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import ChallengeResult

_MOST_METRICS = 200


def score(view: LedgerView, files: Sequence[Path]) -> SealedScore:
    """Whatever can be refused is refused before the ledger counts the look."""
    evaluator, folder, secrets = _from_files(view, files) if files else (_built_in(view), Path.cwd(), ())
    run = partial(loop.run_one, view.ledger, folder=folder, secrets=secrets)
    look = sealed.open_split(view.ledger, evaluator, programs.identify(evaluator, "challenge", folder), run)
    manifest = run(look.task)
    found = jobs.load_result(view.store, manifest.result, ChallengeResult).metrics
    tested = (
        view.result(look.tested.evidence.challenge.result, ChallengeResult).metrics if look.tested else {}
    )
    # The evaluator gets the sealed split as both of its splits, so its validation metrics are repeats.
    names = [name for name in found if not name.lower().startswith("validation")] or list(found)
    # Over other kinds of source an overall figure would differ by the mixture, and read as overfitting.
    kinds = [{n for n in metrics if n.startswith("testPerplexity.")} for metrics in (found, tested)]
    tested = tested | {"testPerplexity": None} if all(kinds) and kinds[0] != kinds[1] else tested
    return SealedScore(
        candidate=look.task.subject,
        checkpoint=look.task.job.inputs["checkpoint"],
        metrics=[SealedMetric(name=n, test=tested.get(n), sealed=found[n]) for n in names[:_MOST_METRICS]],
    )


def _from_files(view: LedgerView, files: Sequence[Path]) -> tuple[Workload, Path, Collection[str]]:
    ledger = view.ledger
    for written in manifests.read(files, ledger.namespace).loops:
        if (written.namespace, written.name) == (ledger.namespace, ledger.name):
            return written.pointer.spec.evaluator, written.pointer.folder, written.secrets
    raise BadInputError(
        f"{', '.join(map(str, files))}: holds no LivePointer {ledger.name} for namespace {ledger.namespace}. "
        "Pass the file that does."
    )


def _built_in(view: LedgerView) -> Workload:
    judge = view.state.policy.evaluator if view.state.policy else None
    remedy = "Pass the LivePointer's YAML with --file"
    if judge and (judge.command or judge.env):
        raise BadInputError(
            f"{view.ledger.name}'s evaluator has a command or env of its own, and those are never taken from "
            f"the store. {remedy}."
        )
    if judge and judge.image:
        raise BadInputError(
            f"{view.ledger.name}'s evaluator ran as the image {judge.image}, which cannot run here. "
            f"{remedy}: if that shows it to be the built-in one, this machine's copy runs."
        )
    extras.require("torch", "train", "The built-in evaluator")
    return Workload()
