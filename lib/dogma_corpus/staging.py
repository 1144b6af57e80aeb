"""Reads each source once, into a scratch shard, and checks its provenance."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from dogma_corpus import generated
from dogma_corpus.files import InputFile, digest_of_file, head, size_of
from dogma_corpus.formats import Part, sniff
from dogma_corpus.pieces import Advance, Piece
from dogma_corpus.reading import Reader, Tally
from dogma_corpus.regions import RegionSplits
from dogma_corpus.repeats import Repeats
from dogma_corpus.report import FileReport
from dogma_corpus.rows import parting
from dogma_corpus.rows.tables import Files
from dogma_corpus.shards import ShardWriter
from dogma_corpus.spec import SourceSpec
from dogma_protocol.corpora import Split
from dogma_protocol.errors import BadInputError
from dogma_protocol.records import plain_numbers


@dataclass
class Staged:
    spec: SourceSpec
    folder: Path  # Its shard. Opaque files stay where they are.
    files: list[InputFile]
    reports: list[FileReport] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    groups: list[str] = field(default_factory=list)  # One a piece, under `groupBy`.
    places: list[tuple[int, Split]] = field(
        default_factory=list
    )  # Each piece's size and split, under `holdOut`.
    rows: parting.Rows | None = None  # Of tables that are to be parted.
    repeats: Repeats | None = None
    checkpoints: set[str] = field(default_factory=set)
    is_sampled: bool = False  # From one of our models, whether or not its files name the checkpoint.

    @property
    def origin(self) -> str | None:
        named = [f"checkpoint {checkpoint}" for checkpoint in sorted(self.checkpoints)]
        return "; ".join(filter(None, [self.spec.origin, *named])) or None


def stage(
    spec: SourceSpec,
    files: list[InputFile],
    folder: Path,
    samples: Mapping[str, str],
    advance: Advance,
    plan: RegionSplits | None = None,
) -> Staged:
    source = Staged(spec, folder, files)
    for file in files:
        source.reports.append(FileReport(name=file.name, digest=digest_of_file(file), size=size_of(file)))
        _note_checkpoints(source, file)
    if spec.kind == "files":
        _check_names(files)
        Files(files, spec.fields or (), spec.row_key or ()).require_named_columns()
        source.tally = Tally(len(files), sum(report.size for report in source.reports))
        if spec.parts_tables:
            source.rows = parting.read(spec, files)
            source.groups = source.rows.groups
        advance(source.tally.symbols)
    else:
        fields = spec.fields or ["text"]
        reader = Reader(
            spec.kind, spec.format, fields, tally=source.tally, lengths=plan.lengths if plan else None
        )
        if spec.repeat_weight < 1:
            source.repeats = reader.repeats = Repeats()
            reader.skips_repeats = not spec.repeat_weight
        with ShardWriter(folder) as writer:
            for file in _by_content(files, Reader(spec.kind, spec.format, fields)):
                for piece in _read(source, reader, file, samples, plan):
                    writer.add(*piece)
                    advance(len(piece.symbols))
    tally = source.tally
    if source.repeats and source.repeats.bases in (0, tally.symbols):
        raise files[0].refusal(
            f"the source {spec.name} is all in one case, so not soft-masked. Remove `repeatWeight`."
        )
    if tally.symbols == tally.ambiguous + tally.fragments:
        what = "holds only N, ambiguity codes and scraps between them" if tally.symbols else "is empty"
        raise files[0].refusal(f"the source {spec.name} {what}. Give it data, or remove it.")
    return source


def _by_content(files: list[InputFile], reader: Reader) -> list[InputFile]:
    """In an order that renaming them does not change."""

    def opening(file: InputFile) -> tuple[str, bytes]:
        with closing(reader.pieces(file)) as pieces:
            for piece, _ in pieces:
                return piece.id, hashlib.sha256(piece.symbols).digest()
        return "", b""

    return sorted(files, key=opening) if len(files) > 1 else files


def _read(
    source: Staged, reader: Reader, file: InputFile, samples: Mapping[str, str], plan: RegionSplits | None
) -> Iterator[Piece]:
    sampled: Counter[str] = Counter()
    before = reader.tally.records
    for piece, part in reader.pieces(file):
        if samples and piece.start == 0 and (checkpoint := samples.get(generated.fingerprint(part.text))):
            sampled[checkpoint] += 1
        parts: Iterable[tuple[Piece, Split | None]] = plan.parts(piece) if plan else [(piece, "train")]
        for stretch, split in parts:
            if not split:
                source.tally.outside += len(stretch.symbols)
                continue
            if plan and plan.held_out:
                source.places.append((len(stretch.symbols), split))
            if source.spec.group_by:
                source.groups.append(_group(source.spec.group_by, file, piece, part))
            yield stretch
    # A model can recite a real record, so a few matches prove nothing.
    if 2 * sampled.total() > reader.tally.records - before:
        _require_synthetic(source, file, min(sampled))


def _group(by: str, file: InputFile, piece: Piece, part: Part) -> str:
    value = {**part.fields, "id": piece.id, "file": file.name}.get(by)
    if value is None:
        problem = f"the record has no `{by}`. Set `groupBy` to id, file, organism (GenBank) or a JSON field."
        raise file.refusal(problem, part.line)
    return value if isinstance(value, str) else ascii(plain_numbers(value))


def _note_checkpoints(source: Staged, file: InputFile) -> None:
    if source.spec.kind == "dna" and source.spec.format != "jsonl" and sniff(head(file)) != "jsonl":
        return  # Its parser refuses anything but sequence.
    found: set[str] = set()
    # An opaque file may begin like an archive without being one.
    with suppress(BadInputError) if source.spec.kind == "files" else nullcontext():
        # The prompts of a trace are what people asked, which is real.
        only_prompts = source.spec.kind != "files" and source.spec.fields == ["prompt"]
        found = generated.checkpoints_in(file, traces=not only_prompts)
    if found:
        _require_synthetic(source, file, min(found))
    source.checkpoints |= found


def _require_synthetic(source: Staged, file: InputFile, checkpoint: str) -> None:
    source.is_sampled = True
    if source.spec.provenance == "real":
        raise file.refusal(
            f"holds text sampled from the checkpoint {checkpoint}, so it is not real data. "
            f"Declare the source {source.spec.name} `provenance: synthetic`."
        )


def _check_names(files: list[InputFile]) -> None:
    seen: dict[str, InputFile] = {}
    for file in files:
        if not file.name.isprintable() or ".." in file.name.split("/"):
            raise file.refusal("its name is not printable UTF-8, or leaves its folder. Rename it.")
        if (other := seen.setdefault(file.name, file)) is not file:
            raise file.refusal(f"has the same name as {other.shown}. Put them in separate sources.")
