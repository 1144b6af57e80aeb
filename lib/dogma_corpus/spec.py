"""corpus.yaml."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from dogma_corpus.formats import SEQUENCE_FORMATS, Format
from dogma_corpus.pieces import BLOCK
from dogma_protocol import documents
from dogma_protocol.contract import Detector
from dogma_protocol.corpora import LATEST, NAME_PATTERN, VERSION_PATTERN, Kind, Split
from dogma_protocol.documents import Document, FieldError, FieldPath
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import Provenance
from dogma_protocol.records import Record, exact

Blame = Callable[[FieldPath, str], str]  # Says where in the document a problem is.


def blame_in_resource(path: FieldPath, problem: str) -> str:
    return f"{documents.dotted(('spec', *path))}: {problem}"


def _shaped(pattern: str, advice: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{value[:80]!a} cannot be used. {advice}")
        return value

    return AfterValidator(check)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_LONG_BLOCK = 1 << 14  # With a tenth held out, most of the rest then lies in stretches of over 100,000.
_PLAIN = "Use up to 63 letters, digits, dots, dashes or underscores, beginning with a letter or digit."
# A CRD has no other way to allow both a value and a list of them.
_ONE_OR_MANY = WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})
Name = Annotated[str, _shaped(NAME_PATTERN, _PLAIN.replace("letters", "lower-case letters"))]
Version = Annotated[str, _shaped(rf"(?!{LATEST}$){VERSION_PATTERN}", f"{_PLAIN} `{LATEST}` is taken.")]
SourceName = Annotated[str, _shaped(rf"(?!index\.json$){VERSION_PATTERN}", _PLAIN)]
CorpusReference = Annotated[str, _shaped(f"{NAME_PATTERN}:{VERSION_PATTERN}", "Write name:version.")]
Text = Annotated[str, Field(min_length=1, max_length=4096)]
Texts = Annotated[list[Text], BeforeValidator(_listed), Field(min_length=1), _ONE_OR_MANY]


class SplitSpec(Record):
    """How sources that name no `split` are divided."""

    validation: float = Field(0.05, ge=0, le=1, description="The share that goes to validation.")
    test: float = Field(0.05, ge=0, le=1, description="The share that goes to the test split.")
    sealed: float = Field(0, ge=0, le=1, description="The share that no decision reads.")
    seed: int = Field(1, description="Another seed gives an unrelated split.")
    max_symbols: int = Field(
        5_000_000,
        ge=1,
        description="The most DNA and text that a share or `holdOut` holds out. The rest is not trained on "
        "either, since a smaller version may have held it out. For a corpus over 100 Mbp, lower "
        "the shares.",
    )
    block_symbols: int = Field(
        BLOCK,
        ge=64,
        le=1 << 20,
        description="The mean size of a long record's blocks. A record of up to 2 blocks of DNA, or 16 of "
        "text, is not split.",
    )
    long_records: bool = Field(
        False,
        description="Leaves training records whole: held-out data loses the overlap, and blocks are longer.",
    )
    test_days: int = Field(1, ge=1, description="By time: how many of the newest days are the test split.")
    validation_days: int = Field(1, ge=0, description="By time: how many days before those are validation.")
    train_days: int | None = Field(
        None, ge=1, description="By time: how many days before those are trained on. Default: all."
    )

    @property
    def block(self) -> int:
        return _LONG_BLOCK if self.long_records and self.block_symbols == BLOCK else self.block_symbols

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if (total := exact(self.validation) + exact(self.test) + exact(self.sealed)) > 1:
            raise ValueError(f"the shares add up to {float(total):g}. Lower them to at most 1 in all.")
        return self


def _named(value: Any) -> Any:
    """A chromosome may be called 8."""
    return [
        str(each) if type(each) is int else each for each in (value if isinstance(value, list) else [value])
    ]


Places = Annotated[list[Text], BeforeValidator(_named), _ONE_OR_MANY]  # Records' names and BED files.


def is_bed(place: str) -> bool:
    return bool(re.search(r"\.(bed|\w+peak)(\.\w+)?$", place, re.IGNORECASE))


class HoldOut(Record):
    """Records' names, or files that end in `.bed` or `Peak`. `chr8` and `8` are one name. Strand is ignored."""

    test: Places = Field([], description="Those of the test split.")
    validation: Places = Field([], description="Those of validation.")
    sealed: Places = Field([], description="Those of the sealed split.")

    def by_split(self) -> dict[Split, list[str]]:
        places: dict[Split, list[str]] = {
            "test": self.test,
            "validation": self.validation,
            "sealed": self.sealed,
        }
        return {split: named for split, named in places.items() if named}


class SourceSpec(Record):
    """Files of one kind and one provenance."""

    name: SourceName = Field(description="Its folder in each split.")
    path: Texts = Field(description="Files, folders, archives or globs: relative, or s3://.")
    kind: Kind = Field(description="How it is read. `files` are handed to your own programs as they are.")
    provenance: Provenance = Field(description="Whether it comes from the world, or from a model.")
    origin: Text | None = Field(None, description="An accession, a URL or a citation. Required if `real`.")
    licence: Text | None = Field(None, description="Recorded with the source.")
    weight: float = Field(1, gt=0, le=1e12, description="Its sampling mass.")
    split: Split | None = Field(None, description="The split that all of it goes to.")
    group: Text | None = Field(None, description="Sources with one group go to one split together.")
    group_by: Text | None = Field(
        None,
        description="What agrees in this stays in one split: `id` (a chromosome), `file`, `organism` "
        "(GenBank), a JSON field or a column.",
    )
    split_by: Literal["file", "row", "time"] | None = Field(
        None,
        description="For `files`: what decides the split. Default: the file, or as the columns named say.",
    )
    time_column: Text | None = Field(
        None,
        description="For `files`: splits the rows by this column's day in UTC. It holds ISO 8601 or Unix "
        "times. A row without one, or over two days ahead, is refused.",
    )
    hold_out: HoldOut = Field(HoldOut(), description="For `dna`: what is held out, in place of the shares.")
    regions: Places = Field([], description="For `dna`: the only chromosomes or BED files to use.")
    repeat_weight: float = Field(
        1,
        ge=0,
        le=1,
        description="For `dna`: how much lower-case bases count in training. 0 leaves them out of every "
        "split.",
    )
    format: Format | None = Field(None, description="Default: told from the content.")
    fields: Texts | None = Field(None, description="The JSON fields of the text, or the columns to compare.")
    row_key: Texts | None = Field(None, description="For `files`: the columns that alone decide on overlap.")

    @property
    def parts_tables(self) -> bool:
        """Whether its rows, and not its files, go to the splits."""
        return self.kind == "files" and bool(self.split_by == "row" or self.group_by or self.time_column)

    @model_validator(mode="after")
    def _is_split_one_way(self) -> Self:
        if self.split_by == "time" and not self.time_column:
            raise FieldError(("timeColumn",), "is required for `splitBy: time`. Name the column of dates.")
        if not (self.split_by or self.time_column):
            return self
        key = "timeColumn" if self.time_column else "splitBy"
        if self.kind != "files":
            raise FieldError((key,), "is for tables, of `kind: files`. Remove it.")
        if self.split or self.group:
            raise FieldError((key,), "has no effect beside `group` or `split`. Keep one of them.")
        if self.time_column and (self.group_by or self.split_by not in (None, "time")):
            raise FieldError((key,), "splits by time, and cannot split in another way too. Keep one of them.")
        if self.group_by and self.split_by == "file":
            raise FieldError((key,), "keeps files whole, but `groupBy` parts their rows. Keep one of them.")
        return self

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.provenance == "real" and not (self.origin or "").strip():
            raise FieldError(
                ("origin",), "is required for real data. Give an accession, a URL or a citation."
            )
        if self.group_by and (self.group or self.split):
            raise FieldError(("groupBy",), "has no effect beside `group` or `split`. Keep one of them.")
        if self.hold_out.by_split() and (self.split or self.group or self.group_by):
            raise FieldError(
                ("holdOut",), "cannot stand beside `split`, `group` or `groupBy`. Keep one of them."
            )
        if self.kind != "dna" and (self.hold_out.by_split() or self.regions):
            raise FieldError(("regions" if self.regions else "holdOut",), "is for `kind: dna`. Remove it.")
        if self.kind != "dna" and self.repeat_weight != 1:
            raise FieldError(("repeatWeight",), "is for `kind: dna`. Remove it.")
        if self.kind != "files" and self.row_key:
            raise FieldError(("rowKey",), "is for `kind: files`. To keep records together, use `groupBy`.")
        usable = {
            "dna": (*SEQUENCE_FORMATS, "jsonl", "lines"),
            "text": ("jsonl", "lines", "plain"),
            "files": (),
        }[self.kind]
        if self.format and self.format not in usable:
            raise FieldError(("format",), f"{self.format} cannot be read as {self.kind}. Remove it.")
        return self


class SuiteSource(Record):
    """Held-out data beside the splits."""

    name: SourceName = Field(description="What it is reported under.")
    path: Texts = Field(description="Its files, as for a source.")
    origin: Annotated[Text, _shaped(r"(?s).*\S.*", "Give an accession, a URL or a citation.")] = Field(
        description="An accession, a URL or a citation."
    )
    licence: Text | None = Field(None, description="Recorded with it.")


class Columns(Record):
    """The headers of a task's table. Only the first two must be there."""

    sequence: Text = Field("sequence", description="That of the sequences.")
    label: Text = Field("label", description="That of their labels.")
    group: Text = Field("group", description="That of what keeps rows on one side.")
    split: Text = Field("split", description="That of a split which the table brings.")
    id: Text = Field("id", description="That of the rows' names.")


class TaskSpec(SuiteSource):
    """Sequences of up to 16,384 bases with 2 to 64 labels, at least 5 of each on each side of the split."""

    layout: Literal["table", "folders", "coding"] = Field(
        "table",
        description="`table`: in a column. Rows are split by a `split` column, by names such as train.csv and "
        "test.csv, or else by hash. `folders`: train/LABEL/* and test/LABEL/*, as in Genomic "
        "Benchmarks. `coding`: in GenBank files, whose windows inside a CDS stand against those "
        "outside.",
    )
    columns: Columns = Field(Columns(), description="For `table`: its headers.")
    length: int = Field(120, ge=16, le=16_384, description="For `coding`: the bases in each example.")
    scored_share: float = Field(0.3, gt=0, lt=1, description="The share that is scored, and not fitted on.")
    max_per_label: int = Field(2000, ge=10, le=1_000_000, description="The most examples of one label.")

    @model_validator(mode="after")
    def _fits_its_layout(self) -> Self:
        for key, layout in (("columns", "table"), ("length", "coding")):
            if key in self.model_fields_set and self.layout != layout:
                raise FieldError((key,), f"has no effect without `layout: {layout}`. Remove it.")
        return self


class SuiteSpec(Record):
    """The genomic suite's data."""

    tasks: list[TaskSpec] = Field([], max_length=24, description="Labelled tasks.")
    unseen: list[SuiteSource] = Field([], max_length=32, description="Species that are never trained on.")
    cases: Annotated[list[Text], BeforeValidator(_listed), _ONE_OR_MANY] = Field(
        [], description="Files of regression cases: up to 1,000, with up to 1,000 characters in a cell."
    )

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        for key, parts in (("tasks", self.tasks), ("unseen", self.unseen)):
            names = [part.name.lower() for part in parts]
            for number, name in enumerate(names):
                if name in names[:number]:
                    raise FieldError((key, number, "name"), f"{name} is used twice. Rename one.")
        return self


class ContentSpec(Record):
    """All that decides what a build makes of its files."""

    name: Name | None = Field(None, description="In a Corpus, it is `metadata.name`, and may be left out.")
    version: Version | None = Field(None, description="Default: 1, and the next number for each new content.")
    split: SplitSpec = Field(SplitSpec(), description="How sources are divided.")
    exclude: Annotated[list[CorpusReference], BeforeValidator(_listed), _ONE_OR_MANY] = Field(
        [], description="Other corpora, whose held-out and sealed data training must not overlap."
    )
    trained_on: Annotated[list[CorpusReference], BeforeValidator(_listed), _ONE_OR_MANY] = Field(
        [], description="Corpora that models have been trained on. Held-out data loses what overlaps them."
    )
    sources: list[SourceSpec] = Field(min_length=1, max_length=10_000, description="What is read.")
    suite: SuiteSpec = Field(SuiteSpec(), description="Tasks, unseen species and regression cases.")
    overlap_detector: Detector = Field("homology", description="`exact` removes only copies.")

    @property
    def is_split_by_time(self) -> bool:
        return any(source.time_column for source in self.sources)

    @model_validator(mode="after")
    def _sources_agree(self) -> Self:
        names: set[str] = set()
        splits: dict[str, Split] = {}
        for number, source in enumerate(self.sources):
            if source.name.lower() in names:
                raise FieldError(("sources", number, "name"), f"{source.name} is used twice. Rename one.")
            names.add(source.name.lower())
            if (
                source.group
                and source.split
                and splits.setdefault(source.group, source.split) != source.split
            ):
                problem = f"the group {source.group} is already in {splits[source.group]}. Give it one split."
                raise FieldError(("sources", number, "split"), problem)
        return self

    def patterns(self) -> Iterator[tuple[FieldPath, Sequence[str], bool]]:
        """Each field that names files, with whether an archive stands for its members."""
        for number, source in enumerate(self.sources):
            yield ("sources", number, "path"), source.path, source.kind != "files"
            yield ("sources", number, "regions"), [*filter(is_bed, source.regions)], True
            for split, places in source.hold_out.by_split().items():
                yield ("sources", number, "holdOut", split), [*filter(is_bed, places)], True
        for role, parts in (("tasks", self.suite.tasks), ("unseen", self.suite.unseen)):
            yield from (
                (("suite", role, number, "path"), part.path, True) for number, part in enumerate(parts)
            )
        yield ("suite", "cases"), self.suite.cases, True

    def declared_splits(self) -> dict[str, Split]:
        """By source: its own `split`, or that of another source in its group."""
        by_group = {source.group: source.split for source in self.sources if source.group and source.split}
        splits = {source.name: source.split or by_group.get(source.group or "") for source in self.sources}
        return {name: split for name, split in splits.items() if split}


def load(file: Path) -> tuple[ContentSpec, Document]:
    found = documents.read(file)
    if len(found) != 1:
        raise BadInputError(f"{file}: holds {len(found)} YAML documents. Describe one corpus in each file.")
    if (declared := found[0].parse(ContentSpec)).name is None:
        raise BadInputError(found[0].blame(("name",), "is required. Add it."))
    return declared, found[0]
