"""The kinds of Job. Each is named by its inputs, and a trainer's hold no held-out byte."""

from dogma.ledger.events import Training, TrialsClaimed
from dogma.rules.lineage import Parent, Proposal
from dogma.rules.policy import Policy
from dogma_protocol.contract import DETECTOR_VERSIONS
from dogma_protocol.corpora import Corpus
from dogma_protocol.jobs import Job
from dogma_protocol.messages import AuditRequest, ChallengeRequest, Source, TrainRequest


def audit(corpus: Corpus, policy: Policy) -> Job | None:
    """Shared by every pointer that asks the same question. None if the contract asks for no audit."""
    return audit_of({"data": corpus.train}, policy)


def audit_of(data: dict[str, str], policy: Policy) -> Job | None:
    """`data` are trees, by their folder."""
    detector = policy.contract.overlap_detector
    if detector == "none":
        return None
    prompts = {probe.name: probe.prompt for probe in policy.contract.probes if probe.prompt}
    request = AuditRequest(detector=detector, version=DETECTOR_VERSIONS[detector], prompts=prompts)
    return Job(stage="audit", scope="", request=request.to_json(), inputs=data | {"heldout": policy.held_out})


def train(pointer: str, proposal: Proposal, corpus: Corpus | None) -> Job:
    """An import has no corpus. Its Job never runs, but gives its files a home and a manifest."""
    if corpus is None:
        return Job(stage="train", scope=f"{pointer} {proposal.identity()}", request={}, inputs={})
    request = TrainRequest(
        candidate=proposal.candidate,
        round=proposal.round,
        seed=proposal.seed,
        architecture=proposal.architecture,
        hyperparameters=proposal.hyperparameters,
        budget=proposal.budget,
        sources=[
            Source(name=s.name, provenance=s.provenance, weight=s.weight) for s in corpus.sources_in("train")
        ],
    )
    inputs, makers = {"data": corpus.train}, {}
    if parent := proposal.parent:
        inherited = {"parent/checkpoint": parent.checkpoint} | (
            {"parent/state": parent.state} if parent.state else {}
        )
        inputs, makers = inputs | inherited, dict.fromkeys(inherited, parent.job)
    scope = f"{pointer} {proposal.identity()}"
    return Job(stage="train", scope=scope, request=request.to_json(), inputs=inputs, makers=makers)


def challenge(
    pointer: str, proposal: Proposal, training: Training, policy: Policy, occasion: int | str
) -> Job:
    """`occasion` is the ledger entry, or the other Job, that made this challenge necessary."""
    request = ChallengeRequest(
        candidate=proposal.candidate, architecture=proposal.architecture, contract=policy.contract
    )
    inputs = {"checkpoint": training.checkpoint, "heldout": policy.held_out}
    scope = f"{pointer} {policy.evaluator.identity()} {occasion}"
    makers = {"checkpoint": training.job}
    return Job(stage="challenge", scope=scope, request=request.to_json(), inputs=inputs, makers=makers)


def validate(pointer: str, claim: TrialsClaimed, model: Parent, policy: Policy, splits: list[str]) -> Job:
    """Scores a model for a trial. Each of `splits` is a folder that holds the validation split."""
    request = ChallengeRequest(
        candidate=model.candidate, architecture=claim.draft.architecture, contract=policy.contract
    )
    inputs = {"checkpoint": model.checkpoint} | {f"heldout/{split}": claim.validation for split in splits}
    scope = f"{pointer} {policy.evaluator.identity()} {claim.epoch}"
    makers = {"checkpoint": model.job}
    return Job(stage="challenge", scope=scope, request=request.to_json(), inputs=inputs, makers=makers)
