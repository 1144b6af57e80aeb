"""`dogma pull`."""

import re
from pathlib import Path

import click

from dogma.cli import sources
from dogma.cli.options import output_option, place_options
from dogma_protocol.errors import BadInputError


@click.command()
@click.argument("pointer")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--checkpoint", metavar="DIGEST", help="Exactly this model, which is live or once was.")
@click.option("--candidate", metavar="NAME", help="This candidate, whatever its verdict, for a review.")
@click.option(
    "--trust",
    type=click.Path(path_type=Path, readable=False),
    metavar="KEY",
    help="A public key. A model that it has not signed for is refused.",
)
@place_options
@output_option
def pull(
    pointer: str, folder: Path, checkpoint: str | None, candidate: str | None, trust: Path | None, output: str
) -> None:
    """Write the live checkpoint's files, or another's, verified, into a folder."""
    from dogma.cli.views.terminal import show, text

    if candidate is None:
        consumed = sources.consumed(pointer)
        model = consumed.pull(
            folder, None if checkpoint is None else consumed.find(_digest(checkpoint)), trust=trust
        )
        candidate, checkpoint = model.candidate, model.checkpoint
    elif checkpoint is None:
        checkpoint = _for_review(pointer, candidate, folder, trust)
    else:
        raise BadInputError("--checkpoint and --candidate each name a model. Give one of them.")
    described = {"candidate": candidate, "checkpoint": checkpoint, "folder": str(folder)}
    show(output, lambda: described, lambda: [text(f"{folder} holds {candidate}, {checkpoint}.")])


def _digest(given: str) -> str:
    if found := re.fullmatch("(?:sha256:)?([0-9a-f]{64})", given.strip().lower()):
        return f"sha256:{found[1]}"
    raise BadInputError(f"{given[:80]!r} is not a checkpoint. Give sha256: and all 64 digits of its digest.")


def _for_review(pointer: str, candidate: str, folder: Path, trust: Path | None) -> str:
    from dogma.cli.views.terminal import notice
    from dogma.tools.proof import keys, stored
    from dogma.tools.pull import check_out, kept_training
    from dogma_protocol import jobs

    view, past = sources.stored(pointer).find(candidate, pointer)
    training, live = kept_training(view, past), view.state.live_model
    if trust:
        stored.require_signed(view.ledger.entries, training.checkpoint, keys.public_key(trust))
    check_out(view.ledger.entries, training.checkpoint, jobs.home_of(training.job), folder)
    if live is None or live.candidate != candidate:
        notice(f"{candidate} is not the live model.")
    return training.checkpoint
