"""Commands that add a model to the store or delete old ones."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from dogma.cli import sources
from dogma.cli.options import output_option, place_options, settings
from dogma_protocol.errors import BadInputError, DogmaError

if TYPE_CHECKING:
    from dogma.ledger.snapshot import State


@click.command("import")
@click.argument("pointer")
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--name", help="What to call it. Default: import- and the start of its digest.")
@place_options
@output_option
def import_(pointer: str, folder: Path, name: str | None, output: str) -> None:
    """Make an existing model the live one, once it has been challenged.

    If a model is live already, the import must beat it at every gate, and then needs approval.
    If an import fails, mend the evaluator and import it under another name.
    """
    from pydantic import TypeAdapter, ValidationError

    from dogma.api.common import Name
    from dogma.cli.views.terminal import show, text
    from dogma.ledger.chain import Ledger
    from dogma.ledger.view import LedgerView
    from dogma.local import model_folder

    try:
        TypeAdapter(list[Name]).validate_python([pointer, pointer if name is None else name])
    except ValidationError as error:
        raise BadInputError(str(error.errors()[0]["ctx"]["error"])) from None
    if name in ("live", "init"):
        raise BadInputError(f"A Cycle's `from` gives {name} another meaning. Give another --name.")
    reader = sources.stored(pointer)
    ledger = Ledger(reader.store, reader.namespace, pointer)
    proposal = model_folder.bring(ledger, folder, name)
    view = LedgerView(ledger)
    ending = past.ending if (past := view.candidate(proposal.candidate)) else None
    if ending:
        told = f"These files were imported before, as {proposal.candidate}: {ending.phase}. Nothing changed."
    else:
        told = f"Imported {proposal.candidate}. {_who_challenges(pointer)} {_after_the_challenge(view.state)}"
        if view.state.policy is None:
            told += (
                f"\nNo LivePointer {pointer} has run in {reader.store.uri} yet. Yours must have that name."
            )
    described = {
        "candidate": proposal.candidate,
        "checkpoint": proposal.imported,
        "phase": ending.phase if ending else "Pending",
    }
    show(output, lambda: described, lambda: [text(told)])


def _who_challenges(pointer: str) -> str:
    if not settings().through_cluster:
        return "The operator or the next `dogma run` challenges it."
    try:
        conditions = sources.authority().status(pointer).conditions
    except DogmaError as error:
        return f"The operator challenges it once it serves that LivePointer: {error}"
    if stall := next((each for each in conditions if (each.type, each.status) == ("Stalled", "True")), None):
        return f"The operator challenges it once the LivePointer's stall, {stall.reason}, is over."
    return "The operator, within seconds, challenges it."


def _after_the_challenge(state: "State") -> str:
    if state.live is None:
        manual = ", and you have approved it" * (state.approval == "Manual")
        return f"Once it has a score{manual}, it goes live even if it fails a gate."
    needs = "`dogma release` and `dogma approve`" if state.pinned else "`dogma approve`"
    return f"It must beat {state.live.model.candidate} at every gate, and then needs {needs}."


@click.command()
@click.argument("pointer")
@click.option(
    "--keep", type=click.IntRange(0), default=10, show_default=True, help="How many spare checkpoints stay."
)
@click.option(
    "--ever-live", is_flag=True, help="Let models go that were once live, but are neither live nor previous."
)
@click.option("--dry-run", is_flag=True, help="Only show what would be deleted.")
@place_options
@output_option
def prune(pointer: str, keep: int, ever_live: bool, dry_run: bool, output: str) -> None:
    """Delete old checkpoints and abandoned attempts. The ledger and the evidence stay."""
    from dataclasses import asdict

    from rich.filesize import decimal

    from dogma.api.pointer import Retention
    from dogma.cli.views.terminal import show, table, text
    from dogma.tools.prune import Pruner

    reader = sources.stored(pointer)
    ledger = reader.ledger(pointer)
    if (state := ledger.head().state).policy and state.rules == 1:
        raise DogmaError(
            "Release 0.1.0 did not record which models the Cycles' `from` name, so this could delete one. "
            "Let `dogma run` or the operator see the pointer once, and then prune."
        )
    with reader.store.making_room():
        removals = Pruner(ledger).prune(Retention(keep=keep, keep_ever_live=not ever_live), dry_run=dry_run)
    rows = table(["CANDIDATE", "WHAT", "SIZE"], ((r.candidate, r.what, decimal(r.size)) for r in removals))
    total = text(
        f"{'Would free' if dry_run else 'Freed'} {decimal(sum(removal.size for removal in removals))}."
    )
    show(
        output,
        lambda: [asdict(removal) for removal in removals],
        lambda: [rows, total] if removals else [total],
    )
