"""`dogma usage` after real runs."""

import signal

from tests.support.resources import TOY, cycle, eventually, pointer, toy

# The work is in a child that leaves the process group, as torchrun's workers do.
BURNS_A_SECOND = """
import subprocess, sys
burn = "import time\\nwhile time.process_time() < 0.9: pass"
subprocess.run([sys.executable, "-S", "-c", burn], start_new_session=True)
"""


def test_cpu_time_is_measured_and_told_by_cycle_and_by_outcome(laptop):
    (laptop.folder / "busy.py").write_text(BURNS_A_SECOND + TOY.read_text())
    busy = toy("train", TOY="crash", TOY_ROUNDS=2) | {"command": ["python", "busy.py", "train"]}
    laptop.run(pointer(), cycle("idle", trainer=toy("train", TOY_SECONDS=0.9)))
    laptop.run(pointer(), cycle("busy", trainer=busy, rounds=2), exits=1)
    found = laptop.json("usage")
    seconds = {(r["cycle"], r["outcome"]): round(r["cpuHours"] * 3600) for r in found["byCycleAndOutcome"]}
    assert seconds == {("busy", "Failed"): 1, ("busy", "Promoted"): 1, ("idle", "Promoted"): 0}
    assert found["total"]["hours"] * 3600 >= 3
    assert found["total"]["jobs"] == sum(not note.startswith("ended") for note in laptop.notes())
    rows = [line.split() for line in laptop.dogma("usage", "dna").stdout.splitlines()]
    assert ["Failed", "1", "1", "0.0003", "0.00"] in rows
    assert "Did you mean dna" in laptop.dogma("usage", "dnb", exits=2).stderr


def test_an_interrupted_job_counts_once_while_its_round_is_in_flight_and_after(laptop):
    laptop.write(pointer(), cycle(trainer=toy("train", TOY="snapshot")))
    run = laptop.start("run", "loop.yaml")
    eventually(lambda: "waiting evolve-1" in laptop.notes())
    run.send_signal(signal.SIGINT)
    run.communicate()
    [row] = laptop.json("usage")["byOutcome"]
    assert (row["outcome"], row["jobs"], row["interrupted"]["jobs"]) == ("InFlight", 1, 1)
    laptop.run()
    [row] = laptop.json("usage")["byOutcome"]
    assert (row["outcome"], row["jobs"], row["interrupted"]["jobs"]) == ("Promoted", 3, 1)
