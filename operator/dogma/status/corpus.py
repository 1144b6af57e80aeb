"""A Corpus's status."""

from collections import Counter
from datetime import datetime
from typing import get_args

from dogma.api.corpus import CorpusPhase, CorpusStatus, Removed
from dogma.loop.builds import Check
from dogma.loop.step import Wait
from dogma.status.conditions import MAX_MESSAGE, condition, flag
from dogma_corpus import versions
from dogma_protocol import corpora
from dogma_protocol.corpora import Registration, Split
from dogma_protocol.store import Store

_MOST_SHOWN = 10


def corpus_status(
    known: CorpusStatus, phase: CorpusPhase, note: Wait, last: Check | None, coming: datetime | None
) -> CorpusStatus:
    """`known` describes its newest version, which stays usable whatever happens to the next."""
    return known.replace(
        phase=phase,
        reason=note.reason,
        message=note.message[:MAX_MESSAGE],
        last_check=_stamp(last.time) if last else known.last_check,
        next_check=_stamp(coming),
        conditions=[
            condition(
                "Ready",
                phase in ("Ready", "Checking", "Suspended") and bool(known.version),
                note.reason,
                note.message,
            ),
            flag("Stalled", note if phase == "Stalled" else None),
        ],
    )


def version_status(store: Store, newest: Registration | None) -> CorpusStatus:
    if newest is None:
        return CorpusStatus()
    corpus, report = corpora.load(store, newest.digest), versions.report_of(store, newest)
    share, sources = corpus.real_share(), report.sources if report else []
    sizes = {split: sum(s.symbols[split] for s in corpus.sources_in(split)) for split in get_args(Split)}
    removed = [
        Removed(source=source.name, split=each.split, symbols=each.symbols, rows=each.rows)
        for source in sources
        for each in source.removed
    ]
    return CorpusStatus(
        version=newest.version,
        digest=newest.digest,
        sizes={split: size for split, size in sizes.items() if size},
        rows=dict(sum((Counter[str]({**(source.rows or {})}) for source in sources), Counter[str]())),
        real_share=None if share is None else round(float(share), 4),
        removed=sorted(removed, key=lambda each: -each.symbols)[:_MOST_SHOWN],
        warnings=[warning[:MAX_MESSAGE] for warning in (report.warnings if report else [])[:_MOST_SHOWN]],
        newest_data=_stamp(newest.newest),
        last_build=_stamp(newest.time),
    )


def _stamp(time: datetime | None) -> str | None:
    return f"{time:%FT%TZ}" if time else None
