"""Makes a corpus's folders from its sources: read, split, remove overlap. It needs no store."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from dogma_corpus import advice, inputs, past, sketching, spec, splitting
from dogma_corpus.covering import Versions, newest_if_within
from dogma_corpus.files import InputFile, digest_of_file
from dogma_corpus.holdings import Holdings
from dogma_corpus.overlap.detectors import thresholds
from dogma_corpus.pieces import Advance, Step
from dogma_corpus.regions import Listing, Region, Regions, RegionSplits, read_bed
from dogma_corpus.report import BuildReport, Removal, SourceReport
from dogma_corpus.rows import parting, search
from dogma_corpus.rows.tables import Files, Table
from dogma_corpus.scrubbing import Scrubbed, scrub_files, scrub_shard
from dogma_corpus.shards import IndexedSource, write_index
from dogma_corpus.staging import Staged, stage
from dogma_corpus.suite import stored
from dogma_corpus.suite.building import FEWEST_UNSEEN_BASES, SuiteBuild
from dogma_protocol.builds import BuildResult, Related
from dogma_protocol.contract import DETECTOR_VERSIONS, RECURSIVE_V2, Detector
from dogma_protocol.corpora import CorpusSource, Mixture, Split, SuitePart
from dogma_protocol.documents import FieldPath
from dogma_protocol.errors import BadInputError, DogmaError
from dogma_protocol.records import canonical, digest_of

PROMPTS = {probe.name: probe.prompt for probe in RECURSIVE_V2.probes if probe.prompt}
# Each split gives way to those before it. Sealed data follows what decisions read, so it cannot shape that.
_FOLDERS: dict[Split, str] = {
    "test": "heldout/test",
    "validation": "heldout/validation",
    "sealed": "sealed",
    "train": "train",
}
_HELD = [split for split in _FOLDERS if split != "train"]


@dataclass(frozen=True)
class Assembled:
    result: BuildResult
    report: BuildReport
    leaks: list[str]  # That this build prevents, and the first release did not.


class Assembly:
    """Making one finds the files. Its `input` then tells whether there is anything new to build."""

    def __init__(
        self,
        declared: spec.ContentSpec,
        blame: spec.Blame,
        access: inputs.Access,
        related: Related,
        scratch: Path,
    ) -> None:
        self._spec, self._blame, self._excluded, self._scratch = declared, blame, related.excluded, scratch
        self._files: dict[tuple[Split, str], list[InputFile]] = defaultdict(list)
        self._set_aside: dict[str, int] = {}
        self._rows: dict[str, dict[Split, int]] = {}
        self._outcomes: dict[str, dict[Split, Scrubbed]] = defaultdict(dict)
        self._warnings: list[str] = []
        self._leaks: list[str] = []
        self._detectors: list[Detector] = (
            ["exact"] if declared.overlap_detector == "exact" else [*DETECTOR_VERSIONS]
        )
        self._found = {
            field: self._find(field, patterns, access, unpack)
            for field, patterns, unpack in declared.patterns()
        }
        files = [[(file.name, digest_of_file(file)) for file in found] for found in self._found.values()]
        self.input = digest_of(canonical([declared.identity(), files, related.identity()]))

    def run(self, given: Path, samples: Mapping[str, str], output: Path, step: Step) -> Assembled:
        """`given` holds what `dogma_corpus.versions.inputs_of` names."""
        advance, suite = step("Reading", None), list[SuitePart]()
        SuiteBuild(
            output / "heldout", self._blame, self._found.__getitem__, advance, suite, self._warnings
        ).run(self._spec.suite)
        sources = [self._stage(number, samples, advance) for number in range(len(self._spec.sources))]
        self._split(sources, step)
        kept = sum(s.tally.kept for s in sources)
        advance = step("Removing overlap", kept - sum(self._set_aside.values()))
        versions = Versions(given)
        trained = sorted(given.glob("trained/*"))
        self._rows_give_way(versions, trained)
        self._records_give_way(output / "heldout" / stored.UNSEEN, trained)
        foreign = {
            f"{reference}/{split.name}": split
            for number, reference in enumerate(sorted(self._excluded))
            for split in sorted((given / "excluded" / str(number)).iterdir())
        }
        earlier: dict[str, Path] = {}
        for split, folder in _FOLDERS.items():
            if split == "sealed":  # Decisions read the suite too, so from here on all gives way to it.
                earlier |= stored.folders(output / "heldout")
            others, prompts = (earlier | foreign, PROMPTS) if split == "train" else (earlier, {})
            self._scrub(sources, split, output / folder, Holdings(others, self._detectors, prompts), advance)
            earlier[split] = output / folder
        result = BuildResult(
            input=self.input,
            sources=sorted(map(self._describe, sources), key=lambda source: source.name),
            suite=suite,
            holds=newest_if_within(versions, earlier["train"]),
            sketch=sketching.smallest_hashes(earlier["test"]),
        )
        return Assembled(result, self._report(sources, result.sources), self._leaks)

    def _refusal(self, path: FieldPath, error: DogmaError) -> BadInputError:
        return BadInputError(self._blame(path, str(error)))

    def _find(
        self, field: FieldPath, patterns: Sequence[str], access: inputs.Access, unpack: bool
    ) -> list[InputFile]:
        try:
            found = [
                file
                for each in patterns
                for file in inputs.find_source(each, access, self._scratch, unpack=unpack)
            ]
        except BadInputError as error:
            raise self._refusal(field, error) from error
        return list({file.shown: file for file in found}.values())

    def _stage(self, number: int, samples: Mapping[str, str], advance: Advance) -> Staged:
        source, place = self._spec.sources[number], ("sources", number)
        held_out = {
            split: self._regions((*place, "holdOut", split), named)
            for split, named in source.hold_out.by_split().items()
        }
        used = self._regions((*place, "regions"), source.regions) if source.regions else None
        plan = RegionSplits(held_out, used) if held_out or used else None
        files = self._found[*place, "path"]
        staged = stage(source, files, self._scratch / "staged" / source.name, samples, advance, plan)
        try:
            self._warnings += plan.check(source.name) if plan else ()
            if not staged.tally.kept:
                raise BadInputError("its regions hold only N. Choose others.")
        except BadInputError as error:
            raise self._refusal((*place, "holdOut" if held_out else "regions"), error) from error
        return staged

    def _regions(self, field: FieldPath, named: Sequence[str]) -> Regions:
        records = (Listing([Region(name)]) for name in named if not spec.is_bed(name))
        return Regions([*records, *map(read_bed, self._found[field])])

    def _split(self, sources: list[Staged], step: Step) -> None:
        fixed, drafts = self._spec.declared_splits(), self._scratch / "drafts"
        never_held = self._never_held(sources, fixed)
        fixed |= {
            s.name: "train"
            for s in self._spec.sources
            if s.name in never_held and not (s.group or s.group_by or s.time_column)
        }
        free = sorted((s for s in sources if s.spec.name not in fixed), key=lambda s: s.spec.name)
        total = sum(s.tally.kept for s in free if s.spec.kind != "files")
        units, warnings = splitting.assign(free, self._spec.split, never_held, step("Splitting", total))
        self._warnings += warnings
        self._leaks += [
            f"the groups {a!a} and {b!a} are one" for a, b in splitting.group_spellings(free).items()
        ]
        for source in sources:
            name = source.spec.name
            if source.rows and name not in fixed:
                fates, names = units[name].fates, splitting.SPLITS
                self._rows[name] = dict(
                    zip(names, np.bincount(fates, minlength=len(names)).tolist(), strict=False)
                )
                for fate, part in parting.write(source.rows, fates, len(names), self._scratch):
                    self._files[names[fate], name].append(part)
            elif source.spec.kind == "files":
                splits = [fixed[name]] * len(source.files) if name in fixed else units[name].splits()
                for file, split in zip(source.files, splits, strict=True):
                    if split:
                        self._files[split, name].append(file)
            elif name in fixed:
                (drafts / fixed[name]).mkdir(parents=True, exist_ok=True)
                source.folder.rename(drafts / fixed[name] / name)
            else:
                splitting.route(units[name], drafts)
                shutil.rmtree(source.folder)
        self._set_aside = {name: each.set_aside for name, each in units.items()}

    def _never_held(self, sources: list[Staged], fixed: dict[str, Split]) -> set[str]:
        """A model is judged on real data if there is any, and never on what it or its kin wrote."""
        for number, source in enumerate(sources):
            if source.is_sampled and (source.places or fixed.get(source.spec.name, "train") != "train"):
                problem = f"{source.spec.name} was sampled from a model, so it cannot be held out. Set `split: train`."
                raise self._refusal(("sources", number, "name"), BadInputError(problem))
        has_real = any(source.spec.provenance == "real" for source in sources)
        return {
            source.spec.name
            for source in sources
            if source.spec.name not in fixed
            and not source.places
            and source.spec.provenance == "synthetic"
            and (has_real or source.is_sampled)
        }

    def _rows_give_way(self, versions: Versions, trained: list[Path]) -> None:
        def files(split: Split, source: spec.SourceSpec) -> Files:
            labelled = [replace(file, label=file.name) for file in self._files[split, source.name]]
            return Files(labelled, source.fields or (), source.row_key or ())

        def earlier_tables() -> Iterator[Table]:
            yield from (table for source in training for table in source.tables)
            yield from past.tables_of(chain(trained, (split for _, split in versions.laid_out(forgotten))))

        sources = [s for s in self._spec.sources if s.time_column or (trained and s.kind == "files")]
        training = [files("train", source) for source in sources if source.time_column]
        known = {digest_of_file(file) for source in training for file in source.files}
        forgotten = versions.cover(known) if training else []
        held = {
            (split, s.name): past.Held(files(split, s), self._beside(split))
            for split in _HELD
            for s in sources
        }
        past.cut_rows(list(held.values()), earlier_tables, self._detectors, self._scratch)
        for (split, name), each in held.items():
            if each.outcome.findings:
                self._files[split, name], self._outcomes[name][split] = list(each.files.files), each.outcome

    def _records_give_way(self, unseen: Path, trained: list[Path]) -> None:
        drafts = self._scratch / "drafts"
        shards = [shard for split in trained for shard in past.shards_of(split)]
        if not (shards := shards + sorted(drafts.glob("train/*")) * self._spec.split.long_records):
            return
        splits = {shard: split for split in _HELD for shard in sorted((drafts / split).glob("*"))}
        held = [*splits, *(past.shards_of(unseen) if unseen.exists() else ())]
        for shard, outcome in past.cut_records(held, shards, self._detectors).items():
            if shard in splits:
                self._outcomes[shard.name][splits[shard]] = outcome
                continue
            kept = f"Of {outcome.before:,} bases of {shard.name}, {outcome.after:,} are in no training data."
            if outcome.after < FEWEST_UNSEEN_BASES:
                raise self._refusal(("suite", "unseen"), BadInputError(f"{kept} Choose a less related one."))
            self._warnings.append(kept)

    def _beside(self, split: Split) -> list[InputFile]:
        return [file for (other, _), each in self._files.items() if other == split for file in each]

    def _scrub(
        self, sources: list[Staged], split: Split, folder: Path, holdings: Holdings, advance: Advance
    ) -> None:
        index, repeats = [], {source.spec.name: source.repeats for source in sources}
        # By name, so that the order in corpus.yaml changes no tree.
        for source in sorted((source.spec for source in sources), key=lambda source: source.name):
            draft, target = self._scratch / "drafts" / split / source.name, folder / source.name
            if draft.exists():
                outcome = scrub_shard(draft, target, holdings, advance)
                shutil.rmtree(draft)
            elif (files := self._files[split, source.name]) or split in self._outcomes[source.name]:
                own = Files(files, source.fields or (), source.row_key or ())
                outcome = scrub_files(own, self._beside(split), target, self._scratch, holdings)
                advance(outcome.before)
                if outcome.rows and split == "train":
                    self._leaks.append(f"rows of {source.name} are held out too ({outcome.rows:,})")
            else:
                continue
            if before := self._outcomes[source.name].get(split):
                outcome = before.then(outcome)
            self._outcomes[source.name][split] = outcome
            if outcome.after:
                index.append(_indexed(source))
                if split == "train" and source.repeat_weight and (noted := repeats[source.name]):
                    noted.write(target)
                    index[-1] = index[-1].replace(repeat_weight=source.repeat_weight)
            else:
                shutil.rmtree(target)
            self._warnings += advice.losses(source, split, outcome)
        write_index(folder, index)

    def _report(self, sources: list[Staged], described: list[CorpusSource]) -> BuildReport:
        mixture = Mixture(sources=described)
        times = (source.rows.newest for source in sources if source.rows and not source.is_sampled)
        return BuildReport(
            detectors={detector: DETECTOR_VERSIONS[detector] for detector in self._detectors},
            thresholds={k: v for each in self._detectors for k, v in thresholds(each).items()}
            | search.THRESHOLDS,
            excluded=self._excluded,
            sources=[self._account(source) for source in sources],
            warnings=[*self._warnings, *advice.gaps(mixture), *advice.repeats(mixture)],
            input=self.input,
            newest=max(filter(None, times), default=None),
        )

    def _describe(self, source: Staged) -> CorpusSource:
        own = source.spec
        return CorpusSource(
            name=own.name,
            kind=own.kind,
            provenance=own.provenance,
            origin=source.origin,
            licence=own.licence,
            weight=own.weight,
            symbols={split: kept.after for split, kept in self._outcomes[own.name].items() if kept.after},
        )

    def _account(self, source: Staged) -> SourceReport:
        return SourceReport(
            name=source.spec.name,
            files=source.reports,
            **asdict(source.tally),
            set_aside=self._set_aside.get(source.spec.name, 0),
            checkpoints=sorted(source.checkpoints),
            rows={
                split: count - self._outcomes[source.spec.name][split].rows
                for split, count in self._rows.get(source.spec.name, {}).items()
                if count
            }
            or None,
            removed=[
                Removal(
                    split=split,
                    symbols=o.before - o.after,
                    of=o.before,
                    findings=o.findings,
                    rows=o.rows,
                    overlaps=o.overlaps,
                )
                for split, o in self._outcomes[source.spec.name].items()
                if o.findings
            ],
        )


def _indexed(source: spec.SourceSpec) -> IndexedSource:
    indexed = IndexedSource(name=source.name, kind=source.kind, provenance=source.provenance)
    return (
        indexed.replace(fields=source.fields, row_key=source.row_key) if source.kind == "files" else indexed
    )
