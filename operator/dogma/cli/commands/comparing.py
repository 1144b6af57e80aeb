"""`dogma compare`: architectures at matched compute, in one table."""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from dogma.cli.options import output_option, place_options, selected_namespace, selected_store
from dogma_protocol import extras
from dogma_protocol.errors import BadInputError
from dogma_protocol.wording import counted

if TYPE_CHECKING:
    from rich.console import RenderableType

    from dogma_compare.results import Comparison, Figure, ModelResult
    from dogma_protocol.records import Record

R = TypeVar("R", bound="Record")

_BOTH_STRANDS = "+rc"
_OF_TRAINING = ("flops", "width", "layers", "batch_size", "sequence_length", "dropout", "rates", "seeds")
_HEADINGS = {"dna": "DNA", "text": "text", "unseen": "unseen species"}


@click.command()
@click.argument("corpus", metavar="CORPUS[:VERSION]")
@click.option("--flops", type=float, default=1e12, help="Training compute for each model. Default: 1e12.")
@click.option(
    "--family",
    "families",
    metavar="NAME[+rc]",
    multiple=True,
    help="A family to train, with +rc on both strands; repeatable. Default: all, the transformer too; "
    "but beside --checkpoint or --hf none, unless an option of training is given.",
)
@click.option("--width", type=int, help="As in a Cycle's `architecture`.")
@click.option("--layers", type=int, help="As in a Cycle's `architecture`.")
@click.option("--batch-size", type=int, help="As in a Cycle's `budget`.")
@click.option("--sequence-length", type=int, help="As in a Cycle's `budget`.")
@click.option("--dropout", type=float, help="As in a Cycle's `hyperparameters`.")
@click.option(
    "--learning-rate",
    "rates",
    type=float,
    multiple=True,
    help="Repeat it, and each family takes the one that does best on the validation split.",
)
@click.option(
    "--seeds", type=click.IntRange(1, 100), default=1, show_default=True, help="Runs to average for each."
)
@click.option(
    "--order", type=click.IntRange(0, 12), help="Of the Markov model. Default: the best on validation."
)
@click.option(
    "--scored-bytes",
    type=click.IntRange(1, 4_000_000),
    default=262_144,
    show_default=True,
    help="About the most that is scored for each column.",
)
@click.option(
    "--checkpoint",
    "checkpoints",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    multiple=True,
    help="Also score this model, as `dogma pull` writes it; repeatable.",
)
@click.option(
    "--hf",
    "published",
    metavar="NAME[@REVISION]|DIR",
    multiple=True,
    help="Also score this Hugging Face model; repeatable.",
)
@click.option(
    "--hf-python",
    "interpreters",
    metavar="PYTHON",
    multiple=True,
    help="Run those models in another environment, by its interpreter: one for all, or one for each --hf.",
)
@click.option("--trust-remote-code", is_flag=True, help="Run the code that comes with those models.")
@place_options
@output_option
def compare(
    corpus: str, families: tuple[str, ...], rates: tuple[float, ...], seeds: int, output: str, **given: Any
) -> None:
    """Train the families at matched FLOPs, and score them beside baselines and other models."""
    from typing import get_args

    from dogma.cli.views.terminal import show, stages
    from dogma_protocol.builtin import Architecture, Budget, Family, Hyperparameters

    if not 0 < given["flops"] < math.inf:
        raise BadInputError(f"--flops is {given['flops']:g}. Give a number above 0, such as 1e12.")
    source_of = click.get_current_context().get_parameter_source
    is_asked_to_train = any(
        source_of(name) is not click.core.ParameterSource.DEFAULT for name in _OF_TRAINING
    )
    if is_asked_to_train or not (given["checkpoints"] or given["published"]):
        families = families or get_args(Family)
    published, interpreters = given["published"], given.pop("interpreters")
    if interpreters and (not published or len(interpreters) not in (1, len(published))):
        raise BadInputError(
            "--hf-python does not match --hf. Give it once for all of them, or once for each."
        )
    given["published"] = list(zip(published, itertools.cycle(interpreters or [None])))
    shape = {name: given.pop(name) for name in ("width", "layers")}
    architectures = {
        name: _checked(
            Architecture,
            family=name.removesuffix(_BOTH_STRANDS),
            reverse_complement=name.endswith(_BOTH_STRANDS),
            **shape,
        )
        for name in families
    }
    batches = _checked(Budget, **{name: given.pop(name) for name in ("batch_size", "sequence_length")})
    dropout = given.pop("dropout")
    choices = [
        _checked(Hyperparameters, learning_rate=rate, dropout=dropout)
        for rate in dict.fromkeys(rates) or [None]
    ]
    if published and not interpreters:
        extras.require("transformers", "hf", "--hf")
    with extras.needing("train", "Comparing"):
        from dogma_compare import comparison

    plan = comparison.Plan(
        architectures, batches=batches, choices=choices, seeds=range(1, seeds + 1), **given
    )
    with stages() as begin:
        found = comparison.compare(
            selected_store(), corpus, plan, lambda stage: partial(begin(stage), total=1), selected_namespace()
        )
    show(output, found.to_json, lambda: _as_text(found))


def _checked(kind: type[R], **options: object) -> R:
    """Each option is named after its field, and left out takes that field's default."""
    from pydantic import ValidationError

    try:
        return kind.model_validate({name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        if not (problem := error.errors()[0])["loc"]:  # The options do not go together.
            raise BadInputError(f"{problem['ctx']['error']}.") from None
        option = str(problem["loc"][0]).replace("_", "-")
        raise BadInputError(f"--{option} is {problem['input']!r}. {problem['msg']}.") from None


def _as_text(found: "Comparison") -> Iterator["RenderableType"]:
    from dogma.cli.views.terminal import table, text

    columns = list(found.scored_bytes)

    def cells(row: "ModelResult") -> list[str]:
        label = row.model + " (baseline)" * (row.role == "baseline")
        sizes = {"parameters": row.parameters, "bytes": row.trained_bytes}
        return [
            "\n  ".join([label, *(f"{size:,} {unit}" for unit, size in sizes.items() if size)]),
            *(_likelihood(row, column) for column in columns),
            *(_figure(row.accuracy.get(task), ".3f") for task in found.tasks),
        ]

    training = f", {found.flops:.3g} FLOPs for each trained model, {counted(len(found.seeds), 'seed')}"
    yield text(f"{found.corpus}{training * any(row.flops for row in found.rows)}\n")
    yield table(["model", *(_HEADINGS[column] for column in columns), *found.tasks], map(cells, found.rows))
    legend = [
        f"\n{', '.join(_HEADINGS[column] for column in columns)}: held-out bits per byte; lower is better.",
        f"Δ: the difference from {found.rows[0].model}, paired by block.",
        *[f"{', '.join(found.tasks)}: balanced accuracy from frozen embeddings."] * bool(found.tasks),
        "Brackets: 95% intervals for the sampling of held-out data, not for the choice of seed.",
    ]
    yield text("\n".join([*legend, *(f"{row.model}: {note}" for row in found.rows for note in row.notes)]))


def _likelihood(row: "ModelResult", column: str) -> str:
    lines = [_figure(row.bits_per_byte.get(column), ".4f")]
    if difference := row.difference.get(column):
        lines.append(f"Δ {_figure(difference, '+.4f')}")
    if runs := row.by_seed.get(column):
        lines.append(f"seeds {min(runs):.4f} to {max(runs):.4f}")
    return "\n".join(lines)


def _figure(figure: "Figure | None", style: str) -> str:
    if figure is None:
        return "-"
    interval = "too few blocks" if figure.low is None else f"{figure.low:{style}}, {figure.high:{style}}"
    return f"{figure.value:{style}} [{interval}]"
