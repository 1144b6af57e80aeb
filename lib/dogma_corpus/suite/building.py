"""Writes the `suite` of a corpus.yaml into the held-out tree."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from dogma_corpus.files import InputFile
from dogma_corpus.pieces import Advance
from dogma_corpus.shards import IndexedSource, write_index
from dogma_corpus.spec import Blame, SourceSpec, SuiteSource, SuiteSpec, TaskSpec
from dogma_corpus.staging import stage
from dogma_corpus.suite import cases, examples, tasks
from dogma_corpus.suite.stored import CASES, TASKS, UNSEEN
from dogma_protocol.corpora import SuitePart
from dogma_protocol.documents import FieldPath
from dogma_protocol.errors import BadInputError

FEWEST_UNSEEN_BASES = 10_240  # Twenty blocks, below which an interval means little.


@dataclass
class SuiteBuild:
    held_out: Path
    blame: Blame
    find: Callable[[FieldPath], list[InputFile]]  # The files that a field names.
    advance: Advance
    parts: list[SuitePart] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def run(self, spec: SuiteSpec) -> None:
        for number, task in enumerate(spec.tasks):
            self._task(("suite", TASKS, number), task)
        for number, species in enumerate(spec.unseen):
            self._species(("suite", UNSEEN, number), species)
        if spec.cases:
            found = cases.read(self.find(("suite", CASES)))
            cases.write(found, self.held_out / CASES / CASES)
            self.parts.append(SuitePart(role="cases", name=CASES, records=len(found)))
        self.parts.sort(key=lambda part: (part.role, part.name))
        for role in {part.role for part in self.parts}:
            sources = [
                IndexedSource(name=part.name, kind="text" if role == CASES else "dna", provenance="real")
                for part in self.parts
                if part.role == role
            ]
            write_index(self.held_out / role, sources)

    def _task(self, place: FieldPath, spec: TaskSpec) -> None:
        read = []
        for example in examples.read(spec, self.find((*place, "path"))):
            read.append(example)
            self.advance(len(example.bases))
        try:
            kept, left_out = tasks.prepare(spec, read)
        except BadInputError as error:
            raise BadInputError(self.blame(place, str(error))) from None
        tasks.write(kept, self.held_out / TASKS / spec.name)
        self.parts.append(
            SuitePart(
                role="tasks", name=spec.name, origin=spec.origin, licence=spec.licence, records=len(kept)
            )
        )
        if left_out:
            causes = "; ".join(f"{count:,} {cause}" for cause, count in sorted(left_out.items()))
            self.warnings.append(f"The task {spec.name} keeps {len(kept):,} sequences. Left out: {causes}.")

    def _species(self, place: FieldPath, spec: SuiteSource) -> None:
        source = SourceSpec(**dict(spec), kind="dna", provenance="real")
        files = self.find((*place, "path"))
        tally = stage(source, files, self.held_out / UNSEEN / spec.name, {}, self.advance).tally
        if (bases := tally.kept) < FEWEST_UNSEEN_BASES:
            problem = f"the species {spec.name} has {bases:,} bases. Give it {FEWEST_UNSEEN_BASES:,} or more."
            raise BadInputError(self.blame(place, problem))
        self.parts.append(
            SuitePart(
                role="unseen", name=spec.name, origin=spec.origin, licence=spec.licence, records=tally.records
            )
        )
