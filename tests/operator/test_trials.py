"""Trials on a real API server."""

from dogma.kube.runtime.client import CANDIDATES
from dogma.ledger.chain import Ledger
from tests.support.resources import cycle, pointer


def test_trials_run_as_jobs_and_are_shown_and_billed_under_their_round(dogma):
    budgets = {"budget": {"steps": 8}, "trialBudget": {"steps": 2}}
    dogma.cluster.apply(pointer(inline=True), cycle(inline=True, rounds=2, parallelism=2, **budgets))
    dogma.finish()
    dogma.cluster.kubectl("wait", "--for=condition=Promoted", "candidate/evolve-2")
    assert sorted(dogma.names(CANDIDATES)) == ["evolve-1", "evolve-2"]
    (trial,) = dogma.candidate("evolve-2")["trials"]
    assert (trial["mutation"]["parameter"], trial["gain"]) == ("rate", 0)
    usage = Ledger(dogma.store, dogma.namespace, "dna").head().state.totals.usage
    assert usage["train/succeeded"].attempts == 4
