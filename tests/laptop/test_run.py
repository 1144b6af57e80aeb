"""`dogma run` with a user's own workloads, and the commands that read what it did."""

import json

import pytest

from tests.support.corpus import HELD_OUT_MARK
from tests.support.resources import TOY, cycle, pointer, toy


def test_a_run_promotes_and_every_reader_agrees(laptop):
    shown = laptop.run(pointer(contract={"name": "dogma-recursive-v2"}), cycle(rounds=2))
    assert shown.stdout.count("pass  objective") == 2
    assert "Training evolve-1" in shown.stderr

    status, (first, second) = laptop.json("status", "dna"), laptop.json("candidates", "dna")
    assert (status["live"]["candidate"], status["previous"]["candidate"], status["revision"]) == (
        "evolve-2",
        "evolve-1",
        2,
    )
    assert (first["parent"], first["mutation"], second["parent"]) == (None, {"kind": "root"}, "evolve-1")
    assert second["hyperparameters"] == {"rate": second["mutation"]["value"]}
    assert (second["checkpoint"], second["objective"]) == (status["live"]["checkpoint"], 1124.84375)
    assert [(m["revision"], m["candidate"]) for m in laptop.json("history", "dna")] == [
        (1, "evolve-1"),
        (2, "evolve-2"),
    ]
    assert "least tried" in laptop.dogma("explain", "evolve-2").stdout
    assert (
        laptop.dogma("logs", "evolve-2").stdout
        == "train of evolve-2 has started\njudge of evolve-2 has started\n"
    )
    assert laptop.json("verify", "dna")["promotions"] == 2
    assert not list((laptop.folder / ".dogma/.work").glob("*/*/"))


def test_a_second_run_finds_nothing_to_do_and_more_rounds_go_on(laptop):
    laptop.run(pointer(), cycle())
    before = laptop.stored()
    assert "nothing to do" in laptop.run().stderr
    assert laptop.stored() == before
    laptop.run(pointer(), cycle(rounds=2))
    assert laptop.notes().count("train evolve-1") == 1
    assert laptop.live() == "evolve-2"


def test_the_three_requests(laptop):
    laptop.run(pointer(approval="Manual"), cycle(rounds=2))
    assert (laptop.live(), laptop.phases()) == (None, ["Held", "Held"])
    assert "no previous model" in laptop.dogma("rollback", "dna", exits=1).stderr
    laptop.dogma("approve", "dna", "evolve-1")
    assert "revision 0" in laptop.dogma("approve", "dna", "evolve-2", "--revision", "0", exits=1).stderr
    # With nothing live then, nothing vouches that the two were measured alike.
    assert "challenged again" in laptop.dogma("approve", "dna", "evolve-2", exits=1).stderr
    laptop.run()
    laptop.dogma("approve", "dna", "evolve-2")
    assert "pinned" in laptop.dogma("rollback", "dna").stdout
    laptop.run(pointer(), cycle(rounds=3))
    assert laptop.live() == "evolve-1"
    assert laptop.json("release", "dna")["live"]["candidate"] == "evolve-3"
    actions = [move["action"] for move in laptop.json("history", "dna")]
    assert actions == ["approve", "approve", "rollback", "release", "promote"]
    laptop.dogma("verify", "dna")


@pytest.mark.parametrize(
    ("trainer", "evaluator", "reason", "said"),
    [
        (toy("train"), toy("judge", TOY="crash"), "Crashed", "exited with code 1."),
        (toy("train"), toy("judge", TOY="silent"), "InvalidOutput", "result.json was not written"),
        (toy("train"), {"command": ["no-such-judge"]}, "Crashed", "code 127"),
        (
            {"command": ["no-such-trainer"]},
            toy("judge"),
            "Crashed",
            "code 127",
        ),
        (toy("train", TOY="link"), toy("judge"), "InvalidOutput", "checkpoint/secret is a link"),
        (toy("train", TOY="hang") | {"timeout": "1s"}, toy("judge"), "TimedOut", "timeout, 1s"),
        ({"command": ["sh", "-c", "kill -9 $$"]}, toy("judge"), "Killed", "signal 9"),
    ],
)
def test_a_workload_that_fails_fails_its_round_with_the_cause(laptop, trainer, evaluator, reason, said):
    laptop.run(pointer(evaluator=evaluator), cycle(trainer=trainer), exits=1)
    (candidate,) = laptop.json("candidates", "dna")
    assert (candidate["phase"], candidate["reason"]) == ("Failed", reason)
    assert said in candidate["message"]
    assert laptop.json("status", "dna")["live"] is None


def test_mending_the_trainers_script_ends_a_stall(laptop):
    script = laptop.folder / "toy.py"
    sound = script.read_text()
    script.write_text("raise SystemExit(1)")
    assert "3 rounds in a row failed" in laptop.run(pointer(), cycle(rounds=5), exits=1).stderr
    laptop.run(exits=1)
    script.write_text(sound)
    laptop.run()
    assert laptop.phases() == ["Failed"] * 3 + ["Promoted"] * 2


@pytest.mark.parametrize(
    "command",
    [
        ["python", "judge.py", "judge"],
        ["sh", "-c", "python judge.py judge"],
        ["python", "-m", "judge", "judge"],
    ],
)
def test_editing_the_evaluators_script_is_a_new_policy(laptop, command):
    script = laptop.folder / "judge.py"
    script.write_text((laptop.folder / "toy.py").read_text())
    laptop.run(pointer(evaluator={"command": command}), cycle())
    script.write_text(script.read_text().replace('"testPerplexity": level', '"testPerplexity": 2'))
    laptop.run()
    assert laptop.json("status", "dna")["live"]["objective"] == 227


def test_a_trainer_gets_neither_credentials_nor_held_out_bytes(laptop):
    laptop.env |= {"AWS_SECRET_ACCESS_KEY": "hunter2", "KUBECONFIG": "hunter2", "DOGMA_STORE": ".dogma"}
    shown = laptop.run(pointer(), cycle(trainer=toy("train", TOY="look") | {"gpus": 8}))
    assert "ignored on a laptop: gpus" in shown.stderr
    laptop.dogma("pull", "dna", "model")
    seen = (laptop.folder / "model/seen.json").read_text()
    assert "anchor" in seen
    assert HELD_OUT_MARK not in seen
    assert "hunter2" not in seen
    assert "DOGMA_STORE" not in json.loads(seen)["env"]
    assert json.loads(seen)["cwd"] == str(laptop.folder)


def test_a_missing_parent_stalls_rather_than_training_from_scratch(laptop):
    laptop.run(pointer(), cycle())
    next(path for path, data in laptop.stored().items() if data == b"900").unlink()
    assert "stalled (InputDamaged)" in laptop.run(pointer(), cycle(rounds=2), exits=1).stderr
    assert "train evolve-2" not in laptop.notes()
    assert "is missing" in laptop.dogma("verify", "dna", exits=1).stdout


def test_pull_replaces_only_an_earlier_pull_and_never_leaves_damaged_files(laptop):
    model = laptop.folder / "model"
    laptop.run(pointer(), cycle())
    laptop.dogma("pull", "dna", "model")
    laptop.run(pointer(), cycle(rounds=2))
    laptop.dogma("pull", "dna", "model")
    assert (model / "name").read_text() == "evolve-2"
    (model / "notes").write_text("mine")
    laptop.dogma("pull", "dna", "model", exits=2)
    assert (model / "notes").exists()

    next(path for path, data in laptop.stored().items() if data == b"899.875").write_text("1")
    assert "does not match its digest" in laptop.dogma("pull", "dna", "other", exits=1).stderr
    assert list((laptop.folder / "other").iterdir()) == []


def test_a_models_output_stays_text_in_the_terminal(laptop):
    laptop.run(pointer(evaluator=toy("judge", TOY="markup")), cycle())
    assert r"\x1b]0;owned\x07[bold red]<script>" in laptop.dogma("explain", "evolve-1").stdout


def test_the_same_loop_runs_on_s3(laptop, s3_server):
    laptop.env = s3_server.environ() | {
        "DOGMA_STORE": s3_server.location(),
        "XDG_CACHE_HOME": str(laptop.folder),
    }
    laptop.write(pointer(), cycle(rounds=2))
    laptop.dogma("run", "corpus.yaml", "loop.yaml")
    assert laptop.json("verify", "dna")["promotions"] == 2


def test_neither_an_evaluators_log_nor_a_key_reaches_the_ledger_or_a_report_and_the_owner_still_sees_the_cause(
    laptop,
):
    def printing(role, words):
        script = f"import os, sys; sys.exit({words!r} + os.environ['HF_TOKEN'])"
        return toy(role, HF_TOKEN="hf_0123456789") | {"command": ["python", "-c", script]}

    resources = [
        pointer(evaluator=printing("judge", "HELDOUT")),
        cycle(),
        cycle("other", trainer=printing("train", "NaN ")),
    ]
    (laptop.folder / "judge.py").write_text(resources[0]["spec"]["evaluator"]["command"].pop())
    resources[0]["spec"]["evaluator"]["command"] = ["python", "judge.py"]
    shown = laptop.run(*resources, exits=1).stdout
    assert "HELDOUT$HF_TOKEN" in shown and "NaN $HF_TOKEN" in shown
    assert "NaN" not in laptop.json("explain", "other-1")["message"]
    command = laptop.json("explain", "evolve-1")["message"].split("`")[1].split()
    assert "HELDOUT" in laptop.dogma(*command[1:]).stdout
    assert "HELDOUT" in laptop.dogma("logs", "evolve-1").stdout
    laptop.dogma("report", "dna", ".dogma/report.html")
    stored = laptop.stored()
    assert not [path for path, data in stored.items() if b"hf_0123" in data]
    assert [(p.parent.name, p.stat().st_mode & 0o077) for p in stored if b"HELDOUT" in stored[p]] == [
        ("logs", 0)
    ]


def test_a_workload_that_meets_a_full_disk_costs_no_round(laptop):
    full = {"command": ["python", "-c", "open('/dev/full', 'wb', 0).write(b'x')"]}
    assert "stalled (DiskFull)" in laptop.run(pointer(evaluator=full), cycle(), exits=1).stderr
    laptop.run(pointer(), cycle())
    assert (laptop.phases(), laptop.notes().count("train evolve-1")) == (["Promoted"], 1)


def test_editing_what_the_evaluator_inherits_does_not_let_a_worse_model_in(laptop):
    kind = TOY.read_text().replace(
        "level, passed = level +", "level, passed = float(os.environ.get('BIAS', 0)) + level +"
    )
    (laptop.folder / "toy.py").write_text(kind.replace("- 0.125", "+ 0.9"))
    laptop.run(pointer(), cycle())
    laptop.env["BIAS"] = "-1"
    assert "the evaluator has changed" in laptop.run(pointer(), cycle(rounds=2)).stdout
    assert laptop.phases() == ["Promoted", "Rejected"]
