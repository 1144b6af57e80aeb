"""`dogma run` may be killed at any moment."""

import json
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.resources import cycle, eventually, pointer, toy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def survivors(laptop):
    """Every process that inherited this laptop's environment."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"TOY_LOG={laptop.log}".encode() in (process / "environ").read_bytes():
                found.append(process.name)
    return found


@pytest.mark.slow
def test_kill_9_at_any_moment_leaves_no_orphan_and_the_next_run_finishes_the_same_rounds(laptop):
    def outcome():
        return [
            (c["name"], c["phase"], c["checkpoint"], c["mutation"]) for c in laptop.json("candidates", "dna")
        ]

    resources = (
        pointer(evaluator=toy("judge", TOY="family")),
        cycle(rounds=12, trainer=toy("train", TOY="family")),
    )
    laptop.write(*resources)
    rng, kills = random.Random(1), 0
    while (run := laptop.start("run", "loop.yaml")) and kills < 20:
        # Timed from a workload's first sign of life, so that the kills fall on all stages of a round.
        notes = len(laptop.notes())
        eventually(lambda: len(laptop.notes()) > notes or run.poll() is not None)  # noqa: B023
        time.sleep(rng.uniform(0, 0.08))
        run.kill()
        run.communicate()
        eventually(lambda: not survivors(laptop), 10)
        if run.returncode == 0:
            break
        kills += 1
    run.communicate()
    assert kills >= 5
    interrupted = outcome()
    laptop.dogma("verify", "dna")

    (laptop.folder / ".dogma").rename(laptop.folder / "interrupted")
    laptop.dogma("run", "corpus.yaml", "loop.yaml")
    assert interrupted == outcome()
    assert [phase for _, phase, *_ in interrupted] == ["Promoted"] * 12


def test_training_that_ended_while_dogma_was_frozen_is_not_repeated(laptop):
    laptop.write(pointer(), cycle(trainer=toy("train", TOY_SECONDS=0.5)))
    run = laptop.start("run", "loop.yaml")
    eventually(laptop.notes)
    run.send_signal(signal.SIGSTOP)
    eventually(lambda: list((laptop.folder / ".dogma/.work").glob("*/*/exit")))
    run.kill()
    run.communicate()
    laptop.run()
    assert (laptop.live(), laptop.notes().count("train evolve-1")) == ("evolve-1", 1)


@pytest.mark.parametrize(
    ("stop", "exits", "step"),
    [(signal.SIGKILL, -9, "9"), (signal.SIGINT, 130, "10"), (signal.SIGTERM, 130, "10")],
)
def test_interrupted_training_resumes_from_its_newest_snapshot(laptop, stop, exits, step):
    laptop.write(pointer(), cycle(trainer=toy("train", TOY="snapshot")))
    run = laptop.start("run", "loop.yaml")
    eventually(lambda: "waiting evolve-1" in laptop.notes())
    run.send_signal(stop)
    run.communicate()
    assert run.returncode == exits
    assert laptop.phases() == ["Training"]
    laptop.run()
    laptop.dogma("pull", "dna", "model")
    assert (laptop.folder / "model/resumed").read_text() == step


def test_two_runs_at_once_do_each_job_once(laptop):
    laptop.write(pointer(), cycle(rounds=4, parallelism=2, trainer=toy("train", TOY_SECONDS=0.2)))
    runs = [laptop.start("run", "loop.yaml") for _ in range(2)]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0]
    trainings = [note for note in laptop.notes() if note.startswith("train")]
    assert len(trainings) == len(set(trainings)) == 4
    done = [path for path in laptop.stored() if path.name == "manifest.json"]
    assert sum(note.startswith("ended") for note in laptop.notes()) == len(done)


@pytest.mark.slow
def test_a_full_disk_ends_the_run_with_the_cause_costs_no_round_and_the_next_run_goes_on(laptop):
    laptop.write(pointer(), cycle(rounds=3))
    done = on_a_small_disk(
        laptop,
        """
        fill
        # Room comes back a few pages at a time, so that the disk is full at many points of a round.
        until "$0" run loop.yaml >/dev/null; do truncate -s -28k disk/filler || exit; done
        "$0" verify dna >&2 && "$0" candidates dna -o json
        """,
    )
    assert done.stderr.count("No space left on device") > 3
    assert [candidate["phase"] for candidate in json.loads(done.stdout)] == ["Promoted"] * 3


def test_prune_frees_a_disk_that_is_full_to_the_last_byte(laptop):
    laptop.write(pointer(), cycle(rounds=4, trainer=toy("train", TOY_BYTES=500_000)))
    script = """
        "$0" run loop.yaml >&2 && fill
        ! "$0" rollback dna && "$0" prune dna --keep 0 --ever-live && "$0" verify dna
    """
    done = on_a_small_disk(laptop, script)
    assert "No space left on device" in done.stderr
    assert "Freed 1.0 MB" in done.stdout


def test_mending_a_module_that_the_trainer_imports_replaces_the_interrupted_round(laptop):
    (laptop.folder / "train.py").write_text("import helper, toy")
    (laptop.folder / "helper.py").write_text("WRONG = True")
    trainer = toy("train", TOY="snapshot", TOY_ROUNDS=1)
    laptop.write(
        pointer(),
        cycle(trainer=trainer | {"command": ["sh", "-c", "exec python train.py train >>notes.txt"]}),
    )
    for mended in (False, True):
        run = laptop.start("run", "loop.yaml")
        if not mended:
            eventually(lambda: "waiting evolve-1" in laptop.notes())
            (laptop.folder / "helper.py").write_text("WRONG = False")
            run.send_signal(signal.SIGINT)
        run.communicate()
    assert laptop.phases() == ["Failed", "Promoted"]
    laptop.run(
        pointer(),
        cycle(
            rounds=2, trainer=trainer | {"command": ["sh", "-c", "exec python train.py train >>notes.txt"]}
        ),
    )
    change = laptop.json("explain", "evolve-3")["mutation"]
    assert (change["kind"], change.get("changes")) == ("scalar", None)


def on_a_small_disk(laptop, script):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace for a small disk")
    preamble = """
        mkdir disk && mount -t tmpfs -o size=12m tmpfs disk && cp -r .dogma disk && export DOGMA_STORE=disk/.dogma
        fill() { head -c 100m /dev/zero > disk/filler 2>/dev/null; }
    """
    command = [*unshare, "sh", "-c", preamble + script, Path(sys.executable).with_name("dogma")]
    done = subprocess.run(
        command, cwd=laptop.folder, env=laptop.env, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert "unexpectedly" not in done.stderr
    return done
