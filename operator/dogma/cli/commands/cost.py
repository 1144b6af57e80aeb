"""`dogma usage`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from dogma.cli import sources
from dogma.cli.options import output_option, place_options
from dogma_protocol.errors import BadInputError

if TYPE_CHECKING:
    from rich.console import RenderableType


@click.command()
@click.argument("pointer", required=False)
@place_options
@output_option
def usage(pointer: str | None, output: str) -> None:
    """Show CPU and GPU hours by Cycle and by outcome, for one pointer or all of the namespace.

    With -o json it gives `byCycle`, `byOutcome`, `byCycleAndOutcome` and `total`, whose rows have `rounds`,
    `jobs`, `hours`, `cpuHours`, `gpuHours` and the `interrupted` part.
    """
    from dogma.cli.views.terminal import show
    from dogma.ledger.entries import pointers
    from dogma.tools.usage import costs, report

    reader = sources.stored(pointer)
    if not (names := [pointer] if pointer else pointers(reader.store, reader.namespace)):
        raise BadInputError(
            f"Namespace {reader.namespace} of {reader.store.uri} has no pointer. "
            "Start one with `dogma run`, or check --store and -n."
        )
    found = report(cost for name in names for cost in costs(reader.view(name)))
    show(output, lambda: found, lambda: _tables(found))


def _tables(found: dict[str, Any]) -> "Iterator[RenderableType]":
    from dogma.cli.views.terminal import table, text

    def amounts(row: dict[str, Any]) -> list[object]:
        return [row["rounds"], row["jobs"], _hours(row["cpuHours"]), _hours(row["gpuHours"])]

    headings = ["ROUNDS", "JOBS", "CPU-HOURS", "GPU-HOURS"]
    by_cycle = ([row["pointer"], row["cycle"] or "-", *amounts(row)] for row in found["byCycle"])
    yield table(["POINTER", "CYCLE", *headings], by_cycle)
    yield text(" ")
    by_outcome = [*found["byOutcome"], found["total"] | {"outcome": "Total"}]
    yield table(["OUTCOME", *headings], ([row["outcome"], *amounts(row)] for row in by_outcome))
    if (lost := found["total"]["interrupted"])["jobs"]:
        yield text(
            f"\nOf these, {lost['jobs']:,} interrupted Job(s) took {_hours(lost['cpuHours'])} CPU-hours "
            f"and {_hours(lost['gpuHours'])} GPU-hours."
        )


def _hours(hours: float) -> str:
    """A laptop's rounds take seconds."""
    return f"{hours:,.{4 if 0 < hours < 0.1 else 2}f}"
