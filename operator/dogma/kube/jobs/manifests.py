"""The Job that runs a task, under restricted Pod Security.

`fetch` is an init container. The workload is an ordinary one, so that its pod is Ready, and `publish` waits
beside it for the operator's word that it has ended. Its processes have all ended by then, and can alter nothing.
"""

from dogma.api.resources import POINTER
from dogma.api.workload import Variable, Volume, Workload
from dogma.kube.runtime import objects
from dogma.kube.runtime.installation import Installation
from dogma.loop.runner import BUILT_IN_MODULES, Task
from dogma_protocol import pod
from dogma_protocol.jobs import Stage
from dogma_protocol.records import Json

FETCH, WORKLOAD, PUBLISH = "fetch", "workload", "publish"
RANK_KEY = "batch.kubernetes.io/job-completion-index"
_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_MASTER_PORT = 29500
_MAX_JOB_NAME = 52  # Leaves room for a pod's index and suffix within a host name.
_BACKSTOP_SECONDS = 7 * 86400  # We end and delete Jobs ourselves; this is for when we have been removed.
_TOKEN_FOLDER, _CACHE = "/var/run/secrets/dogma.dev", "/dogma/cache"
_FOLDERS = [{"name": "DOGMA_IN", "value": pod.INPUTS}, {"name": "DOGMA_OUT", "value": pod.OUTPUTS}]
_CA_FOLDER = "/etc/dogma-ca"


def job_name(pointer: str, task: Task) -> str:
    stage = task.job.stage
    readable = f"{stage}-{pointer if stage == 'audit' else task.subject}"
    return objects.bounded(readable, _MAX_JOB_NAME, distinct_by=f"{pointer} {task.id}")


def image_of(workload: Workload, stage: Stage, installation: Installation) -> str:
    images = installation.images
    built_in = {
        "audit": images.operator,
        "build": images.operator,
        "train": images.trainer_cuda if workload.gpus else images.trainer,
        "challenge": images.evaluator_cuda if workload.gpus else images.evaluator,
        "deliver": images.deliverer,
    }
    return workload.image or built_in[stage]


def job(owner: Json, task: Task, installation: Installation, store: str, entry: int) -> Json:
    """`entry` is the ledger's head, so that an operator that is behind it does not cancel this Job."""
    workload, name = task.workload, job_name(objects.key_name(owner), task)
    labels = (
        workload.labels | objects.MANAGED | {objects.JOB_LABEL: name, objects.STAGE_LABEL: task.job.stage}
    )
    labels[objects.POINTER_KEY] = objects.bounded(objects.key_name(owner))
    if task.job.stage in ("train", "challenge"):
        labels[objects.CANDIDATE_KEY] = objects.bounded(task.subject)
    annotations = installation.jobs.annotations | workload.annotations
    annotations |= {objects.POINTER_KEY: objects.key_name(owner), objects.JOB_ID_KEY: task.id}
    annotations[objects.SUBJECT_KEY] = task.subject
    pod_annotations = annotations | {
        "kubectl.kubernetes.io/default-container": WORKLOAD,
        "eks.amazonaws.com/skip-containers": WORKLOAD,
        "azure.workload.identity/skip-containers": WORKLOAD,
    }
    # No retries here: the operator starts an interrupted Job afresh, all its ranks together. The limit is per
    # index so that one rank's crash does not have its peers deleted, which would look like an interruption.
    ranks = {"completionMode": "Indexed", "completions": workload.nodes, "parallelism": workload.nodes}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": _metadata(owner, name)
        | {
            "labels": labels | ({_QUEUE_LABEL: workload.queue} if workload.queue else {}),
            "annotations": annotations
            | {objects.ENTRY_KEY: str(entry), objects.WORKLOAD_KEY: workload.identity()},
        },
        "spec": (ranks | {"backoffLimitPerIndex": 0} if workload.nodes > 1 else {"backoffLimit": 0})
        | {
            "activeDeadlineSeconds": workload.timeout_seconds + _BACKSTOP_SECONDS,
            "ttlSecondsAfterFinished": _BACKSTOP_SECONDS,
            "template": {
                "metadata": {"labels": labels, "annotations": pod_annotations},
                "spec": _pod(name, task, installation, store),
            },
        },
    }


def service(owner: Json, task: Task) -> Json:
    """Gives the ranks their host names. A rank may look for another before that one is Ready."""
    name = job_name(objects.key_name(owner), task)
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": _metadata(owner, name) | {"labels": objects.MANAGED},
        "spec": {
            "clusterIP": "None",
            "publishNotReadyAddresses": True,
            "selector": {objects.JOB_LABEL: name},
        },
    }


def variables_of(running: Json) -> dict[str, str]:
    """The literal values in a pod's workload, without our own folders."""
    env = workload_of(running)["env"]
    return {each["name"]: each.get("value", "").replace("$$", "$") for each in env if each not in _FOLDERS}


def workload_of(running: Json) -> Json:
    """In a Job that release 0.1.0 started, it is an init container."""
    containers = (*running["spec"]["containers"], *running["spec"].get("initContainers", []))
    return dict(next(each for each in containers if each["name"] == WORKLOAD))


def _metadata(owner: Json, name: str) -> Json:
    owners = objects.owned_by(owner.get("kind", POINTER.name), owner)
    return {"name": name, "namespace": owner["metadata"]["namespace"], "ownerReferences": owners}


def _pod(name: str, task: Task, installation: Installation, store: str) -> Json:
    workload = task.workload
    fetch, publish = (_our_container(step, task, installation, store) for step in (FETCH, PUBLISH))
    volumes: list[Json] = [{"name": folder, "emptyDir": {}} for folder in ("in", "out", "tmp", "our-tmp")]
    volumes.append({"name": "shm", "emptyDir": {"medium": "Memory"}})
    volumes += {volume["name"]: volume for volume in map(_volume, _mounted(workload))}.values()
    if installation.store.role_arn:
        token = {"serviceAccountToken": {"audience": "sts.amazonaws.com", "path": "token"}}
        volumes.append({"name": "web-identity", "projected": {"sources": [token]}})
    if installation.store.ca_config_map:
        volumes.append({"name": "store-ca", "configMap": {"name": installation.store.ca_config_map}})
    tolerations = [toleration.to_json() for toleration in workload.tolerations]
    if workload.gpus:
        tolerations.append(
            {"key": _gpu(workload, installation), "operator": "Exists", "effect": "NoSchedule"}
        )
    spec: Json = {
        "restartPolicy": "Never",
        "serviceAccountName": workload.service_account_name or installation.jobs.service_account,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {
            "runAsNonRoot": True,
            **dict.fromkeys(
                ("runAsUser", "runAsGroup", "fsGroup") if installation.user else (), installation.user
            ),
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "imagePullSecrets": [
            {"name": n} for n in dict.fromkeys(installation.image_pull_secrets + workload.image_pull_secrets)
        ],
        "priorityClassName": workload.priority_class_name or installation.jobs.priority_class_name,
        "nodeSelector": workload.node_selector,
        "tolerations": tolerations,
        "initContainers": [fetch],
        "containers": [_workload_container(name, task, installation), publish],
        "volumes": volumes,
    }
    if workload.node_affinity:
        terms = [{"matchExpressions": [requirement.to_json() for requirement in workload.node_affinity]}]
        spec["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
        }
    return spec | ({"subdomain": name} if workload.nodes > 1 else {})


def _our_container(step: str, task: Task, installation: Installation, store: str) -> Json:
    access = installation.store
    values = access.env | {"DOGMA_STORE": store, "DOGMA_JOB": task.id, "AWS_EC2_METADATA_DISABLED": "true"}
    mounts = [
        _mount("in", pod.INPUTS, step != FETCH),
        _mount("out", pod.OUTPUTS, True),
        _mount("our-tmp", "/tmp"),
    ]
    if access.role_arn:
        values |= {"AWS_ROLE_ARN": access.role_arn, "AWS_WEB_IDENTITY_TOKEN_FILE": f"{_TOKEN_FOLDER}/token"}
        mounts.append(_mount("web-identity", _TOKEN_FOLDER, True))
    if access.ca_config_map:
        mounts.append(_mount("store-ca", _CA_FOLDER, True))
    env = [*_FOLDERS, *_literal(values), _from_field("DOGMA_ATTEMPT", "metadata.uid")]
    return _container(step, installation.images.operator, read_only=True) | {
        "imagePullPolicy": installation.image_pull_policy,
        "command": ["python", "-m", pod.__name__, step],
        "env": env + ([_rank("DOGMA_RANK")] if task.workload.nodes > 1 else []),
        "envFrom": [{"secretRef": {"name": access.secret}}] if access.secret else [],
        "volumeMounts": mounts,
        "resources": installation.jobs.resources.transfer.to_json(),
    }


def _workload_container(job: str, task: Task, installation: Installation) -> Json:
    workload, stage = task.workload, task.job.stage
    values = {"HOME": "/tmp", "USER": "dogma", "PYTHONUNBUFFERED": "1"}
    values |= {"DOGMA_CACHE": _CACHE, "XDG_CACHE_HOME": _CACHE} if workload.cache else {}
    if stage == "train":
        values |= {"PET_NNODES": str(workload.nodes), "PET_NPROC_PER_NODE": str(max(workload.gpus, 1))}
    if workload.nodes > 1:
        values |= {"PET_MASTER_ADDR": f"{job}-0.{job}", "PET_MASTER_PORT": str(_MASTER_PORT)}
        # Another node may still be pulling its image or its data when torchrun would give up, after 900 s.
        values["PET_RDZV_CONF"] = f"timeout={workload.timeout_seconds}"
    values |= {"DOGMA_GPUS": str(workload.gpus)} if workload.gpus else {}
    env = [
        *_literal(values),
        *([_rank("PET_NODE_RANK")] if workload.nodes > 1 else []),
        *map(_variable, workload.env),
    ]
    own, defaults = workload.resources, installation.jobs.resources
    is_ours = stage in ("audit", "build") or (stage == "deliver" and workload.is_built_in)
    default = defaults.audit if is_ours else defaults.workload
    resources = (own if own.requests or own.limits else default).to_json()
    if workload.gpus:
        resources["limits"] |= {_gpu(workload, installation): str(workload.gpus)}
    container = _container(
        WORKLOAD, image_of(workload, stage, installation), read_only=workload.is_built_in
    ) | {
        "env": [*{variable["name"]: variable for variable in env}.values(), *_FOLDERS],
        "resources": resources,
        "volumeMounts": [
            *(
                _mount("in", pod.INPUTS, True),
                _mount("out", pod.OUTPUTS),
                _mount("tmp", "/tmp"),
                _mount("shm", "/dev/shm"),
            ),
            *(
                _mount(_volume(volume)["name"], volume.mount_path, volume.read_only)
                for volume in _mounted(workload)
            ),
        ],
    }
    if workload.image is None:
        container["imagePullPolicy"] = installation.image_pull_policy
    if workload.command or workload.image is None:
        container["command"] = [
            _escaped(word) for word in workload.command or ["python", "-m", BUILT_IN_MODULES[stage]]
        ]
    return container


def _container(name: str, image: str, *, read_only: bool) -> Json:
    security = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": read_only,
    }
    return {
        "name": name,
        "image": image,
        "securityContext": security,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _gpu(workload: Workload, installation: Installation) -> str:
    return workload.gpu_resource or installation.jobs.gpu_resource


def _mounted(workload: Workload) -> list[Volume]:
    cache = [Volume(mount_path=_CACHE, claim=workload.cache, read_only=False)] if workload.cache else []
    return workload.volumes + cache


def _volume(volume: Volume) -> Json:
    """Named by its source, since a pod cannot list one claim twice."""
    source: Json = {"persistentVolumeClaim": {"claimName": volume.claim}}
    if volume.config_map:
        source = {"configMap": {"name": volume.config_map, "defaultMode": 0o555}}
    elif volume.secret:
        source = {"secret": {"secretName": volume.secret}}
    return {"name": objects.bounded("user", distinct_by=str(source))} | source


def _mount(name: str, path: str, read_only: bool = False) -> Json:
    return {"name": name, "mountPath": path, "readOnly": read_only}


def _variable(variable: Variable) -> Json:
    if variable.value_from:
        return {"name": variable.name, "valueFrom": variable.value_from.to_json()}
    return _literal({variable.name: variable.value})[0]


def _literal(values: dict[str, str]) -> list[Json]:
    return [{"name": name, "value": _escaped(value)} for name, value in values.items()]


def _escaped(text: str) -> str:
    """The kubelet would expand $(NAME) and halve $$. A laptop does neither, and both must run the same."""
    return text.replace("$", "$$")


def _from_field(name: str, path: str) -> Json:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def _rank(name: str) -> Json:
    return _from_field(name, f"metadata.annotations['{RANK_KEY}']")
