"""What whoever installed the operator has decided. The Helm chart writes it as JSON."""

import os
from pathlib import Path

from dogma.api.common import ShortName
from dogma.api.workload import Resources
from dogma_protocol import documents
from dogma_protocol.errors import BadInputError
from dogma_protocol.records import Record


class Images(Record):
    operator: str
    trainer: str
    trainer_cuda: str
    evaluator: str
    evaluator_cuda: str
    deliverer: str


class StoreAccess(Record):
    """How our own containers in a Job's pod reach the store."""

    secret: str | None = None
    env: dict[str, str] = {}
    role_arn: str | None = None
    ca_config_map: str | None = None


class JobResources(Record):
    transfer: Resources = Resources(requests={"cpu": "50m", "memory": "128Mi"})
    audit: Resources = Resources()
    workload: Resources = Resources()  # For one that names none.


class JobSettings(Record):
    service_account: str = "dogma-job"
    allowed_service_accounts: list[str] = []
    allowed_secrets: list[str] = []
    allowed_claims: list[str] = []
    allowed_annotations: list[str] = []
    allowed_priority_classes: list[str] = []
    annotations: dict[str, str] = {}
    priority_class_name: str = ""
    resources: JobResources = JobResources()
    gpu_resource: str = "nvidia.com/gpu"
    pending_deadline_seconds: int = 1800


class DeliverSettings(Record):
    rollouts: bool = False
    allowed_secrets: list[str] = []


class OutboundSettings(Record):
    """What the operator may call, and with which Secrets, for `watch` and `notify`."""

    allowed_hosts: list[str] = []
    allowed_secrets: list[str] = []


class Installation(Record):
    namespaces: list[ShortName] = []  # Empty means all.
    images: Images
    image_pull_policy: str = "IfNotPresent"
    image_pull_secrets: list[str] = []
    store: StoreAccess = StoreAccess()
    jobs: JobSettings = JobSettings()
    deliver: DeliverSettings = DeliverSettings()
    outbound: OutboundSettings = OutboundSettings()
    vouches_for_requests: bool = False  # The chart's admission policy checks the name in each.
    user: int | None = 65532  # None where the cluster assigns one.
    address: str | None = None  # Default: all, of IPv4 and IPv6.
    health_port: int = 8080
    metrics_port: int = 9090
    resync_seconds: float = 120
    kept_candidates: int = 100  # Finished Candidate objects, for each Cycle. The ledger keeps them all.


def load() -> Installation:
    if not (path := os.environ.get("DOGMA_OPERATOR_CONFIG")) or not (found := documents.read(Path(path))):
        raise BadInputError(
            "DOGMA_OPERATOR_CONFIG names no settings. Install the operator with its Helm chart."
        )
    return found[0].parse(Installation)
