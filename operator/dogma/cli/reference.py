"""Generates the reference from the pydantic models and click: `python -m dogma.cli.reference docs/reference/api.md`."""

import inspect
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from dogma.api.common import API_VERSION
from dogma.api.resources import KINDS
from dogma.cli.main import dogma
from dogma_protocol.records import Json, plain_numbers

_INTRODUCTION = f"""\
<!-- Generated from operator/dogma/api and operator/dogma/cli by `make generate`. Do not edit. -->
# Reference

The fields of the resources (`apiVersion: {API_VERSION}`, namespaced), and every command. On a cluster,
`kubectl explain cycle.spec` gives the same descriptions. The files that a workload reads and writes are in
[protocol.md](protocol.md).

[LivePointer](#livepointer) · [Cycle](#cycle) · [Candidate](#candidate) · [Corpus](#corpus) · [Types](#types) ·
[Commands](#commands)"""
_SHARED_OPTIONS = {
    "store": "[--store PATH]",
    "namespace": "[-n NAME]",
    "context": "[--context NAME]",
    "output": "[-o json]",
}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_SIZES = {"Length": "characters", "Items": "items", "Properties": "keys"}


def render() -> str:
    return "\n\n".join([_INTRODUCTION, *_resources(), *_commands()]) + "\n"


def _resources() -> Iterator[str]:
    types: Json = {}
    for kind in KINDS.values():
        yield f"## {kind.name}"
        for part, model in (("spec", kind.spec), ("status", kind.status)):
            schema = model.model_json_schema()
            types |= schema.get("$defs", {})
            yield from _record(f"{kind.name} {part}", schema)
    yield "## Types"
    for name in sorted(types):
        yield from _record(name, types[name])


def _record(title: str, schema: Json) -> Iterator[str]:
    yield f"### {title}"
    if description := schema.get("description"):
        yield description
    rows = (
        (
            f"`{name}`",
            _type(field),
            "required" if name in schema.get("required", []) else _default(field.get("default")),
            field.get("description", ""),
        )
        for name, field in schema["properties"].items()
    )
    yield _table(["field", "type", "default", "meaning"], rows)
    if rules := schema.get("x-kubernetes-validations"):
        yield "\n".join(f"- Rule: {rule['message']}." for rule in rules)


def _type(field: Json) -> str:
    if "anyOf" in field:
        outer = {key: value for key, value in field.items() if key != "anyOf"}
        return " or ".join(_type(branch | outer) for branch in field["anyOf"] if branch.get("type") != "null")
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "enum" in field or "const" in field:
        return ", ".join(f"`{value}`" for value in field.get("enum") or [field["const"]])
    if "items" in field:
        name = f"list of {_type(field['items'])}"
    elif isinstance(values := field.get("additionalProperties"), dict):
        name = f"map to {_type(values)}"
    else:
        name = field.get("type", "integer or string" if "pattern" in field else "one value, or a list")
    limits = [f"{sign} {_number(field[key])}" for key, sign in _BOUNDS.items() if key in field]
    for key, unit in _SIZES.items():
        if most := field.get(f"max{key}"):
            least = field.get(f"min{key}")
            limits.append(f"{f'{least}' if least else 'up'} to {most:,} {unit}")
    return f"{name} ({', '.join(limits)})" if limits else name


def _number(value: float) -> str:
    return f"{plain_numbers(value):,}"


def _default(value: object) -> str:
    # A record's own defaults stand in its own table.
    if value is None or isinstance(value, dict) or value in ("", []):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(plain_numbers(value))}`"


def _commands() -> Iterator[str]:
    yield "## Commands"
    yield inspect.cleandoc(dogma.help or "").partition("\n\n")[2]
    yield "`kubectl dogma` is the same command against the current context. These options are common:"
    found = list(_below(click.Context(dogma, info_name="dogma")))
    options = {p.name: (p, c) for c in found for p in c.command.params if _is_shared(p)}
    yield _options(options[name] for name in _SHARED_OPTIONS)
    for context in found:
        command = context.command
        usage = [piece for piece in command.collect_usage_pieces(context) if piece != command.options_metavar]
        shared = [_in_brief(p) for p in command.params if _is_shared(p)]
        yield f"### {context.command_path}"
        yield f"```\n{' '.join([context.command_path, *usage, *shared])}\n```"
        yield re.sub(r"\x08\n", "", inspect.cleandoc(command.help or "").partition("\f")[0])
        own = [p for p in command.params if isinstance(p, click.Option) and not _is_shared(p)]
        if own:
            yield _options((parameter, context) for parameter in own)


def _below(context: click.Context) -> Iterator[click.Context]:
    if not isinstance(group := context.command, click.Group):
        yield context
        return
    for name, command in group.commands.items():
        yield from _below(click.Context(command, context, name))


def _is_shared(parameter: click.Parameter) -> bool:
    return isinstance(parameter, click.Option) and parameter.name in _SHARED_OPTIONS


def _in_brief(parameter: click.Parameter) -> str:
    if isinstance(parameter.type, click.Choice):
        return f"[-o {'|'.join(parameter.type.choices[1:])}]"
    return _SHARED_OPTIONS[str(parameter.name)]


def _options(options: Iterable[tuple[click.Parameter, click.Context]]) -> str:
    records = filter(None, (parameter.get_help_record(context) for parameter, context in options))
    return _table(["option", "meaning"], ((f"`{usage}`", meaning) for usage, meaning in records))


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(headings), "|" + "---|" * len(headings), *map(line, rows)])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(render(), encoding="utf-8")
