"""Text of a fixed form, which a laptop and an API server check by the same pattern."""

import re
from typing import Any

from pydantic import AfterValidator, Field


def patterned(
    pattern: str, max_length: int, expectation: str, *, flags: int = 0, may_be_secret: bool = False
) -> tuple[Any, Any]:
    """For `Annotated`: the CRD's pattern, and a check whose message people can read.

    An address that is refused `may_be_secret`, since it may hold a password. Its message then leaves it out.
    """

    def check(value: str) -> str:
        if len(value) > max_length or not re.fullmatch(pattern, value, flags):
            shown = "" if may_be_secret else f"{value[:70]!r} "
            raise ValueError(f"{shown}is not {expectation}.")
        return value

    schema: dict[str, Any] = {"pattern": f"^({pattern})$", "maxLength": max_length}
    return AfterValidator(check), Field(json_schema_extra=schema)
