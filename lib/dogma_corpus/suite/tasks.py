"""Makes a task of labelled sequences: drops repeats, splits by group, and parts the two sides by homology."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from dogma_corpus.overlap.detectors import Reference
from dogma_corpus.overlap.flanks import without_flanks
from dogma_corpus.pieces import Piece
from dogma_corpus.shards import ShardWriter
from dogma_corpus.spec import TaskSpec
from dogma_corpus.suite.examples import Example
from dogma_corpus.suite.stored import TASK_FILE, Annotations
from dogma_protocol.errors import BadInputError
from dogma_protocol.wording import counted

MAX_LABELS = 64
FEWEST_PER_LABEL = 5  # On each side.


def prepare(spec: TaskSpec, read: Iterable[Example]) -> tuple[list[Example], Counter[str]]:
    """The examples, in an order that depends on their content alone, and how many were left out, by cause."""
    left_out: Counter[str] = Counter()
    examples = [_placed(spec, example) for example in _distinct(read, left_out)]
    if len(labels := sorted({example.label for example in examples})) not in range(2, MAX_LABELS + 1):
        raise BadInputError(
            f"the task {spec.name} has {len(labels)} different labels in {len(examples)} usable sequences. "
            f"Give it 2 to {MAX_LABELS} classes."
        )
    examples = _capped(examples, spec.max_per_label, left_out)
    related = _related(examples)
    left_out["from the fitted side that overlap a scored one"] = len(related)
    lost = Counter((examples[number].label, False) for number in related)
    examples = [example for number, example in enumerate(examples) if number not in related]
    counts = Counter((example.label, example.scored) for example in examples)
    for label, scored in ((label, scored) for label in labels for scored in (False, True)):
        if (count := counts[label, scored]) < FEWEST_PER_LABEL:
            remedy = "Correct the label if it is misspelt, or add sequences from more groups."
            if count + lost[label, scored] >= FEWEST_PER_LABEL:
                remedy = (
                    f"Another {lost[label, scored]} share a group or a stretch of sequence with a scored one. "
                    "If that stretch is a flank, such as an adapter, trim it; or add unrelated sequences."
                )
            raise BadInputError(
                f"the task {spec.name} has {counted(count, 'sequence')} labelled {label[:40]!a} to "
                f"{'score' if scored else 'fit on'}, and needs {FEWEST_PER_LABEL}. {remedy}"
            )
    return examples, +left_out


def write(examples: list[Example], folder: Path) -> None:
    with ShardWriter(folder) as writer:
        for example in examples:
            writer.add(example.id[:256] or example.bases[:24], 0, example.bases.encode())
    labels = sorted({example.label for example in examples})
    groups: dict[str, int] = {}
    annotations = Annotations(
        label_names=labels,
        labels=[labels.index(example.label) for example in examples],
        groups=[groups.setdefault(example.group, len(groups)) for example in examples],
        scored=[bool(example.scored) for example in examples],
    )
    (folder / TASK_FILE).write_bytes(annotations.to_bytes())


def _distinct(read: Iterable[Example], left_out: Counter[str]) -> list[Example]:
    kept: dict[str, Example] = {}
    contradicted: set[str] = set()
    for example in read:
        if example.bases.strip("ACGT"):
            left_out["with N or another ambiguity code"] += 1
        elif (twin := kept.setdefault(example.bases, example)) is not example:
            left_out["that repeat another"] += 1
            kept[example.bases] = min(twin, example, key=lambda e: (not e.scored, e.group, e.id))
            if twin.label != example.label:
                contradicted.add(example.bases)
    left_out["that were given two labels"] = len(contradicted)
    return sorted((e for e in kept.values() if e.bases not in contradicted), key=lambda e: _draw(e.bases))


def _placed(spec: TaskSpec, example: Example) -> Example:
    """By the group's hash alone, so that adding rows moves no other row."""
    group = example.group or example.bases
    scored = _draw(group) < spec.scored_share if example.scored is None else example.scored
    return example._replace(group=group, scored=scored)


def _capped(examples: list[Example], most: int, left_out: Counter[str]) -> list[Example]:
    counts: Counter[str] = Counter()
    kept = []
    for example in examples:
        counts[example.label] += 1
        if counts[example.label] <= most:
            kept.append(example)
    left_out["over `maxPerLabel`"] = len(examples) - len(kept)
    return kept


def _related(examples: list[Example]) -> set[int]:
    """What would let a classifier look an answer up: a scored sequence's group, or a homologue of it."""
    cores = without_flanks([example.bases.encode() for example in examples])
    pieces = [Piece(str(number), 0, core) for number, core in enumerate(cores)]
    scored = Reference((p for p, e in zip(pieces, examples, strict=True) if e.scored), ["homology"])
    fitted = (piece for piece, example in zip(pieces, examples, strict=True) if not example.scored)
    groups = {example.group for example in examples if example.scored}
    return {int(finding.train.id) for finding in scored.find_in(fitted)} | {
        number for number, example in enumerate(examples) if not example.scored and example.group in groups
    }


def _draw(text: str) -> float:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6]) / 2**48
