"""What can be checked of every Markdown file without running it."""

import json
import os
import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from dogma.api.resources import KINDS, Resource
from dogma.local import corpora
from dogma_protocol import documents
from tests.infrastructure.tools import ROOT
from tests.manual.pages import FENCE, MANUAL, blocks

PAGES = sorted(
    [*ROOT.glob("*.md"), *(p for top in ("docs", "examples", "tests") for p in (ROOT / top).rglob("*.md"))]
)
SOURCE = {"name": "a", "path": "a.fa", "kind": "dna", "provenance": "synthetic"}
# The least that each kind needs, for a block that shows only some of its fields.
SPECS = {
    "LivePointer": {"heldOut": "a:1"},
    "Cycle": {"livePointer": "a", "data": "a:1"},
    "Candidate": {"livePointer": "a", "data": "a:1"},
    "Corpus": {"name": "a", "sources": [SOURCE]},
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub derives them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_link_leads_somewhere(page):
    dead = [
        f"{os.path.relpath(file, ROOT)}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert dead == []


def test_the_index_leads_to_every_page():
    index = MANUAL / "README.md"
    assert set(MANUAL.rglob("*.md")) - {file for file, _ in links(index)} == {index}


def check_chart_values(values):
    schema = json.loads((ROOT / "helm/dogma/values.schema.json").read_text())
    errors = Draft202012Validator(schema).iter_errors(values)
    assert [error.message for error in errors if error.validator != "required"] == []


def as_resource(data):
    """A resource, completed if the block shows only part of one. None for the chart's values."""
    if "apiVersion" in data:
        return data
    fields = data.get("spec", data)
    for kind in [data["kind"]] if "kind" in data else SPECS:
        known = {field.alias for field in KINDS[kind].spec.model_fields.values()}
        if "kind" in data or fields.keys() <= known:
            header = {"apiVersion": "dogma.dev/v1alpha1", "kind": kind, "metadata": {"name": "a"}}
            spec = SPECS[kind] | fields
            return header | {"metadata": {"name": spec.get("name", "a")}, "spec": spec}
    return None


@each_page
def test_every_yaml_block_is_valid(page, tmp_path):
    for data in (data for block in blocks(page, "yaml") for data in yaml.safe_load_all(block)):
        resource = as_resource(data)
        if resource is None:
            check_chart_values(data)
        elif "dogma" in resource["apiVersion"]:
            (file := tmp_path / "block.yaml").write_text(yaml.safe_dump(resource))
            [document] = documents.read(file)
            if corpora.is_corpus(document):
                corpora.parse(document)
            else:
                document.parse(Resource[KINDS[resource["kind"]].spec])
