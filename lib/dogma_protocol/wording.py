"""How values are put into words, the same in a terminal, in a report and in a statement."""

import json
from collections.abc import Mapping


def visible(text: str, kept: str = "") -> str:
    """Spells out control and direction characters but those `kept`. They could drive a terminal, or hide text."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in kept else ascii(c)[1:-1] for c in text)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{name} {json.dumps(value, ensure_ascii=False)}" for name, value in settings.items())
