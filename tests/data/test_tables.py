"""Tables that are parted by row, by group or by time, and the audit of many versions."""

import os
import random
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dogma_corpus import audit, holdings
from dogma_corpus.holdings import files_of
from dogma_corpus.rows import reading
from dogma_corpus.shards import read_index
from dogma_protocol import series, transfer
from dogma_protocol.errors import BadInputError
from tests.corpus.support import Bench, jsonl, prose, request
from tests.corpus.tables import SAVINGS, delimited

FIRST = date(2020, 1, 1)


def day(number, count=12):
    when = f"{FIRST + timedelta(number)}T10:00:00Z"
    return [
        {"id": number * 1000 + n, "at": when, "user": f"u{n % 9}", "text": prose(f"{number} {n}", 6)}
        for n in range(count)
    ]


def days(*numbers):
    return [row for number in numbers for row in day(number)]


def table(bench, rows, saving="csv", **fields):
    bench.write(SAVINGS[saving](rows), f"rows.{saving}")
    return bench.source("t", kind="files", path=f"rows.{saving}", **fields)


def column(bench, built, split, name="id"):
    folder = (
        bench.fetch(built.corpus.train) if split == "train" else bench.fetch(built.corpus.held_out) / split
    )
    tables = (each for source in read_index(folder).sources for each in files_of(folder, source).tables)
    batches = (batch for each in tables for batch in reading.batches(each.files, {}))
    return sorted(cell for batch in batches for cell in batch.columns[name].cells)


def ids(rows):
    return sorted(str(row["id"]) for row in rows)


def audit_all(bench, versions, held_out):
    folder = bench.fetch(held_out.corpus.held_out)
    inputs = series.as_inputs(each.corpus.train for each in reversed(versions))
    transfer.fetch_inputs(bench.store, inputs, folder / "in")
    result = audit.audit_versions(request(), folder / "in", folder, lambda done, total: None)
    return [getattr(result.of(each.corpus.train), "count", None) for each in versions]


@pytest.mark.parametrize("saving", sorted(SAVINGS.keys() - {"headerless", "nested"}))
def test_the_newest_day_is_the_test_split_however_the_table_was_saved(bench, saving):
    rows = days(0, 1, 2, 5)
    random.Random(0).shuffle(rows)
    built = bench.build(table(bench, rows, saving, timeColumn="At"))
    found = [column(bench, built, split) for split in ("train", "validation", "test")]
    assert found == [ids(days(0, 1)), ids(day(2)), ids(day(5))]
    assert built.registration.newest == datetime(2020, 1, 6, 10, tzinfo=UTC)
    assert built.report.sources[0].rows == {"train": 24, "validation": 12, "test": 12}


def test_the_days_of_each_split_can_be_chosen(bench):
    split = {"testDays": 2, "validationDays": 0, "trainDays": 1}
    built = bench.build(table(bench, days(0, 1, 2, 3), timeColumn="at"), split=split)
    assert [column(bench, built, s) for s in ("train", "validation", "test")] == [
        ids(day(1)),
        [],
        ids(days(2, 3)),
    ]


@pytest.mark.parametrize(
    "written", ["2020-01-02", "2020/01/02 08:00", "2020-01-01T23:00:00-05:00", "1577959200", "1577959200000"]
)
def test_times_are_read_as_people_write_them(bench, written):
    built = bench.build(table(bench, day(0) + [row | {"at": written} for row in day(1)], timeColumn="at"))
    assert built.registration.newest.date() == date(2020, 1, 2)


@pytest.mark.parametrize(
    ("written", "said"),
    [("02.01.2020", "is not a time"), ("", "has no `at`"), ("2999-01-01", "in the future")],
)
def test_a_row_without_a_usable_time_is_refused_by_its_line(bench, written, said):
    with pytest.raises(BadInputError, match=rf"rows.csv:14: .*{said}"):
        bench.build(table(bench, [*day(0), day(1)[0] | {"at": written}], timeColumn="at"))


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.sampled_from(["tsv", "jsonl", "array", "parquet"]))
def test_a_row_keeps_its_split_when_rows_are_added_shuffled_or_saved_otherwise(
    tmp_path_factory, seed, saving
):
    bench, rows, shares = (
        Bench(tmp_path_factory.mktemp("rows")),
        day(seed, 90),
        {"test": 0.3, "validation": 0.2},
    )
    small = bench.build(table(bench, rows[:60], splitBy="row"), split=shares)
    large = bench.build(
        table(bench, random.Random(seed).sample(rows, 90), saving, splitBy="row"), split=shares
    )
    before, after = ([column(bench, b, s) for s in ("train", "validation", "test")] for b in (small, large))
    assert all(set() < set(old) <= set(new) for old, new in zip(before, after, strict=True))
    assert sorted(cell for split in after for cell in split) == ids(rows)


def test_a_group_stays_in_one_split(bench):
    rows = day(0, 45) + [row | {"user": row["user"].upper()} for row in day(1, 45)]
    built = bench.build(table(bench, rows, groupBy="user"), split={"test": 0.3, "validation": 0.3})
    users = [{u.lower() for u in column(bench, built, s, "user")} for s in ("train", "validation", "test")]
    assert all(users) and sum(map(len, users)) == 9


def test_tables_that_may_be_paired_are_not_split_by_row(bench):
    bench.write(delimited(day(0)), "pair/x.csv")
    bench.write(delimited([{"label": n % 2, "weight": n / 7} for n in range(12)]), "pair/y.csv")
    with pytest.raises(BadInputError, match="may be paired"):
        bench.build(bench.source("t", kind="files", path="pair", splitBy="row"))


@pytest.mark.parametrize("first_kept", [0, 1], ids=["kept", "expired"])
def test_a_row_that_repeats_the_past_contaminates_no_earlier_model(bench, first_kept):
    yesterday = bench.build(table(bench, days(0, 1, 2, 3), timeColumn="at"))
    repeat = day(4, 13)[-1] | {"text": day(0)[3]["text"]}
    today = bench.build(table(bench, [*days(*range(first_kept, 5)), repeat], timeColumn="at"))
    assert column(bench, today, "test") == ids(day(4))
    assert column(bench, today, "train") == ids(days(*range(first_kept, 3)))
    assert [(each.split, each.rows) for each in today.report.sources[0].removed] == [("test", 1)]
    assert bench.audit(yesterday, today).count == 0
    assert audit_all(bench, [yesterday, today], today) == [0, 0]
    # Yesterday's held-out rows are trained on today, and cannot judge today's model.
    assert bench.audit(today, yesterday).count == 12


def test_one_audit_searches_each_day_once_and_blames_just_the_versions_that_overlap(bench, monkeypatch):
    versions = [bench.build(table(bench, days(*range(n)), timeColumn="at")) for n in range(3, 8)]
    held_out = bench.build(table(bench, day(2)[:3] + day(50), split="test"), name="other")
    searched, search = [], holdings.search
    monkeypatch.setattr(holdings, "search", lambda t, *rest: searched.extend(t.files) or search(t, *rest))
    assert audit_all(bench, versions, held_out) == [0, 0, 3, 3, 3]
    assert len(searched) == 5
    assert [bench.audit(each, held_out).count for each in versions] == [0, 0, 3, 3, 3]


def test_one_audit_of_text_agrees_with_an_audit_of_each_version(bench):
    texts = [prose(n, 40) for n in range(6)]
    held_out = bench.build(bench.source("h", jsonl(texts[2]), "text", split="test"), name="other")
    parts = [texts[:2], texts[:4], texts[1:], texts[3:]]
    versions = [bench.build(bench.source("t", jsonl(*part), "text", split="train")) for part in parts]
    each = [bench.audit(version, held_out).count for version in versions]
    assert audit_all(bench, versions, held_out) == each and list(map(bool, each)) == [
        False,
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("kind", ["files", "text"])
def test_of_a_growing_source_only_the_newest_version_is_fetched(bench, kind):
    def version(*numbers):
        return bench.build(
            bench.source("t", kind=kind, path=save(days(*numbers)), split="train"), version=None
        )

    def save(rows):
        return bench.write(SAVINGS["jsonl"](rows), "rows.jsonl").name

    def fetched():
        return len(list(max(bench.folder.glob("tree-*/in"), key=os.path.getmtime).glob("versions/*")))

    clean, dirty = (
        bench.build(bench.source("h", kind=kind, path=save(day(n)), split="test"), name="other")
        for n in (9, 2)
    )
    versions = [version(0), version(1, 0), version(0, 1, 2)]
    assert audit_all(bench, versions[::2], clean) == [0, 0] and fetched() == 1
    assert audit_all(bench, versions, dirty) == [None, None, 12]
    versions.append(version(0, 1, 3))
    assert audit_all(bench, versions, dirty) == [None, None, 12, 0] and fetched() == 2
