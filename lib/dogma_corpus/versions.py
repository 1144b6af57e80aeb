"""A version that was built from the same input stays as it is, even if a later release would build it otherwise."""

from collections.abc import Mapping, Sequence

from dogma_corpus.report import BuildReport
from dogma_protocol.corpora import Corpus, Split
from dogma_protocol.errors import BadInputError

Build = tuple[Corpus, BuildReport]


def is_same_input(earlier: Build, later: Build, declared: Mapping[str, Split]) -> bool:
    """The first release recorded no digest of its input, so there its files and declarations must do."""
    if earlier[1].input:
        return earlier[1].input == later[1].input
    moved = any(s.name in declared and s.symbols.keys() - {declared[s.name]} for s in earlier[0].sources)
    return not moved and _declared(*earlier) == _declared(*later)


def require_no_leak(reference: str, earlier: Build, later: Build, leaks: Sequence[str]) -> None:
    """`leaks` are those of the later build that the first release did not prevent."""
    samples = {source.name for source in later[1].sources if source.checkpoints}
    held = [
        f"the source {source.name}, which a model wrote, is held out"
        for source in earlier[0].sources
        if source.name in samples and source.symbols.keys() - {"train"}
    ]
    if found := [*held, *(() if earlier[1].input else leaks)]:
        raise BadInputError(
            f"{reference} was built by an earlier release, and has a leak: {found[0]}. "
            "A version never changes: give corpus.yaml a new `version`, which will be built without it."
        )


def _declared(corpus: Corpus, report: BuildReport) -> object:
    sources = [
        (source.name, source.kind, source.provenance, source.licence, source.weight, _own(source.origin))
        for source in corpus.sources
    ]
    files = {source.name: sorted(file.digest for file in source.files) for source in report.sources}
    suite = [(part.role, part.name, part.origin, part.licence) for part in corpus.suite or []]
    return sources, files, suite, report.excluded


def _own(origin: str | None) -> str:
    """Without the checkpoints that the build found."""
    return (origin or "").partition("checkpoint sha256:")[0].removesuffix("; ")
