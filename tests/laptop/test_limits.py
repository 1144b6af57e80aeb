"""What is too large or too deep is refused by the real command, which may use neither much memory nor much CPU."""

import resource
import subprocess

import pytest

from tests.laptop.conftest import DOGMA
from tests.protocol.test_documents import BOMB
from tests.support.resources import cycle, pointer, toy

CAPS = {resource.RLIMIT_DATA: 400 << 20, resource.RLIMIT_CPU: 60}
ENDLESS = None  # A sparse file of 50 GB.


def capped(laptop, *arguments, exits):
    def cap():
        for kind, most in CAPS.items():
            resource.setrlimit(kind, (most, most))

    # NumPy reserves a buffer for each core.
    env = laptop.env | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [DOGMA, *arguments], cwd=laptop.folder, env=env, preexec_fn=cap, capture_output=True, text=True
    )
    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == exits, said[-2000:]
    assert "MemoryError" not in said and "unexpectedly" not in said
    return said


def write(path, content):
    with path.open("w") as file:
        file.truncate(50 << 30) if content is ENDLESS else file.write(content)


def evaluator_that_hands_in(name):
    script = "import os; os.rename(os.environ['RESULT'], os.environ['DOGMA_OUT'] + '/result.json')"
    return {"command": ["python", "-S", "-c", script], "env": [{"name": "RESULT", "value": name}]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ENDLESS, "over 4 MiB"),
        (BOMB, "100,000 values"),
        (f"[&a {'x' * 1_000_000}{', *a' * 90_000}]", "aliases expand"),
        ("- " * 2_000_000, "levels deep"),
        ("[1" + ",1" * 2_000_000, "100,000 values"),
    ],
    ids=["size", "aliased lists", "aliased text", "nesting", "values"],
)
@pytest.mark.parametrize("command", ["run", "data build"])
def test_yaml(laptop, command, content, cause):
    write(laptop.folder / "large.yaml", content)
    assert cause in capped(laptop, *command.split(), "large.yaml", exits=2)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: ENDLESS, "is over"),
        (lambda: '{"mine": [' + "{}," * 5_000_000 + "{}]}", "1,000,000 commas"),
        (lambda: '{"mine": ' + "[" * 900_000 + "]" * 900_000 + "}", "not usable JSON"),
        (lambda: '{"probes": [' + "{}," * 490_000 + "{}]}", "probes[0].name is required"),
        (
            lambda: '{"blocks": {' + "".join(f'"{n}":1,' for n in range(900_000)) + '"a":1}}',
            "blocks.0 should be",
        ),
    ],
    ids=["size", "values", "nesting", "faulty items", "faulty keys"],
)
def test_a_result(laptop, content, cause):
    write(laptop.folder / "result", content())
    laptop.write(pointer(evaluator=evaluator_that_hands_in("result")), cycle())
    said = capped(laptop, "run", "loop.yaml", exits=1)
    assert "InvalidOutput" in said and cause in said
    assert laptop.live() is None


@pytest.mark.slow
def test_the_largest_results_do_not_add_up_over_the_rounds(laptop):
    judge = toy("judge", inline=True)
    cases = '"regressions": [{"name": str(n), "passed": True} for n in range(100_000)], "architecture"'
    judge["command"][3] = judge["command"][3].replace('"architecture"', cases)
    laptop.write(pointer(evaluator=judge), cycle(rounds=6))
    capped(laptop, "run", "loop.yaml", exits=0)
    assert laptop.live() == "evolve-6"


@pytest.mark.parametrize(
    ("content", "cause"),
    [(ENDLESS, "1,048,576 characters"), ("[" * 500_000 + "]" * 500_000, "not usable JSON")],
    ids=["size", "nesting"],
)
def test_traces(laptop, content, cause):
    laptop.run(pointer(), cycle())
    write(laptop.folder / "traces.jsonl", content)
    assert cause in capped(laptop, "observe", "dna", "traces.jsonl", exits=2)
