"""What a build warns of."""

from collections.abc import Iterator

from dogma_corpus.scrubbing import Scrubbed
from dogma_corpus.spec import SourceSpec
from dogma_protocol.corpora import Mixture, Split

_MANY_REPEATS = 10
_MANY_CUTS = 100


def losses(source: SourceSpec, split: Split, outcome: Scrubbed) -> Iterator[str]:
    if not outcome.findings:
        return
    first = outcome.overlaps[0]
    example = f"{first.train_id} overlaps {first.eval_id}"
    if 2 * outcome.after < outcome.before:
        left = (
            "EMPTY"
            if not outcome.after
            else "nearly empty"
            if 5 * outcome.after < outcome.before
            else "under half"
        )
        yield (
            f"Removing overlap left the source {source.name} {left} in {split}: {outcome.after:,} of "
            f"{outcome.before:,} symbols remain (for example, {example}). "
            "Give related sources one `group`, or hold out unrelated data."
        )
    elif (
        (source.kind, split) == ("dna", "train")
        and outcome.findings >= _MANY_CUTS
        and 10 * outcome.after < 9 * outcome.before
    ):
        yield (
            f"Removing overlap cut the source {source.name} in {outcome.findings:,} places. To train on long "
            "stretches of it, set `split.longRecords: true`, which cuts the held-out data instead."
        )
    elif source.kind == "files":
        what = "Rows" if outcome.rows else "Files"
        yield f"{what} of {source.name} were left out of {split}: {outcome.findings:,} (first, {example})."


def repeats(corpus: Mixture) -> Iterator[str]:
    size = sum(source.symbols["train"] for source in corpus.sources_in("train"))
    for name, times in corpus.repeats(size).items():
        if times >= _MANY_REPEATS:
            yield (
                f"The source {name} is small for its weight: training on {size:,} symbols, the size of the train "
                f"split, goes through it {times:,.0f} times. Lower its `weight`, or add data."
            )


def gaps(corpus: Mixture) -> Iterator[str]:
    if not corpus.sources_in("train"):
        yield "This corpus has no training data. It can be a LivePointer's `heldOut`, not a Cycle's `data`."
    held_out: tuple[Split, ...] = ("validation", "test")
    if missing := [split for split in held_out if not corpus.sources_in(split)]:
        yield f"This corpus has no {' or '.join(missing)} data. The built-in evaluator needs both splits."
    elif kinds := {s.kind for s in corpus.sources_in("train")} - {s.kind for s in corpus.sources_in("test")}:
        yield (
            f"No `{min(kinds)}` source is in the test split, so no gate measures that kind. "
            "Add one with `split: test`; a synthetic source is held out only that way."
        )
