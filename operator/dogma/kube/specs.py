"""Turns custom resources into the engine's specs."""

import json
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from operator import attrgetter
from typing import TypeVar

from pydantic import ValidationError

from dogma.api.candidate import CandidateSpec
from dogma.api.cycle import CycleSpec
from dogma.api.pointer import PointerSpec, Request
from dogma.api.workload import Workload
from dogma.followers.queue import Key
from dogma.kube.jobs import admission, manifests
from dogma.kube.runtime.client import CONFIG_MAPS, CORPORA, CYCLES, POINTERS
from dogma.kube.runtime.cluster import Cluster
from dogma.kube.runtime.objects import CORPUS_PREFIX, name_of, time_of, version_of
from dogma.loop.specs import Applied, Specs, Unusable
from dogma.rules.policy import Program
from dogma_protocol import documents
from dogma_protocol.corpora import LATEST
from dogma_protocol.records import Json, Record, canonical, digest_of

S = TypeVar("S", bound=Record)


class SpecReader:
    """Lives for one reconcile, during which it reads the Cycles and each ConfigMap once."""

    def __init__(self, cluster: Cluster, key: Key, candidates: dict[str, Json]) -> None:
        self._cluster, self._key, self._candidates = cluster, key, candidates
        self._config_maps = ConfigMaps(cluster, key[0])
        self._cached: Json | None = None
        self._pointer: Json | None = None

    def read(self) -> Specs:
        if (cached := self._cluster.cache.get(POINTERS, self._key, self._key[1])) is not self._cached:
            self._cached = self._pointer = cached
        if (body := self._pointer) is None:
            return self._others
        parsed = parse(Request, json.dumps(body["spec"].get("request")))
        request = parsed if isinstance(parsed, Request) else None
        return replace(self._others, pointer=self._applied(PointerSpec, body), request=request)

    def refresh(self) -> bool:
        """Asks the API server for the pointer, and says whether its spec differs from the one last read."""
        before, self._pointer = self._pointer, self._cluster.client.get(POINTERS, *self._key)
        if self._pointer:
            self._cluster.cache.put(POINTERS, self._pointer, notify=False)
        self._cached = self._cluster.cache.get(POINTERS, self._key, self._key[1])
        return (before and version_of(before)) != (self._pointer and version_of(self._pointer))

    @cached_property
    def _others(self) -> Specs:
        cycles = self._cluster.cache.of(CYCLES, self._key)
        return Specs(
            cycles={name: self._applied(CycleSpec, body) for name, body in cycles.items()},
            candidates={name: self._applied(CandidateSpec, body) for name, body in self._candidates.items()},
        )

    def _applied(self, kind: type[S], body: Json) -> Applied[S] | Unusable:
        spec, metadata = parse(kind, json.dumps(body["spec"])), body["metadata"]
        if not isinstance(spec, kind):
            return Unusable("InvalidSpec", str(spec), version_of(body))
        is_pointer = isinstance(spec, PointerSpec)
        workload, data = attrgetter(*(("evaluator", "held_out") if is_pointer else ("trainer", "data")))(spec)
        program = self._awaiting(data) or self._program(workload, is_pointer)
        if isinstance(program, Unusable):
            return replace(program, version=version_of(body))
        return Applied(spec, program, metadata["generation"], time_of(metadata["creationTimestamp"]))

    def _awaiting(self, reference: str) -> Unusable | None:
        """Until a Corpus is built, `latest` could be a shared corpus of its name, which may be another team's."""
        name, _, version = reference.partition(":")
        body = self._cluster.cache.owner((self._key[0], CORPUS_PREFIX + name))
        if body is None or version != LATEST or body.get("status", {}).get("version"):
            return None
        return Unusable("UnknownCorpus", f"The Corpus {name} has no version yet. Its status says why.")

    def _program(self, workload: Workload, is_evaluator: bool) -> Program | Unusable:
        installation, namespace = self._cluster.installation, self._key[0]
        evaluators = () if is_evaluator else self._cluster.evaluators(namespace)
        refusal = admission.refusal(workload, installation, evaluators)
        if refusal := refusal or (None if is_evaluator else self._reaching_sources(workload)):
            return Unusable("WorkloadRefused", refusal)
        # A script in a ConfigMap decides results as much as one in the image does.
        if isinstance(contents := self._config_maps.read_by(workload), Unusable):
            return contents
        return Program(
            # An upgrade of the built-in trainer is no change by the user; one of the evaluator is a new policy.
            image=manifests.image_of(workload, "challenge", installation) if is_evaluator else workload.image,
            command=workload.command,
            env=workload.env,
            files=digest_of(canonical(contents)) if contents else None,
        )

    def _reaching_sources(self, trainer: Workload) -> str | None:
        """A Corpus's sources hold its held-out rows too."""
        ours = _mounts(trainer)
        for body in self._cluster.cache.everywhere(CORPORA, self._key[0]) if ours else ():
            spec = body["spec"]
            theirs = {("Secret", spec.get("s3", {}).get("secret"))}
            for volume in spec.get("volumes", []):
                theirs |= {("claim", volume.get("claim")), ("ConfigMap", volume.get("configMap"))}
            for kind, name in sorted(ours & theirs):
                return (
                    f"The Corpus {name_of(body)} reads its sources through the {kind} {name}, so its held-out data "
                    f"could reach the trainer. Give the trainer a {kind} of its own."
                )
        return None


class ConfigMaps:
    """Those of one namespace, each read once."""

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._get = cache(partial(cluster.client.get, CONFIG_MAPS, namespace))

    def read_by(self, workload: Workload) -> dict[str, Json] | Unusable:
        """What each of them holds."""
        contents = {}
        for name in sorted(name for kind, name in _mounts(workload) if kind == "ConfigMap"):
            if (body := self._get(name)) is None:
                return Unusable("ConfigMapMissing", f"The ConfigMap {name} does not exist. Create it.")
            contents[name] = body.get("data", {}) | body.get("binaryData", {})
        return contents


def _mounts(workload: Workload) -> set[tuple[str, str]]:
    named = [("claim", workload.cache)]
    for volume in workload.volumes:
        named += [("Secret", volume.secret), ("claim", volume.claim), ("ConfigMap", volume.config_map)]
    for source in filter(None, (variable.value_from for variable in workload.env)):
        keys = (("Secret", source.secret_key_ref), ("ConfigMap", source.config_map_key_ref))
        named += [(kind, key.name) for kind, key in keys if key]
    return {(kind, name) for kind, name in named if name}


@lru_cache(4096)
def parse(kind: type[Record], text: str) -> Record | str:
    try:
        return documents.validate(kind, json.loads(text))
    except ValidationError as error:
        path, message = documents.explain(kind, error.errors()[0])
        return f"{documents.dotted(('spec', *path))}: {message}"
