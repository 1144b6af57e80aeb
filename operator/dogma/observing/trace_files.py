"""Reads traces from JSON Lines, a line at a time."""

import json
from collections.abc import Iterator
from typing import IO

from dogma.observing.traces import Trace
from dogma_protocol import jobs
from dogma_protocol.errors import BadInputError, BadOutputError

MAX_LINE = 1 << 20
FIELDS = [field.alias or name for name, field in Trace.model_fields.items()]
_MOST_UNKNOWN_FIELDS = 10


def read(stream: IO[str], name: str, unknown: set[str]) -> Iterator[Trace]:
    """Other fields are their writer's business, but may be typing errors, so a few are put in `unknown`."""
    try:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise BadInputError(f"{name}:{number} is over {MAX_LINE:,} characters. Shorten its text.")
            if line.strip():
                yield _parse(line, f"{name}:{number}", unknown)
    except UnicodeDecodeError:
        raise BadInputError(f"{name} is not UTF-8 text. Decompress it, or save it as UTF-8.") from None


def _parse(line: str, place: str, unknown: set[str]) -> Trace:
    try:
        trace = jobs.parse_report(line.encode(), Trace, place)
    except BadOutputError as error:
        raise BadInputError(f"{error} Each line must be one JSON object. Nothing was recorded.") from None
    if len(unknown) < _MOST_UNKNOWN_FIELDS:
        others = sorted(json.loads(line.encode()).keys() - FIELDS)
        unknown.update(key[:60] for key in others[:_MOST_UNKNOWN_FIELDS])
    return trace
