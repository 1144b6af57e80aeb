"""What `dogma data` prints."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, get_args

from dogma.cli.views.terminal import console, notice, print_json, stages, table, text
from dogma_corpus.pieces import Advance, Step
from dogma_corpus.report import BuildReport
from dogma_protocol.corpora import Corpus, Registration, Split
from dogma_protocol.messages import AuditResult, Overlap
from dogma_protocol.records import Json, short
from dogma_protocol.wording import counted

if TYPE_CHECKING:
    from dogma.tools.erasure import Erasure, TrainedModel

_SPLITS: tuple[Split, ...] = get_args(Split)
_OVERLAPS_SHOWN = 50
_REDRAW_SYMBOLS = 1 << 18


@contextmanager
def steps() -> Iterator[Step]:
    """The stages of a build, which tells of every record that it is done with."""
    with stages() as begin:

        def step(name: str, total: int | None) -> Advance:
            show, done, shown = begin(name), 0, 0

            def advance(symbols: int) -> None:
                nonlocal done, shown
                if (done := done + symbols) - shown >= _REDRAW_SYMBOLS:
                    show(shown := done, total, f"{done:,} symbols")

            return advance

        yield step


def show_corpus(
    registration: Registration, corpus: Corpus, report: BuildReport | None, output: str, detail: bool = False
) -> None:
    described = _summary(registration, corpus) | (report.to_json() if report else {"sources": []})
    accounts = {source["name"]: source for source in described["sources"]}
    by_name = {source.name: source for source in corpus.sources}
    described["sources"] = sources = [
        by_name[name].to_json() | {"splits": by_name[name].symbols, "symbols": None} | accounts.get(name, {})
        for name in accounts or by_name
    ]
    if output == "json":
        print_json(described)
    else:
        console().print(text(f"{registration.reference}  {registration.digest}", "bold"), soft_wrap=True)
        _print_sources(sources, [split for split in _SPLITS if corpus.sources_in(split)])
        for part in corpus.suite or []:
            console().print(text(f"suite.{part.role}: {part.name}, {counted(part.records, 'record')}"))
        console().print(f"Real share of the training weight: {_share(described)}")
        if registration.newest and (detail or (report and report.newest)):
            console().print(f"Newest data: {registration.newest:%F %R} UTC")
        for source in sources:
            for line in _notes(source, detail):
                console().print(text(f"{source['name']}: {line}"), soft_wrap=True)
    for warning in report.warnings if report else []:
        notice(f"Warning: {warning}", "bold yellow")


def show_corpora(registered: Sequence[tuple[Registration, Corpus]], store: str, output: str) -> None:
    summaries = [_summary(*pair) for pair in registered]
    if output == "json":
        print_json(summaries)
    elif not summaries:
        notice(f"No corpus is registered in {store}. Build one with `dogma data build CORPUS.yaml`.")
    else:
        rows = (
            [f"{s['name']}:{s['version']}", short(s["digest"]), _share(s), *map(_count, s["splits"].values())]
            for s in summaries
        )
        console().print(table(["corpus", "digest", "real share", *_SPLITS], rows))


def show_retained(deleted: Sequence[str]) -> None:
    if deleted:
        notice(f"Deleted, as `retention` asks: {_some(deleted)}.")


def show_erasure(erasure: "Erasure", models: "Sequence[TrainedModel]", dry_run: bool, output: str) -> None:
    if output == "json":
        print_json(erasure.to_json() | {"dryRun": dry_run, "models": [model.to_json() for model in models]})
        return
    done = f"{_some(erasure.references)}: {erasure.files:,} files, {erasure.bytes:,} bytes."
    console().print(text(f"{'Would delete' if dry_run else 'Deleted'} {done}"), soft_wrap=True)
    if erasure.kept_files:
        kept = f"{erasure.kept_files:,} files stay, since they are also in {_some(erasure.kept_by) or 'a ledger'}."
        console().print(text(kept, "bold yellow"), soft_wrap=True)
    if others := [each for each in erasure.other_versions if each not in erasure.kept_by]:
        console().print(text(f"Other versions may hold the same rows: {_some(others)}."), soft_wrap=True)
    console().print("These models were trained on it:" if models else "No model was trained on it.")
    if models:
        rows = (
            [
                f"{m.namespace}/{m.pointer}",
                m.candidate,
                "yes" if m.was_live else "no",
                "kept" if m.has_checkpoint else "deleted",
            ]
            for m in models
        )
        console().print(table(["pointer", "model", "was live", "checkpoint"], rows))


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + f" and {len(names) - 10:,} more" * (len(names) > 10)


def show_overlaps(result: AuditResult, records: int, output: str) -> None:
    if output == "json":
        print_json({"evalRecords": records} | result.to_json())
        return
    overlaps = result.overlaps
    if overlaps:
        headings = ["eval record", "at", "train record", "at", "strand", "identity"]
        console().print(table(headings, map(_overlap_row, overlaps[:_OVERLAPS_SHOWN])))
    if len(overlaps) > _OVERLAPS_SHOWN:
        console().print(f"... and {len(overlaps) - _OVERLAPS_SHOWN:,} more; -o json lists them all.")
    affected = len({overlap.eval_id for overlap in overlaps})
    verdict = f"{affected:,} of {records:,} eval records overlap" if overlaps else "No overlap with"
    detector = f"{result.detector} detector, version {result.version}"
    console().print(f"{verdict} the training data ({detector}).", soft_wrap=True)
    if opaque := result.whole_files + result.whole_training_files:
        notice(f"Files without rows or text that can be read were compared only as wholes: {opaque:,}.")


def _overlap_row(o: Overlap) -> list[str]:
    spans = f"{o.eval_start}-{o.eval_end}", f"{o.train_start}-{o.train_end}"
    return [o.eval_id, spans[0], o.train_id, spans[1], o.strand, f"{o.identity_share:.1%}"]


def _summary(registration: Registration, corpus: Corpus) -> Json:
    share = corpus.real_share()
    return {
        "name": registration.name,
        "version": registration.version,
        "namespace": registration.namespace,
        "digest": registration.digest,
        "newestData": registration.newest and f"{registration.newest:%FT%TZ}",
        "realShare": None if share is None else float(share),
        "splits": {split: sum(s.symbols[split] for s in corpus.sources_in(split)) for split in _SPLITS},
    }


def _share(summary: Json) -> str:
    return "-" if summary["realShare"] is None else f"{summary['realShare']:.4g}"


def _count(number: int | None) -> str:
    return f"{number:,}" if number else "-"


def _print_sources(sources: list[Json], splits: list[Split]) -> None:
    rows = (
        [
            s["name"],
            s["kind"],
            s["provenance"],
            f"{s['weight']:g}",
            _count(s.get("records", 0) - s.get("empty", 0)),
        ]
        + [_count(s["splits"].get(split)) for split in splits]
        for s in sources
    )
    console().print(table(["source", "kind", "provenance", "weight", "records", *splits], rows))


def _notes(source: Json, detail: bool) -> Iterator[str]:
    if detail:
        yield f"origin {source.get('origin', 'not given')}; licence {source.get('licence', 'not given')}"
        yield from (f"read {f['name']} ({f['size']:,} bytes, {f['digest']})" for f in source.get("files", []))
    if rows := source.get("rows"):
        yield "rows: " + ", ".join(f"{count:,} {split}" for split, count in rows.items())
    if source.get("ambiguous"):
        scraps = f", and {source['fragments']:,} bases in scraps between them" if source["fragments"] else ""
        yield f"left out {source['ambiguous']:,} N or other ambiguous symbols{scraps}"
    if source.get("outside"):
        yield f"left out {source['outside']:,} bases outside its regions"
    if source.get("empty"):
        yield f"left out {source['empty']:,} of {source['records']:,} records, which are empty"
    if source.get("setAside"):
        yield f"set aside {source['setAside']:,} symbols that can be neither held out nor trained on"
    for removal in source.get("removed", []):
        yield (
            f"removed {removal['symbols']:,} of {removal['of']:,} symbols from {removal['split']} "
            f"({'rows' if removal['rows'] else 'overlaps'}: {removal['findings']:,})"
        )
        for o in removal["overlaps"][: 5 if detail else 1]:
            yield (
                f"  {o['trainId']} {o['trainStart']}-{o['trainEnd']} matched "
                f"{o['evalId']} {o['evalStart']}-{o['evalEnd']} ({o['identity']:.0%} identical)"
            )
