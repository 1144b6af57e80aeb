"""Builds a corpus from its corpus.yaml: read, split, remove overlap, store, register."""

import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from dogma_corpus import advice, generated, inputs, sketching, spec, splitting, versions
from dogma_corpus.formats import InputFile
from dogma_corpus.holdings import Holdings
from dogma_corpus.overlap.detectors import thresholds
from dogma_corpus.pieces import Advance, Step, unobserved
from dogma_corpus.regions import Listing, Region, Regions, RegionSplits, read_bed
from dogma_corpus.report import BuildReport, Removal, SourceReport
from dogma_corpus.rows import search
from dogma_corpus.rows.tables import Files
from dogma_corpus.scrubbing import Scrubbed, scrub_files, scrub_shard
from dogma_corpus.shards import IndexedSource, write_index
from dogma_corpus.staging import Staged, digest_of_file, stage
from dogma_corpus.suite import stored
from dogma_corpus.suite.building import SuiteBuild
from dogma_protocol import blobs, corpora, sketches, trees
from dogma_protocol.contract import DETECTOR_VERSIONS, RECURSIVE_V2, Detector
from dogma_protocol.corpora import Corpus, CorpusSource, Registration, Split, SuitePart
from dogma_protocol.documents import Document, FieldPath
from dogma_protocol.errors import BadInputError, DogmaError
from dogma_protocol.records import canonical, digest_of
from dogma_protocol.store import Store

PROMPTS = {probe.name: probe.prompt for probe in RECURSIVE_V2.probes if probe.prompt}
# Each split gives way to those before it. Sealed data follows what decisions read, so it cannot shape that.
_FOLDERS: dict[Split, str] = {
    "test": "heldout/test",
    "validation": "heldout/validation",
    "sealed": "sealed",
    "train": "train",
}


@dataclass(frozen=True)
class Built:
    registration: Registration
    corpus: Corpus
    report: BuildReport


def build(file: Path, store: Store, step: Step = unobserved) -> Built:
    """Writes nothing to the store until all of the input has been accepted."""
    declared, document = spec.load(file)
    try:
        with tempfile.TemporaryDirectory(prefix="dogma-build-") as scratch:
            return _Build(declared, document, store, Path(scratch), step).run()
    except OSError as error:
        raise DogmaError(
            f"The build failed: {error}. It works in TMPDIR, which needs room for the data twice."
        ) from error


class _Build:
    def __init__(
        self, declared: spec.CorpusSpec, document: Document, store: Store, scratch: Path, step: Step
    ) -> None:
        self._spec, self._document, self._store = declared, document, store
        self._scratch, self._step = scratch, step
        self._excluded: dict[str, str] = {}
        self._files: dict[tuple[Split, str], list[InputFile]] = defaultdict(list)
        self._set_aside: dict[str, int] = {}
        self._outcomes: dict[str, dict[Split, Scrubbed]] = defaultdict(dict)
        self._warnings: list[str] = []
        self._suite: list[SuitePart] = []
        self._other_files: list[str] = []  # The digests of those read beside the sources.
        self._leaks: list[str] = []  # That this build prevents, and the first release did not.
        self._detectors: list[Detector] = (
            ["exact"] if declared.overlap_detector == "exact" else [*DETECTOR_VERSIONS]
        )

    def run(self) -> Built:
        files = [
            self._find(("sources", n, "path"), s.path, unpack=s.kind != "files")
            for n, s in enumerate(self._spec.sources)
        ]
        foreign = self._fetch_excluded()
        samples, advance = generated.known_samples(self._store), self._step("Reading", None)
        suite = SuiteBuild(
            self._scratch / "heldout", self._document, self._find, advance, self._suite, self._warnings
        )
        suite.run(self._spec.suite)
        sources = [self._stage(number, found, samples, advance) for number, found in enumerate(files)]
        self._split(sources)
        kept = sum(s.tally.kept for s in sources)
        advance = self._step("Removing overlap", kept - sum(self._set_aside.values()))
        earlier: dict[str, Path] = {}
        for split, folder in _FOLDERS.items():
            if split == "sealed":  # Decisions read the suite too, so from here on all gives way to it.
                earlier |= stored.folders(self._scratch / "heldout")
            others, prompts = (earlier | foreign, PROMPTS) if split == "train" else (earlier, {})
            self._scrub(sources, split, Holdings(others, self._detectors, prompts), advance)
            earlier[split] = self._scratch / folder
        self._step("Storing", None)
        return self._register(sources)

    def _refusal(self, path: FieldPath, error: DogmaError) -> BadInputError:
        return BadInputError(self._document.blame(path, str(error)))

    def _find(self, field: FieldPath, patterns: Sequence[str], *, unpack: bool = True) -> list[InputFile]:
        found: dict[str, InputFile] = {}
        for pattern in patterns:
            try:
                found |= {
                    f.shown: f
                    for f in inputs.find(pattern, self._document.file.parent, self._scratch, unpack=unpack)
                }
            except BadInputError as error:
                raise self._refusal(field, error) from error
        if field[0] == "suite" or field[-1] != "path":
            self._other_files += map(digest_of_file, found.values())
        return list(found.values())

    def _stage(
        self, number: int, files: list[InputFile], samples: dict[str, str], advance: Advance
    ) -> Staged:
        source, place = self._spec.sources[number], ("sources", number)
        held_out = {
            split: self._regions((*place, "holdOut", split), named)
            for split, named in source.hold_out.by_split().items()
        }
        used = self._regions((*place, "regions"), source.regions) if source.regions else None
        plan = RegionSplits(held_out, used) if held_out or used else None
        staged = stage(source, files, self._scratch / "staged" / source.name, samples, advance, plan)
        try:
            self._warnings += plan.check(source.name) if plan else ()
            if not staged.tally.kept:
                raise BadInputError("its regions hold only N. Choose others.")
        except BadInputError as error:
            raise self._refusal((*place, "holdOut" if held_out else "regions"), error) from error
        return staged

    def _regions(self, field: FieldPath, named: Sequence[str]) -> Regions:
        beds = [name for name in named if re.search(r"\.(bed|\w+peak)(\.\w+)?$", name, re.IGNORECASE)]
        records = (Listing([Region(name)]) for name in named if name not in beds)
        return Regions([*records, *map(read_bed, self._find(field, beds))])

    def _fetch_excluded(self) -> dict[str, Path]:
        splits: dict[str, Path] = {}
        for number, reference in enumerate(self._spec.exclude):
            try:
                registration = corpora.require(self._store, reference)
            except BadInputError as error:
                raise self._refusal(("exclude", number), error) from error
            self._excluded[registration.reference] = registration.digest
            corpus, folder = corpora.load(self._store, registration.digest), self._scratch / f"other-{number}"
            trees.fetch(self._store, corpus.held_out, folder)
            if corpus.sealed:
                trees.fetch(self._store, corpus.sealed, folder / "sealed")
            splits |= {f"{registration.reference}/{split.name}": split for split in sorted(folder.iterdir())}
        return splits

    def _split(self, sources: list[Staged]) -> None:
        fixed, drafts = self._spec.declared_splits(), self._scratch / "drafts"
        never_held = self._never_held(sources, fixed)
        fixed |= {
            s.name: "train"
            for s in self._spec.sources
            if s.name in never_held and not (s.group or s.group_by)
        }
        free = sorted((s for s in sources if s.spec.name not in fixed), key=lambda s: s.spec.name)
        total = sum(s.tally.kept for s in free if s.spec.kind != "files")
        units, warnings = splitting.assign(free, self._spec.split, never_held, self._step("Splitting", total))
        self._warnings += warnings
        self._leaks += [
            f"the groups {a!a} and {b!a} are one" for a, b in splitting.group_spellings(free).items()
        ]
        for source in sources:
            name = source.spec.name
            if source.spec.kind == "files":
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

    def _scrub(self, sources: list[Staged], split: Split, holdings: Holdings, advance: Advance) -> None:
        folder, index = self._scratch / _FOLDERS[split], []
        # By name, so that the order in corpus.yaml changes no tree.
        for source in sorted((source.spec for source in sources), key=lambda source: source.name):
            draft, target = self._scratch / "drafts" / split / source.name, folder / source.name
            if draft.exists():
                outcome = scrub_shard(draft, target, holdings, advance)
                shutil.rmtree(draft)
            elif files := self._files.get((split, source.name)):
                beside = [file for (other, _), each in self._files.items() if other == split for file in each]
                own = Files(files, source.fields or (), source.row_key or ())
                outcome = scrub_files(own, beside, target, self._scratch, holdings)
                advance(outcome.before)
                if outcome.rows and split == "train":
                    self._leaks.append(f"rows of {source.name} are held out too ({outcome.rows:,})")
            else:
                continue
            self._outcomes[source.name][split] = outcome
            if outcome.after:
                index.append(_indexed(source))
            else:
                shutil.rmtree(target)
            self._warnings += advice.losses(source, split, outcome)
        write_index(folder, index)

    def _register(self, sources: list[Staged]) -> Built:
        listed = sorted((self._describe(source) for source in sources), key=lambda source: source.name)
        name, version = self._spec.name, self._spec.version
        # Under a version that is taken, only the digests are needed: to agree with it, or to be refused.
        taken = corpora.find(self._store, f"{name}:{version}")
        keep = partial(trees.put, self._store)
        corpus = self._corpus(listed, trees.digest_of_folder if taken else keep)
        if taken and taken.digest == digest_of(corpus.to_bytes()):
            self._corpus(listed, keep)  # Restores whatever has gone missing.
        report = self._report(sources, corpus)
        if (
            taken
            and taken.digest != digest_of(corpus.to_bytes())
            and (kept := self._as_it_was(taken, corpus, report))
        ):
            return kept
        reported = digest_of(report.to_bytes()) if taken else blobs.put(self._store, report.to_bytes())
        registration = corpora.register(self._store, name, version, corpus, reported)
        self._sketch(corpus.held_out, self._scratch / "heldout")
        return Built(registration, corpus, report)

    def _report(self, sources: list[Staged], corpus: Corpus) -> BuildReport:
        files = [[file.to_json() for file in source.reports] for source in sources]
        return BuildReport(
            detectors={detector: DETECTOR_VERSIONS[detector] for detector in self._detectors},
            thresholds={k: v for each in self._detectors for k, v in thresholds(each).items()}
            | search.THRESHOLDS,
            excluded=self._excluded,
            sources=[self._account(source) for source in sources],
            warnings=[*self._warnings, *advice.gaps(corpus), *advice.repeats(corpus)],
            input=digest_of(canonical([self._spec.identity(), files, self._other_files, self._excluded])),
        )

    def _as_it_was(self, taken: Registration, corpus: Corpus, report: BuildReport) -> Built | None:
        if not taken.report:
            return None
        old, told = (
            corpora.load(self._store, taken.digest),
            blobs.load(self._store, taken.report, BuildReport),
        )
        if not versions.is_same_input((old, told), (corpus, report), self._spec.declared_splits()):
            return None
        versions.require_no_leak(taken.reference, (old, told), (corpus, report), self._leaks)
        if not sketches.is_stored(self._store, old.held_out):
            trees.fetch(self._store, old.held_out, self._scratch / "registered")
            self._sketch(old.held_out, self._scratch / "registered")
        kept = (
            f"{taken.reference} stays as an earlier release built it from these files. Built now, from corpus.yaml "
            "as it stands, it would differ: for that, give it a new `version`."
        )
        return Built(taken, old, told.replace(warnings=[*told.warnings, kept]))

    def _sketch(self, held_out: str, folder: Path) -> None:
        if not sketches.is_stored(self._store, held_out):
            sketches.put(self._store, held_out, sketching.smallest_hashes(folder / "test"))

    def _corpus(self, sources: list[CorpusSource], tree_of: Callable[[Path, str], str]) -> Corpus:
        sealed = any("sealed" in source.symbols for source in sources)
        return Corpus(
            sources=sources,
            train=tree_of(self._scratch, "train"),
            held_out=tree_of(self._scratch, "heldout"),
            sealed=tree_of(self._scratch, "sealed") if sealed else None,
            suite=self._suite or None,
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
