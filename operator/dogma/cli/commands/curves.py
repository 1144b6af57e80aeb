"""`dogma curves`."""

import click

from dogma.cli import sources
from dogma.cli.options import output_with, place_options

_FIELDS = ["candidate", "parent", "done", "cumulative", "loss"]


@click.command()
@click.argument("pointer")
@click.argument("candidates", metavar="[CANDIDATE]...", nargs=-1)
@place_options
@output_with("csv")
def curves(pointer: str, candidates: tuple[str, ...], output: str) -> None:
    """Give the training loss of judged candidates, along their rounds.

    `done` counts the round's training, in bytes for the built-in trainer. `cumulative` adds its ancestors'.
    """
    from dogma.cli.views import rows
    from dogma.cli.views.terminal import notice
    from dogma.ledger import history
    from dogma_protocol.messages import TrainResult
    from dogma_protocol.records import plain_numbers

    reader, points = sources.stored(pointer), []
    for name in candidates:
        reader.find(name, pointer)
    view, reached = reader.view(pointer), dict[str | None, float]()
    for past in history.candidates(view):
        if past.assessment:
            name, parent = (
                past.proposal.candidate,
                past.proposal.parent.candidate if past.proposal.parent else None,
            )
            curve = view.result(past.assessment.evidence.training.result, TrainResult).curve
            before = reached.get(parent, 0)
            reached[name] = before + max((point.done for point in curve), default=0)
            if name in candidates or not candidates:
                points += [(name, parent, *plain_numbers([p.done, before + p.done]), p.loss) for p in curve]
    if not points:
        notice("There is no curve. A trainer reports one as `curve` in its result, and 0.1.0's did not.")
    for line in rows.lines(output, _FIELDS, points):
        click.echo(line)
