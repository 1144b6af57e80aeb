"""YAML as people really write it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dogma.api.cycle import CycleSpec
from dogma.api.pointer import PointerSpec
from dogma_protocol import documents
from dogma_protocol.errors import BadInputError

CLEAN = "livePointer: dna\ndata: toy:1\nhyperparameters:\n  learningRate: 0.0003\nbudget: {bytes: 1000000}\n"


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    file = tmp_path_factory.mktemp("yaml") / "spec.yaml"

    def parse(content, kind=CycleSpec):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [document.parse(kind) for document in documents.read(file)]

    return parse


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.rstrip(),
        f"---\n# nothing\n---\n\n{CLEAN}\n\n---\n",
        CLEAN.replace("0.0003", "3e-4"),
        CLEAN.replace("0.0003", "3E-4"),
        CLEAN.replace("0.0003", ".0003"),
        CLEAN.replace("1000000", "1e6"),
        CLEAN.replace("1000000", "1_000_000"),
        CLEAN + "trainer:\nrounds: 1.0\n",
        CLEAN.replace("{bytes: 1000000}", "{<<: {bytes: 1}, bytes: 1000000}"),
    ],
)
def test_a_variant_means_the_same_as_the_clean_file(parse, variant):
    assert [spec.identity() for spec in parse(variant)] == [parse(CLEAN)[0].identity()]


def test_bare_text_is_taken_as_typed_and_choices_in_any_case(parse):
    evaluator = "{command: [sleep, 1.10, no, 010], env: [{name: D, value: 2030-01-01}]}"
    (spec,) = parse(f"heldOut: a:1\napproval: manual\nevaluator: {evaluator}", PointerSpec)
    assert (spec.approval, spec.evaluator.command) == ("Manual", ["sleep", "1.10", "no", "010"])
    assert spec.evaluator.env[0].value == "2030-01-01"


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n"
    for old, new in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CLEAN + "data: other:1\n", "spec.yaml:6: .*data is given twice"),
        (CLEAN.replace("  learn", "\tlearn"), "spec.yaml:4: .*spaces, not tabs"),
        (CLEAN.replace("0.0003", ".nan"), "spec.yaml:4: .*finite number"),
        (CLEAN.replace("0.0003", "0,0003"), "learningRate: should be a number"),
        (CLEAN.encode() + b"# caf\xe9\n", "Save it as UTF-8"),
        (CLEAN + "x: !!python/object/apply:os.getpid []\n", "x: is not a known field"),
        ("x: &x [*x]", "refers to itself"),
        ("&x {<<: *x}", "another mapping"),
        pytest.param(BOMB, "over 100,000 values", id="aliases"),
        pytest.param("[" * 200_000, "levels deep|nesting depth", id="nesting"),
        pytest.param("#" * 5_000_000, "over 4 MiB", id="size"),
    ],
)
def test_what_cannot_be_meant_is_refused_with_its_place(parse, content, said):
    with pytest.raises(BadInputError, match=said):
        parse(content)


PIECES = [
    *CLEAN.split(),
    *"[]{},:-?&*!|>'\"\n ",
    "\n  ",
    "<<: ",
    "&a ",
    "*a ",
    "!!int ",
    "!!binary ",
    "0x",
    "=",
    '"\\ud800"',
]


@given(st.lists(st.sampled_from(PIECES), max_size=12), st.integers(0, len(CLEAN)))
def test_no_text_ends_in_anything_but_a_spec_or_a_message(parse, pieces, position):
    try:
        specs = parse(CLEAN[:position] + "".join(pieces) + CLEAN[position:])
    except BadInputError as error:
        assert "spec.yaml" in str(error)
    else:
        assert all(spec.identity() for spec in specs)


def test_an_address_that_is_refused_is_not_repeated(tmp_path):
    watch = "{prometheus: 'http://me:hunter2@prometheus', queries: [{name: a, query: up, atLeast: 1}]}"
    (tmp_path / "pointer.yaml").write_text(f"heldOut: data:1\nwatch: {watch}")

    with pytest.raises(BadInputError, match=r"watch\.prometheus: is not an address without a user") as caught:
        documents.read(tmp_path / "pointer.yaml")[0].parse(PointerSpec)

    assert "hunter2" not in str(caught.value)
