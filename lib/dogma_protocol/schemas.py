"""Generates the job protocol's JSON Schemas from its models: `python -m dogma_protocol.schemas schemas`."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from dogma_protocol.messages import (
    ChallengeRequest,
    ChallengeResult,
    DeliverRequest,
    DeliverResult,
    Progress,
    TrainRequest,
    TrainResult,
)
from dogma_protocol.records import Record, plain_numbers

# By file name: the model, where the file is, and the fields without which no contract can be passed.
SCHEMAS: dict[str, tuple[type[Record], str, list[str]]] = {
    "trainer-request": (TrainRequest, "A trainer's $DOGMA_IN/request.json", []),
    "trainer-result": (
        TrainResult,
        "A trainer's $DOGMA_OUT/result.json",
        ["hyperparameters", "codeRevision"],
    ),
    "evaluator-request": (ChallengeRequest, "An evaluator's $DOGMA_IN/request.json", []),
    "evaluator-result": (ChallengeResult, "An evaluator's $DOGMA_OUT/result.json", ["metrics"]),
    "deliverer-request": (DeliverRequest, "A deliverer's $DOGMA_IN/request.json", []),
    "deliverer-result": (DeliverResult, "A deliverer's $DOGMA_OUT/result.json", []),
    "progress": (Progress, "A workload's $DOGMA_OUT/progress.json", []),
}


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        # A later release may add keys to a request, which must not break a workload that validates it.
        return {
            key: rule for key, rule in super().model_schema(schema).items() if key != "additionalProperties"
        }


def render(name: str) -> str:
    model, title, needed = SCHEMAS[name]
    schema = model.model_json_schema(schema_generator=_Generator)
    header = {
        "$schema": _Generator.schema_dialect,
        "$comment": "Generated from lib/dogma_protocol/messages.py by `make generate`. Do not edit.",
    }
    required = [*schema.get("required", []), *needed]
    return (
        json.dumps(plain_numbers(header | schema | {"title": title, "required": required}), indent=2) + "\n"
    )


if __name__ == "__main__":
    for each in SCHEMAS:
        Path(sys.argv[1], f"{each}.schema.json").write_text(render(each))
