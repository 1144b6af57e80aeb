"""The published schemas and the reference say what the code does."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from dogma.api.resources import KINDS
from dogma.cli import reference
from dogma.cli.main import dogma
from dogma_protocol import schemas
from tests.infrastructure.tools import ROOT
from tests.own_model.support import validate_jobs, validator
from tests.support.resources import cycle, pointer


def test_the_schemas_are_up_to_date():
    published = {path.name: path.read_text() for path in (ROOT / "schemas").glob("*.json")}
    assert published == {f"{name}.schema.json": schemas.render(name) for name in schemas.SCHEMAS}, (
        "make generate"
    )
    for text in published.values():
        Draft202012Validator.check_schema(json.loads(text))


def test_the_reference_is_up_to_date():
    assert (ROOT / "docs/reference/api.md").read_text(encoding="utf-8") == reference.render(), "make generate"


def test_the_reference_has_every_field_and_command_and_no_dead_link():
    text = reference.render()
    for kind in KINDS.values():
        section = text.partition(f"\n## {kind.name}\n")[2].partition("\n## ")[0]
        for field in (*kind.spec.model_fields.values(), *kind.status.model_fields.values()):
            assert f"| `{field.alias}` |" in section
    assert all(f"### dogma {name}" in text for name, command in dogma.commands.items() if not command.hidden)
    headings = [heading.lower() for heading in re.findall(r"^#+ (.*)", text, re.MULTILINE)]
    assert all(headings.count(anchor) == 1 for anchor in re.findall(r"\]\(#(.*?)\)", text))


def test_the_protocol_page_names_every_field():
    page = (ROOT / "docs/reference/protocol.md").read_text(encoding="utf-8")
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", page))))
    for name in schemas.SCHEMAS:
        schema = validator(name).schema
        records = [schema, *schema.get("$defs", {}).values()]
        assert {field for record in records for field in record["properties"]} <= quoted


def test_the_toy_workloads_files_fit_the_schemas(laptop):
    laptop.run(pointer(), cycle(rounds=2))
    assert validate_jobs(laptop.folder / ".dogma") == {"train": 2, "challenge": 3}


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("trainer-result", {"hyperparameters": {}, "code_revision": "1"}),
        ("evaluator-result", {"metrics": {"accuracy": "0.9"}}),
        ("evaluator-result", {"metrics": {}, "probes": [{"name": "a", "seed": 1, "passed": "false"}]}),
        ("evaluator-result", {"metrics": {}, "failures": [{"class": "typo", "count": 1}]}),
        ("progress", {"done": 1, "total": 0}),
    ],
)
def test_a_schema_refuses_what_the_engine_could_not_use(name, document):
    assert len(list(validator(name).iter_errors(document))) == 1
