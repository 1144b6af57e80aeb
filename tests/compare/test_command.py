"""`dogma compare` on a corpus with a task, an unseen species and a sealed split."""

import json
import random

import pytest
from click.testing import CliRunner

from dogma.cli.main import dogma
from dogma.cli.options import CommandLine
from dogma_compare import training
from dogma_corpus.build import build
from dogma_model import checkpoint
from dogma_protocol import trees
from dogma_protocol.errors import BadInputError, DogmaError
from dogma_protocol.store import open_store
from tests.compare.support import save_causal, save_masked
from tests.model.support import random_model

pytestmark = pytest.mark.slow

FLOPS = 6e8
SMALL = ["--width", "16", "--layers", "1", "--batch-size", "2", "--sequence-length", "64", "--flops", FLOPS]
FAMILIES = [
    "turning-recurrence",
    "gated-recurrence",
    "long-convolution",
    "selective-state-space",
    "transformer",
]


def bases(length, seed, gc=0.7):
    return "".join(random.Random(seed).choices("ATGC", [1 - gc, 1 - gc, gc, gc], k=length))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder, sources = tmp_path_factory.mktemp("corpus"), []
    for split in ("train", "validation", "test", "sealed", "unseen"):
        (folder / f"{split}.fa").write_text(
            f">{split}\n{bases(12_000, split, 0.5 if split == 'unseen' else 0.7)}\n"
        )
        sources.append({"name": split, "path": f"{split}.fa", "origin": "a test"})
    rows = "".join(f"{bases(40, n, (0.2, 0.8)[n % 2])}\t{n % 2}\n" for n in range(120))
    (folder / "rich.tsv").write_text(f"sequence\tlabel\n{rows}")
    spec = {
        "name": "tiny",
        "version": "1",
        "sources": [s | {"kind": "dna", "provenance": "real", "split": s["name"]} for s in sources[:4]],
        "suite": {"tasks": [{"name": "rich", "path": "rich.tsv", "origin": "a test"}], "unseen": sources[4:]},
    }
    (folder / "corpus.yaml").write_text(json.dumps(spec))
    store = open_store(str(folder / "store"))
    trees.delete(store, build(folder / "corpus.yaml", store).corpus.sealed, None)  # Reading it would fail.
    return folder / "store"


def compare(store, *options):
    arguments = ["compare", "tiny", "--store", store, *SMALL, *options]
    return (
        CliRunner().invoke(dogma, list(map(str, arguments)), obj=CommandLine(), catch_exceptions=False).stdout
    )


def rows_of(store, *options):
    return {row["model"]: row for row in json.loads(compare(store, "-o", "json", *options))["rows"]}


@pytest.fixture(scope="module")
def rows(store):
    return rows_of(store)


def test_every_family_gets_the_same_flops_and_so_its_own_number_of_bytes(rows):
    assert list(rows) == [*FAMILIES, "Markov", "GC content", "k-mers"]
    assert [rows[name]["flops"] for name in FAMILIES] == pytest.approx([FLOPS] * 5, rel=0.01)
    assert len({rows[name]["trainedBytes"] for name in FAMILIES}) == 5
    assert rows["transformer"]["role"] == "baseline"


def test_likelihoods_come_near_the_entropy_that_the_data_has(rows):
    for name in [*FAMILIES, "Markov"]:
        seen, unseen = (rows[name]["bitsPerByte"][column] for column in ("dna", "unseen"))
        assert 1.87 < seen["value"] < 1.95  # At 70% GC it is 1.881.
        assert seen["low"] < seen["value"] < seen["high"] < 2 < unseen["low"]


def test_differences_are_paired_and_so_sharper_than_either_figure(rows):
    first, markov = (rows[name]["bitsPerByte"]["dna"] for name in (FAMILIES[0], "Markov"))
    difference = rows["Markov"]["difference"]["dna"]
    assert difference["value"] == pytest.approx(markov["value"] - first["value"])
    assert difference["high"] - difference["low"] < (first["high"] - first["low"]) / 2


def test_tasks_are_scored_for_networks_and_their_baselines(rows):
    assert all(rows[name]["accuracy"]["rich"]["low"] > 0.8 for name in [*FAMILIES, "GC content", "k-mers"])


def test_the_better_learning_rate_is_kept_and_seeds_are_averaged(store, rows):
    rates = ["--learning-rate", "1e-6", "--learning-rate", "0.008"]
    row = rows_of(store, "--family", "gated-recurrence", "--seeds", "2", *rates)["gated-recurrence"]
    first, second = row["bySeed"]["dna"]
    assert row["settings"]["learningRate"] == 0.008
    assert first == pytest.approx(rows["gated-recurrence"]["bitsPerByte"]["dna"]["value"]) and first != second
    assert row["bitsPerByte"]["dna"]["value"] == pytest.approx((first + second) / 2)


def test_other_models_join_the_table_with_what_they_can_be_scored_on(store, tmp_path):
    ours = tmp_path / "[red]\x1b[2J"
    checkpoint.save(random_model(), ours)
    causal, masked = save_causal(tmp_path / "causal", uniform=True), save_masked(tmp_path / "masked")
    others = ["--checkpoint", ours, "--hf", causal, "--hf", masked]
    table = compare(store, "--family", "gated-recurrence+rc", *others)
    lines = {line.split()[0]: line.split()[1:] for line in reversed(table.splitlines()) if line}
    assert lines[causal][0] == "2.5850"  # Six tokens, all alike.
    assert lines[masked][:2] == ["-", "-"] and float(lines[masked][2]) > 0.8
    assert f"{masked}: No figure for dna, unseen: it is not a causal language model" in table
    assert "gated-recurrence+rc" in lines and "[red]\\x1b[2J" in table and "\x1b" not in table


def test_a_checkpoint_alone_trains_nothing_and_is_what_the_baselines_are_paired_with(
    store, tmp_path, monkeypatch
):
    monkeypatch.setattr(training, "train", lambda *_: pytest.fail("it trained"))
    checkpoint.save(random_model(), tmp_path)
    arguments = ["compare", "tiny", "--store", str(store), "--checkpoint", str(tmp_path), "-o", "json"]
    rows = json.loads(CliRunner().invoke(dogma, arguments, obj=CommandLine(), catch_exceptions=False).stdout)[
        "rows"
    ]
    assert [row["model"] for row in rows] == [str(tmp_path), "Markov", "GC content", "k-mers"]
    assert rows[0]["difference"] == {} and rows[1]["difference"]["dna"]["value"] < 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--hf-python", "python"], "does not match --hf"),
        (["--hf", "x", "--hf-python", "/nowhere/python"], "cannot be run: No such file"),
        (["--hf", "x", "--hf-python", "true"], "x failed under true: it gave no answer"),
        (["--family", "hyena"], "--family is 'hyena'. Input should be 'turning-recurrence', 'gated-rec"),
        (["--width", "2"], "--width is 2"),
        (["--learning-rate", "nan"], "--learning-rate is nan"),
        (["--flops", "inf"], "--flops is inf"),
        (["--flops", "1e6"], "Raise --flops above"),
    ],
)
def test_bad_options_are_refused_by_name(store, options, message):
    with pytest.raises(BadInputError, match=message):
        compare(store, *options)


def test_a_model_that_cannot_be_loaded_costs_no_training(store, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "train", lambda *_: pytest.fail("it trained"))
    with pytest.raises(DogmaError, match="cannot be loaded"):
        compare(store, "--hf", tmp_path)


def test_a_rate_that_diverges_costs_only_its_own_run(store):
    one = ["--family", FAMILIES[0], "--learning-rate", 1e30]
    row = rows_of(store, *one, "--learning-rate", 0.008)[FAMILIES[0]]
    assert row["settings"]["learningRate"] == 0.008
    assert "diverged at learning rate 1e+30" in row["notes"][0]
    rows = rows_of(store, *one)
    assert rows[FAMILIES[0]]["bitsPerByte"] == {} != rows["Markov"]["bitsPerByte"]
    assert "diverged" in compare(store, *one)
