"""What a workload may name in its namespace. Its author may not be trusted with all that the operator is."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from dogma.api.workload import Workload
from dogma.kube.runtime.installation import Installation

# These would let a pod pose as another to a Service, a NetworkPolicy, an identity webhook or to us.
_RESERVED_LABEL = re.compile(
    r"(dogma\.dev|app\.kubernetes\.io|batch\.kubernetes\.io|azure\.workload\.identity)/.*|job-name|controller-uid"
)
_RESERVED_MOUNTS = ("/dogma", "/dev", "/proc", "/sys", "/var/run/secrets")


def refusal(
    workload: Workload, installation: Installation, evaluators: Iterable[Workload] = ()
) -> str | None:
    """Why it may not run. For a trainer, `evaluators` are those of its namespace."""
    return next(_faults(workload, installation, evaluators), None)


def _faults(workload: Workload, installation: Installation, evaluators: Iterable[Workload]) -> Iterator[str]:
    allowed = installation.jobs
    sources = [variable.value_from for variable in workload.env if variable.value_from]
    secrets = {volume.secret for volume in workload.volumes if volume.secret}
    secrets |= {source.secret_key_ref.name for source in sources if source.secret_key_ref}
    if installation.store.secret in {*secrets, *workload.image_pull_secrets}:
        yield f"{installation.store.secret} is the store's Secret, which no workload may use. Remove it."
    accounts = {workload.service_account_name or allowed.service_account} - {allowed.service_account}
    for kind, names, permitted, setting in (
        ("Secret", secrets, allowed.allowed_secrets, "allowedSecrets"),
        ("claim", set(_claims(workload)), allowed.allowed_claims, "allowedClaims"),
        ("service account", accounts, allowed.allowed_service_accounts, "allowedServiceAccounts"),
    ):
        for name in sorted(names.difference(permitted)):
            yield f"The {kind} {name} is not allowed. Remove it, or have it added to the chart's jobs.{setting}."
    for label in filter(_RESERVED_LABEL.fullmatch, workload.labels):
        yield f"The label {label} is reserved. Remove it."
    for volume in workload.volumes:
        if any(PurePosixPath(volume.mount_path).is_relative_to(path) for path in _RESERVED_MOUNTS):
            yield f"{volume.mount_path} is reserved. Mount the volume elsewhere."
    ours = _claims(workload)
    for evaluator in evaluators if ours else ():
        theirs = _claims(evaluator)
        for claim, writable in ours.items():
            if claim in theirs and (writable or theirs[claim]):
                yield (
                    f"An evaluator also mounts the claim {claim}, so held-out data could reach the trainer, or "
                    "the trainer could alter its judge. Use another claim, or mount it read-only in both."
                )


def _claims(workload: Workload) -> dict[str, bool]:
    """Whether each claim is mounted writable anywhere."""
    mounts = [(volume.claim, not volume.read_only) for volume in workload.volumes] + [(workload.cache, True)]
    return {claim: (claim, True) in mounts for claim, _ in mounts if claim}
