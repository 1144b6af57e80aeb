import io
import json
import re
import subprocess
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dogma.observing import observe, trace_files
from dogma.observing.traces import Trace, diagnose
from dogma.serving.tracing import Tracer
from dogma_protocol.errors import BadInputError
from dogma_protocol.messages import FailureClass
from dogma_protocol.store.folder import FolderStore
from tests.infrastructure.tools import ROOT
from tests.laptop.conftest import DOGMA
from tests.serving.support import Shop

DIAGNOSES = [
    ({}, []),
    ({"kind": "dna"}, []),
    ({"kind": "dna", "output": "acgtTGCA\r\nAC"}, []),
    ({"kind": "dna", "output": "ACGTxACGT"}, ["sequence-validity"]),
    ({"kind": "dna", "output": "C" + "A" * 21}, ["sequence-validity"]),
    ({"kind": "dna", "output": ""}, ["sequence-validity"]),
    ({"kind": "text", "output": "Ja."}, []),
    (
        {
            "kind": "text",
            "output": "DNA is copied into RNA,\nand a ribosome reads that RNA to build a protein.",
        },
        [],
    ),
    ({"kind": "text", "output": "the gene of " * 8}, ["language-readability"]),
    ({"kind": "text", "output": "DNA \ufffd"}, ["language-readability"]),
    ({"correct": True, "confidence": 1, "distance": 9000}, []),
    ({"correct": False, "confidence": 0.5, "distance": 512}, ["factuality"]),
    ({"correct": False, "confidence": 0.9}, ["factuality", "calibration"]),
    ({"correct": False, "distance": 513}, ["long-range-retention"]),
    ({"kind": "DNA", "output": "x", "failures": ["Factuality "]}, ["sequence-validity", "factuality"]),
    ({"recited": True}, ["contamination"]),
    ({"seconds": 99}, []),
    ({"seconds": 2, "budgetSeconds": 2}, []),
    ({"seconds": 2.1, "budgetSeconds": 2}, ["resource-cost"]),
    (
        {"correct": False, "failures": ["factuality", "calibration", "calibration"]},
        ["factuality", "calibration"],
    ),
]


def read(text):
    return list(trace_files.read(io.StringIO(text), "t.jsonl", set()))


@pytest.mark.parametrize(("trace", "classes"), DIAGNOSES)
def test_a_trace_is_diagnosed(trace, classes):
    assert diagnose(*read(json.dumps(trace))) == classes


def test_each_of_the_seven_classes_has_a_signal_besides_being_named():
    found = {
        name
        for trace, _ in DIAGNOSES
        if "failures" not in trace
        for name in diagnose(*read(json.dumps(trace)))
    }
    assert found == set(get_args(FailureClass))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"correct": "false"}', "correct should be a boolean"),
        ('{"failures": ["typo"]}', "failures[0] should be 'sequence-validity'"),
        ('{"confidence": 90}', "confidence should be less than or equal to 1"),
        ('{"seconds": NaN}', "seconds"),
        ('{"format": 2}', "format"),
        ('{"seconds": 1', "not usable JSON"),
        ("[{}]", "one JSON object"),
        pytest.param("[" * 100_000, "not usable JSON", id="deep"),
        pytest.param(" " * (trace_files.MAX_LINE + 1), "is over", id="long"),
    ],
)
def test_a_bad_line_is_named(line, cause):
    with pytest.raises(BadInputError, match=f"^t.jsonl:3.*{re.escape(cause)}"):
        read(f"{{}}\n\n{line}\n")


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(), st.lists, max_leaves=3
)


@given(st.text() | st.dictionaries(st.sampled_from(trace_files.FIELDS), VALUES, max_size=3).map(json.dumps))
def test_any_line_is_diagnosed_or_refused(line):
    try:
        traces = read(line)
    except BadInputError as error:
        assert str(error).startswith("t.jsonl:")
    else:
        assert all(set(diagnose(trace)) <= set(get_args(FailureClass)) for trace in traces)


def test_observed_traces_change_no_proposal_and_reach_no_trainer(shop, user, tmp_path):
    unobserved = Shop(FolderStore(tmp_path / "other"))
    for each in (shop, unobserved):
        each.promote()
    slow = {"prompt": "quokka", "output": "quokka", "seconds": 9, "budgetSeconds": 1}
    subprocess.run(
        [DOGMA, "observe", "dna", "-"],
        cwd=tmp_path,
        env=user.env,
        input=json.dumps(slow).encode(),
        check=True,
    )
    for each in (shop, unobserved):
        each.promote()
    observed, plain = shop.proposal("evolve-2"), unobserved.proposal("evolve-2")
    assert observed.mutation == plain.mutation
    assert shop.view.training_job(observed).inputs == unobserved.view.training_job(plain).inputs
    assert not any(b"quokka" in content for content in user.stored().values())
    assert shop.problems() == []


def test_the_manuals_example_gives_its_counts_however_it_was_saved(shop, user):
    live = shop.promote()
    lines = re.search(r"```jsonl\n(.*?)```", (ROOT / "docs/tasks/serving.md").read_text(), re.S)[
        1
    ].splitlines()
    lines += ["", json.dumps({"checkpoint": "sha256:" + "0" * 64, "correct": False, "user": 7})]
    (user.folder / "t.jsonl").write_text("\r\n".join(lines), encoding="utf-8-sig")
    ran = user.dogma("observe", "dna", "t.jsonl", "-o", "json")
    assert json.loads(ran.stdout) == {
        "checkpoint": live.checkpoint,
        "traces": 4,
        "failures": {"calibration": 1, "contamination": 1, "factuality": 1, "sequence-validity": 1},
        "ofOtherCheckpoints": 1,
        "alreadyCounted": 0,
    }
    assert "Ignored fields: user." in ran.stderr


@pytest.mark.parametrize(
    ("tail", "message"), [(b"oops", "t.jsonl:2 is not usable JSON"), (b"\xff", "not UTF-8")]
)
def test_a_file_with_one_bad_line_records_nothing(shop, user, tail, message):
    live = shop.promote()
    (user.folder / "t.jsonl").write_bytes(b'{"correct": false}\n' + tail)
    assert message in user.dogma("observe", "dna", "t.jsonl", exits=2).stderr
    assert observe.read(shop.store, shop.view.pointer, live.checkpoint).traces == 0


def test_text_is_written_when_asked_for_and_the_line_reads_back_the_same():
    file = io.BytesIO()
    Tracer(print, None, file, keep_text=True).add(Trace(kind="dna", prompt="ACGT", output="AC\nx"))
    [trace] = read(file.getvalue().decode())
    assert (trace.prompt, trace.output, trace.counted) == ("ACGT", "AC\nx", False)
    assert diagnose(trace) == ["sequence-validity"]


def test_a_full_disk_is_told_once_and_loses_no_count(shop):
    class Full(io.BytesIO):
        name = "t.jsonl"

        def write(self, _):
            raise OSError(28, "No space left on device")

    live, log = shop.promote(), []
    tracer = Tracer(log.append, shop.client, Full())
    for _ in range(3):
        tracer.add(Trace(checkpoint=live.checkpoint))
    tracer.flush(everything=False)
    assert observe.read(shop.store, shop.view.pointer, live.checkpoint).traces == 0, (
        "successes alone are worth no object"
    )
    tracer.flush(everything=True)
    assert observe.read(shop.store, shop.view.pointer, live.checkpoint).traces == 3
    assert len(log) == 1 and "No space left" in log[0]
