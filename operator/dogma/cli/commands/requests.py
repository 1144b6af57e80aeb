"""The three requests."""

from typing import Literal

import click

from dogma.cli import sources
from dogma.cli.options import output_option, place_options, settings

revision_option = click.option(
    "--revision", type=click.IntRange(0), help="Act only if the pointer is still at this revision."
)
reason_option = click.option("--reason", metavar="TEXT", help="Why. The ledger keeps it, with your name.")


@click.command()
@click.argument("pointer")
@click.option(
    "--to", metavar="MODEL", help="A candidate or a checkpoint's digest. Default: the previous model."
)
@revision_option
@reason_option
@place_options
@output_option
def rollback(pointer: str, to: str | None, revision: int | None, reason: str | None, output: str) -> None:
    """Restore an earlier model, withdraw those that were live after it, and pin it until a release."""
    if to and revision is not None:
        raise click.UsageError("--to takes the place of --revision. Give one of them.")
    _ask(pointer, "rollback", revision, to, reason, output)


@click.command()
@click.argument("pointer")
@revision_option
@reason_option
@place_options
@output_option
def release(pointer: str, revision: int | None, reason: str | None, output: str) -> None:
    """End the pin of a rollback, or the watch on the live model, so that promotions resume."""
    _ask(pointer, "release", revision, None, reason, output)


@click.command()
@click.argument("pointer")
@click.argument("candidate")
@revision_option
@reason_option
@place_options
@output_option
def approve(pointer: str, candidate: str, revision: int | None, reason: str | None, output: str) -> None:
    """Promote a green candidate that is held, by its name or its checkpoint's digest."""
    _ask(pointer, "approve", revision, candidate, reason, output)


def _ask(
    pointer: str,
    action: Literal["rollback", "release", "approve"],
    revision: int | None,
    model: str | None,
    reason: str | None,
    output: str,
) -> None:
    from dogma.api.pointer import MAX_REASON, Request
    from dogma.cli.views.terminal import show, text
    from dogma_protocol.errors import BadInputError, DogmaError

    if reason and len(reason) > MAX_REASON:
        raise BadInputError(f"--reason is over {MAX_REASON} characters. Shorten it, or link to the rest.")
    reason = reason and click.format_filename(reason)  # Bytes that are not UTF-8 must not stop a rollback.
    source = sources.authority()
    if revision is None and model is None:
        # By name, so that a promotion in the meantime cannot turn a rollback into one to the bad model.
        status = source.status(pointer)
        if action == "release" and status.watch and status.watch.phase in ("Waiting", "Watching"):
            # Or whoever repeats a release would end the watch on the model that the first one let through.
            raise DogmaError(
                f"Nothing is pinned, and {status.watch.candidate} is being watched. "
                f"To end that watch early, add --revision {status.revision}."
            )
        meant = status.previous if action == "rollback" else status.live
        model, revision = (meant.candidate, None) if meant else (None, status.revision)
    named = {"checkpoint" if model and ":" in model else "candidate": model}
    try:
        request = Request(action=action, revision=revision, reason=reason, **named)
    except ValueError:
        raise BadInputError(
            f"{model!r} is neither a candidate's name nor a whole digest. `dogma candidates {pointer}` lists them."
        ) from None
    status = source.request(pointer, request)
    summary = (
        f"{pointer} is at revision {status.revision}, and {status.live and status.live.candidate} is live"
    )
    pinned = f", pinned until `dogma release {pointer}`" * status.pinned
    behind = ", ".join(target.name for target in status.deliveries if target.reason != "Delivered")
    courier = "the operator" if settings().through_cluster else "the next `dogma run`, or the operator,"
    pending = f" It has yet to reach {behind}: {courier} takes it there." * bool(behind)
    show(output, lambda: status.model_dump(mode="json"), lambda: [text(f"{summary}{pinned}.{pending}")])
