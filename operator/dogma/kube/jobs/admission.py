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
    workload: Workload,
    installation: Installation,
    evaluators: Iterable[Workload] = (),
    *,
    delivers: bool = False,
) -> str | None:
    """Why it may not run. For a trainer, `evaluators` are those of its namespace."""
    return next(_faults(workload, installation, evaluators, delivers), None)


def _faults(
    workload: Workload, installation: Installation, evaluators: Iterable[Workload], delivers: bool
) -> Iterator[str]:
    allowed = installation.jobs
    ours, pull_secrets = _named(workload, installation), set(workload.image_pull_secrets)
    priority = {workload.priority_class_name or allowed.priority_class_name} - {allowed.priority_class_name}
    if installation.store.secret in ours["Secret"] | pull_secrets:
        yield f"{installation.store.secret} is the store's Secret, which no workload may use. Remove it."
    for name in () if delivers else sorted(ours["Secret"].intersection(installation.deliver.allowed_secrets)):
        yield f"{name} is a Secret for delivery, with which an unproven model could be sent out. Remove it."
    secrets = installation.deliver.allowed_secrets if delivers else allowed.allowed_secrets
    for kind, names, permitted, setting in (
        ("Secret", ours["Secret"], secrets, f"{'deliver' if delivers else 'jobs'}.allowedSecrets"),
        (
            "Secret",
            pull_secrets.difference(installation.image_pull_secrets),
            allowed.allowed_secrets,
            "jobs.allowedSecrets",
        ),
        ("annotation", set(workload.annotations), allowed.allowed_annotations, "jobs.allowedAnnotations"),
        ("priority class", priority, allowed.allowed_priority_classes, "jobs.allowedPriorityClasses"),
        ("claim", ours["claim"], allowed.allowed_claims, "jobs.allowedClaims"),
        (
            "service account",
            ours["service account"],
            allowed.allowed_service_accounts,
            "jobs.allowedServiceAccounts",
        ),
    ):
        for name in sorted(names.difference(permitted)):
            yield f"The {kind} {name} is not allowed. Remove it, or have it added to the chart's {setting}."
    for label in filter(_RESERVED_LABEL.fullmatch, workload.labels):
        yield f"The label {label} is reserved. Remove it."
    for volume in workload.volumes:
        if any(PurePosixPath(volume.mount_path).is_relative_to(path) for path in _RESERVED_MOUNTS):
            yield f"{volume.mount_path} is reserved. Mount the volume elsewhere."
    for evaluator in evaluators if any(ours.values()) else ():
        for kind, theirs in _named(evaluator, installation).items():
            for name in sorted(ours[kind] & theirs):
                yield (
                    f"An evaluator also uses the {kind} {name}, so its keys or its held-out data could reach the "
                    f"trainer, or the trainer could alter its judge. Give the trainer a {kind} of its own."
                )


def _named(workload: Workload, installation: Installation) -> dict[str, set[str]]:
    """What its container can read, or act as."""
    references = (variable.value_from.secret_key_ref for variable in workload.env if variable.value_from)
    named = {
        "Secret": {volume.secret for volume in workload.volumes} | {each.name for each in references if each},
        "claim": {volume.claim for volume in workload.volumes} | {workload.cache},
        "service account": {workload.service_account_name} - {installation.jobs.service_account},
    }
    return {kind: set(filter(None, names)) for kind, names in named.items()}
