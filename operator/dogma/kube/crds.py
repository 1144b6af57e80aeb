"""Generates the CustomResourceDefinitions from the pydantic models: `python -m dogma.kube.crds crds`."""

import sys
from pathlib import Path
from typing import Any

import yaml

from dogma.api.common import GROUP, VERSION
from dogma.api.resources import CANDIDATE, CORPUS, CYCLE, KINDS, POINTER, Kind
from dogma_protocol.records import Json, Record, plain_numbers

_HEADER = "# Generated from operator/dogma/api by `make generate`. Do not edit.\n"
_DESCRIPTIONS = {
    POINTER: "A LivePointer names the live model, and moves only when all eight gates are green.",
    CYCLE: "A Cycle proposes Candidates for a LivePointer, each by one bounded mutation.",
    CANDIDATE: "A Candidate is one model on its way from a proposal to a verdict.",
    CORPUS: "A Corpus declares data, which is built into a new version whenever its sources change.",
}
_SHORT_NAMES = {POINTER: ["lp"], CYCLE: ["cyc"], CANDIDATE: ["cand"], CORPUS: ["corp"]}
# Name, type, path, and whether it shows only with -o wide.
_COLUMNS = {
    POINTER: [
        ("Live", "string", ".status.live.candidate", False),
        ("J", "number", ".status.live.objective", False),
        ("Revision", "integer", ".status.revision", False),
        ("Pinned", "boolean", ".status.pinned", False),
        ("Held", "string", ".status.heldNames", False),
        ("Contract", "string", ".spec.contract.name", False),
        ("Stalled", "string", '.status.conditions[?(@.type=="Stalled")].status', False),
        ("Previous", "string", ".status.previous.candidate", True),
        ("Checkpoint", "string", ".status.live.checkpoint", True),
    ],
    CYCLE: [
        ("Pointer", "string", ".spec.livePointer", False),
        ("Phase", "string", ".status.phase", False),
        ("Reason", "string", ".status.reason", False),
        ("Round", "integer", ".status.round", False),
        ("Promoted", "integer", ".status.promoted", False),
        ("Rejected", "integer", ".status.rejected", False),
        ("Failed", "integer", ".status.failed", False),
        ("Progress", "string", ".status.inFlight[0].progress", False),
        ("Next", "string", ".status.nextTick", True),
        ("Message", "string", ".status.message", True),
    ],
    CANDIDATE: [
        ("Phase", "string", ".status.phase", False),
        ("Reason", "string", ".status.reason", False),
        ("J", "number", ".status.objective", False),
        ("Mutation", "string", ".status.mutation", False),
        ("Parent", "string", ".spec.parent", False),
        ("Progress", "string", ".status.progress", False),
        ("Pointer", "string", ".spec.livePointer", True),
        ("Message", "string", ".status.message", True),
    ],
    CORPUS: [
        ("Version", "string", ".status.version", False),
        ("Phase", "string", ".status.phase", False),
        ("Train", "integer", ".status.sizes.train", False),
        ("Test", "integer", ".status.sizes.test", False),
        ("Real", "number", ".status.realShare", False),
        ("Newest", "date", ".status.newestData", False),
        ("Checked", "date", ".status.lastCheck", False),
        ("Next", "string", ".status.nextCheck", True),
        ("Message", "string", ".status.message", True),
    ],
}


def definition(kind: Kind) -> Json:
    columns = [*_COLUMNS[kind], ("Age", "date", ".metadata.creationTimestamp", False)]
    schema = {
        "type": "object",
        "description": _DESCRIPTIONS[kind],
        "required": ["spec"],
        "properties": {
            # A Corpus refuses some fields where they have no effect, so none may be filled in.
            "spec": schema_of(kind.spec, defaults=kind != CORPUS),
            "status": schema_of(kind.status, defaults=False),
        },
    }
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": name, "type": type_, "jsonPath": path} | ({"priority": 1} if wide else {})
            for name, type_, path, wide in columns
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    names = {
        "kind": kind.name,
        "plural": kind.plural,
        "singular": kind.name.lower(),
        "shortNames": _SHORT_NAMES[kind],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": names | {"categories": ["dogma"]},
            "versions": [version],
        },
    }


def schema_of(model: type[Record], *, defaults: bool) -> Json:
    """pydantic's JSON Schema, in the structural subset of OpenAPI that a CRD allows."""
    schema = model.model_json_schema()
    return _structural(schema, schema.pop("$defs", {}), defaults)


def render(kind: Kind) -> str:
    return _HEADER + yaml.dump(plain_numbers(definition(kind)), Dumper=_Dumper, sort_keys=False, width=110)


def _structural(node: Json, definitions: Json, defaults: bool) -> Json:
    node = dict(node)
    if "anyOf" in node:
        (branch,) = (branch for branch in node.pop("anyOf") if branch.get("type") != "null")
        node = branch | node
    if "$ref" in node:
        node = definitions[node.pop("$ref").rpartition("/")[2]] | node
    for key in ("title", "propertyNames"):
        node.pop(key, None)
    if node.get("default") is None or not defaults:
        node.pop("default", None)
    elif "properties" in node:
        node["default"] = {
            name: value for name, value in node["default"].items() if value not in (None, [], {})
        }
    elif node["default"] in ([], {}):
        del node["default"]
    if "const" in node:
        node["enum"] = [node.pop("const")]
    for bound in ("Minimum", "Maximum"):
        if f"exclusive{bound}" in node:
            node[bound.lower()], node[f"exclusive{bound}"] = node[f"exclusive{bound}"], True
    values = node.pop("additionalProperties", None)
    if values is True:
        node["x-kubernetes-preserve-unknown-fields"] = True
    elif values:
        node["additionalProperties"] = _structural(values, definitions, defaults)
    if "items" in node:
        node["items"] = _structural(node["items"], definitions, defaults)
    if "properties" in node:
        node["properties"] = {
            name: _structural(each, definitions, defaults) for name, each in node["properties"].items()
        }
    return node


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


if __name__ == "__main__":
    for each in KINDS.values():
        Path(sys.argv[1], f"{each.plural}.{GROUP}.yaml").write_text(render(each))
