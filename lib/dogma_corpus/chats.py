"""A conversation of a fine-tuning file as text, framed as the built-in model is asked."""

from typing import Any

FIELDS = ("messages", "conversations", "conversation")
_FRAMES = {"user": "Q: ", "human": "Q: ", "assistant": "A: ", "gpt": "A: ", "model": "A: "}


def text_of(turns: list[Any], field: str) -> str:
    """A line for each turn that says something. Raises ValueError if they are not turns."""
    lines = []
    for turn in turns:
        if not isinstance(turn, dict) or not isinstance(role := turn.get("role", turn.get("from")), str):
            raise ValueError(f"the field `{field}` is a list, but not of turns with a `role`. Correct it.")
        if said := _said(turn.get("content", turn.get("value")), field).strip():
            lines.append(_FRAMES.get(role.lower(), "") + said)
    return "\n".join(lines)


def _said(content: Any, field: str) -> str:
    """Of content in parts, those that are text."""
    if isinstance(content, list):
        return "\n".join(
            filter(None, (_said(p.get("text") if isinstance(p, dict) else p, field) for p in content))
        )
    if not isinstance(content, str | None):
        raise ValueError(f"a turn of `{field}` has content that is no text. Correct it.")
    return content or ""
