"""Sets one value in YAML or JSON text. The parser only finds its place, so every other byte stays."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from dogma_protocol.errors import BadInputError

# What no parser, of YAML 1.1 or 1.2, takes for anything but text.
_PLAIN = re.compile(r"(?!(y|n|yes|no|on|off|true|false|null)$)[a-z][-\w./@]*(:[-\w./@]+)*", re.I | re.ASCII)
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")  # Unescaped, as JSON allows.
_ALIAS = "alias"


class _Composer(yaml.SafeLoader):
    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        """An alias stays one: to follow it would change the value at its anchor, and all its other uses."""
        if not self.check_event(yaml.AliasEvent):
            return super().compose_node(parent, index)
        event = self.get_event()  # type: ignore[no-untyped-call]
        return yaml.ScalarNode(_ALIAS, "", event.start_mark, event.end_mark)


def with_value(text: str, key: str, value: str, name: str) -> str:
    """`name` is the file's, for messages."""
    # PyYAML refuses the tabs that JSON allows anywhere, and YAML after a line's first word.
    is_json = text.lstrip("\ufeff \t\r\n")[:1] in ("{", "[")
    spaced = re.sub(r"\t" if is_json else r"(?<=\S)[ \t]+", lambda found: " " * len(found[0]), text)
    try:
        documents = list(yaml.compose_all(spaced, _Composer))
    except yaml.YAMLError as error:
        raise BadInputError(
            f"{name} is neither YAML nor JSON: {error}. Name a plain file, not a template."
        ) from None
    steps = [re.sub(r"\\(.)", r"\1", step) for step in re.findall(r"(?:[^.\\]|\\.)+", key)]
    found = [each for document in documents for each in _find(document, steps)]
    found = found or list(_find(yaml.SequenceNode("", documents), steps))
    if not found:
        raise BadInputError(f"{name} has no {key}. Add it with any value, or correct the target's `key`.")
    if len(found) > 1:
        raise BadInputError(
            f"{name} has {key} {len(found)} times. Keep one, or choose with a step such as kind=Deployment."
        )
    node, is_in_flow = found[0]
    if not isinstance(node, yaml.ScalarNode) or node.tag == _ALIAS or node.style in ("|", ">"):
        raise BadInputError(
            f"{key} in {name} is a list, a mapping, an alias or a block. Make it a plain value."
        )
    # A node begins with its anchor and its tag, which stay.
    end = node.end_mark.index
    scalars: Iterator[Any] = (token for token in yaml.scan(spaced) if isinstance(token, yaml.ScalarToken))
    start = next((token.start_mark.index for token in scalars if token.end_mark.index == end), end)
    return f"{text[:start]}{' ' * (start == end)}{_written(value, node, is_in_flow)}{text[end:]}"


def _find(
    node: yaml.Node, steps: Sequence[str], is_in_flow: bool = False
) -> Iterator[tuple[yaml.Node, bool]]:
    if not steps:
        yield node, is_in_flow
    elif isinstance(node, yaml.CollectionNode):
        for child in _children(node, steps[0]):
            yield from _find(child, steps[1:], bool(node.flow_style))


def _children(node: yaml.Node, step: str) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for name, child in node.value if name.value == step]
    field, is_selector, wanted = step.partition("=")
    if is_selector:
        return [
            item for item in node.value if any(n.value == wanted for n, _ in _find(item, field.split(".")))
        ]
    return [item for position, item in enumerate(node.value) if str(position) == step]


def _written(value: str, old: yaml.ScalarNode, is_in_flow: bool) -> str:
    """Quoted as the old value was. A number stays a number, and all else is text."""
    if old.tag.endswith(":int") and re.fullmatch("0|[1-9][0-9]*", value):
        return value
    if old.style is None and not is_in_flow and _PLAIN.fullmatch(value):
        return value
    if old.style == "'" and value.isprintable():
        return "'" + value.replace("'", "''") + "'"
    return _NOT_IN_YAML.sub(lambda found: json.dumps(found[0])[1:-1], json.dumps(value, ensure_ascii=False))
