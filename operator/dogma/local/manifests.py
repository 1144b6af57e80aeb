"""Reads resources from YAML files, and checks all that can be checked before anything is changed."""

import importlib.util
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic

from dogma.api.candidate import CandidateSpec
from dogma.api.common import GROUP
from dogma.api.cycle import CycleSpec
from dogma.api.pointer import PointerSpec
from dogma.api.resources import KINDS, Header, Resource, Spec
from dogma.api.workload import Workload
from dogma.local import environment, programs
from dogma.local.corpora import WrittenCorpus, is_corpus, parse
from dogma.loop.runner import Task
from dogma.loop.specs import Applied, Specs
from dogma_protocol import corpora, documents
from dogma_protocol.documents import Document, FieldPath
from dogma_protocol.errors import BadInputError
from dogma_protocol.store import Store

_LAPTOP_FIELDS = {"command", "env", "timeout"}


@dataclass(frozen=True)
class Written(Generic[Spec]):
    spec: Spec
    document: Document

    @property
    def folder(self) -> Path:
        return self.document.file.absolute().parent


@dataclass
class Loop:
    """A pointer, and what tries to pass it."""

    namespace: str
    name: str
    pointer: Written[PointerSpec]
    cycles: dict[str, Written[CycleSpec]] = field(default_factory=dict)
    candidates: dict[str, Written[CandidateSpec]] = field(default_factory=dict)
    secrets: Collection[str] = ()  # The variables that any workload in the same files takes from a Secret.

    @property
    def parallelism(self) -> int:
        return sum(cycle.spec.parallelism for cycle in self.cycles.values()) + len(self.candidates)

    def specs(self) -> Specs:
        """Scripts are identified anew each time, so that one edited during a run counts as changed."""
        spec = self.pointer.spec
        return Specs(
            pointer=Applied(spec, programs.identify(spec.evaluator, "challenge", self.pointer.folder)),
            request=spec.request,
            cycles={
                n: Applied(c.spec, programs.identify(c.spec.trainer, "train", c.folder))
                for n, c in self.cycles.items()
            },
            candidates={
                n: Applied(c.spec, programs.identify(c.spec.trainer, "train", c.folder))
                for n, c in self.candidates.items()
            },
        )

    def folder_of(self, task: Task) -> Path:
        if task.job.stage != "train":
            return self.pointer.folder
        return (self.cycles[task.cycle] if task.cycle else self.candidates[task.subject]).folder

    def workloads(self) -> Iterator[tuple[Document, FieldPath, Workload]]:
        yield self.pointer.document, ("spec", "evaluator"), self.pointer.spec.evaluator
        for written in self._recipes():
            yield written.document, ("spec", "trainer"), written.spec.trainer

    def corpora(self) -> Iterator[tuple[Document, FieldPath, str]]:
        yield self.pointer.document, ("spec", "heldOut"), self.pointer.spec.held_out
        for written in self._recipes():
            yield written.document, ("spec", "data"), written.spec.data

    def _recipes(self) -> list[Written[Any]]:
        return [*self.cycles.values(), *self.candidates.values()]


@dataclass
class Manifests:
    loops: list[Loop] = field(default_factory=list)
    corpora: list[WrittenCorpus] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def builds(self, namespace: str) -> list[tuple[WrittenCorpus, str]]:
        """A corpus that names no namespace is built in that of each pointer."""
        ours = list(dict.fromkeys(loop.namespace for loop in self.loops)) or [namespace]
        return [
            (each, space) for each in self.corpora for space in ([each.namespace] if each.namespace else ours)
        ]

    def require_corpora(self, store: Store, coming: Sequence[tuple[WrittenCorpus, str]] = ()) -> None:
        """`coming` are still to be built. One without a `version` may come to have any."""
        for loop in self.loops:
            built = [each.content for each, namespace in coming if namespace == loop.namespace]
            for document, path, reference in loop.corpora():
                name, _, version = reference.partition(":")
                if any(c.name == name and version in (c.version or version, corpora.LATEST) for c in built):
                    continue
                try:
                    corpora.require(store, reference, loop.namespace)
                except BadInputError as error:
                    raise BadInputError(document.blame(path, str(error))) from None


def read(paths: Sequence[Path], namespace: str) -> Manifests:
    manifests = Manifests()
    found: dict[tuple[str, str, str], Written[Any]] = {}
    for document in (document for file in _files(paths) for document in documents.read(file)):
        data = document.data if isinstance(document.data, dict) else {}
        if is_corpus(document):
            manifests.corpora.append(parse(document))
        elif _belongs_to_kubernetes(data):
            manifests.notices.append(
                document.blame((), f"{data['kind']} means nothing on a laptop, so it is ignored.")
            )
        else:
            kind = KINDS[document.parse(Header).kind]
            resource = document.parse(Resource[kind.spec])  # type: ignore[name-defined]
            key = (kind.name, resource.metadata.namespace or namespace, resource.metadata.name)
            if first := found.get(key):
                message = f"{kind.name} {key[2]} is also in {first.document.file}. Keep one."
                raise BadInputError(document.blame(("metadata", "name"), message))
            found[key] = Written(resource.spec, document)

    loops = {key[1:]: Loop(*key[1:], written) for key, written in found.items() if key[0] == "LivePointer"}
    for (kind_name, space, name), written in found.items():
        if kind_name != "LivePointer":
            if not (loop := loops.get((space, written.spec.live_pointer))):
                message = (
                    f"no LivePointer {written.spec.live_pointer} is in these files for namespace {space}."
                )
                raise BadInputError(
                    written.document.blame(("spec", "livePointer"), f"{message} Pass its file too.")
                )
            (loop.cycles if kind_name == "Cycle" else loop.candidates)[name] = written
    if not (loops or any(each.is_resource for each in manifests.corpora)):
        names = ", ".join(map(str, paths))
        raise BadInputError(f"{names}: holds no LivePointer. `dogma init DIR` writes an example.")
    workloads = [workload for loop in loops.values() for *_, workload in loop.workloads()]
    workloads += [target.workload for loop in loops.values() for target in loop.pointer.spec.deliver]
    secrets = set[str]().union(*map(environment.secrets_of, workloads))
    manifests.loops = [replace(loop, secrets=secrets) for loop in loops.values()]
    manifests.notices += [
        note for loop in manifests.loops for use in loop.workloads() for note in _check(*use)
    ]
    return manifests


def _files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        listed = sorted(path.glob("[!.]*")) if path.is_dir() else None
        files += [path] if listed is None else [f for f in listed if f.suffix.lower() in (".yaml", ".yml")]
    return list({os.path.realpath(file): file for file in files}.values())


def _belongs_to_kubernetes(data: dict[str, Any]) -> bool:
    kind, api_version = str(data.get("kind", "")).lower(), str(data.get("apiVersion", GROUP)).lower()
    return bool(kind) and "dogma" not in api_version and kind not in (name.lower() for name in KINDS)


def _check(document: Document, path: FieldPath, workload: Workload) -> Iterator[str]:
    if workload.image and not workload.command:
        message = "a laptop cannot run an image. Add the `command` to run here, or remove `image` for the built-in one."
        raise BadInputError(document.blame((*path, "image"), message))
    if workload.is_built_in and not importlib.util.find_spec("torch"):
        message = f"the built-in {path[-1]} needs torch. Install dogma-operator with its [train] extra."
        raise BadInputError(document.blame(path, message))
    ignored = [name for name in workload.model_dump(exclude_defaults=True) if name not in _LAPTOP_FIELDS]
    ignored += [
        f"valueFrom of {variable.name}"
        for variable in workload.env
        if variable.value_from and variable.name not in os.environ
    ]
    if ignored:
        yield document.blame(path, f"ignored on a laptop: {', '.join(ignored)}.")
