"""Finds the logs of a trial. It is no candidate, so only the claim of its wave names it."""

from collections.abc import Iterator

from dogma.ledger import entries, plans
from dogma.ledger.events import TrialsClaimed
from dogma.ledger.view import LedgerView
from dogma.rules.lineage import Parent
from dogma.search import arms
from dogma.tools.reader import StoreReader
from dogma_protocol import jobs


def trial_logs(reader: StoreReader, name: str, pointer: str | None) -> Iterator[tuple[str, str]]:
    """Each with a title. An edit may have begun a round's trials again, so several can have had one name."""
    for each in [pointer] if pointer else entries.pointers(reader.store, reader.namespace):
        for title, job in _jobs(reader.view(each), name):
            for attempt, log in jobs.logs(reader.store, job):
                yield f"{title} of {each}'s trial, {attempt}", log


def _jobs(view: LedgerView, name: str) -> Iterator[tuple[str, str]]:
    for dated in view.ledger.events(view.head.number):
        if not isinstance(claim := dated.event, TrialsClaimed):
            continue
        for arm in (arm for arm in arms.of(claim, dated.number) if arm.candidate == name):
            training = plans.train(view.pointer, arm, view.corpus(str(arm.data))).id
            yield "trainer", training
            manifest = jobs.find_manifest(view.store, training)
            policy = view.ledger.read(dated.number)[0].state.policy
            if policy and manifest and manifest.checkpoint:
                model = Parent(candidate=name, job=training, checkpoint=manifest.checkpoint)
                # The ledger does not say which kind of evaluator it was. The other's Job has no logs.
                for kind in (True, False):
                    yield "evaluator", arms.scoring(view.pointer, policy, claim, model, is_built_in=kind).id
