"""What `dogma run` adds to a round, beside what Ray Tune adds to a trial. Every workload saves 2 MB."""

import os
import tempfile
import time
from pathlib import Path

from benchmarks.orchestration.common import laptop, time_dogma
from dogma_protocol.jobs import Manifest
from tests.support.resources import cycle, pointer, toy

FEW, MANY = 2, 22
SAVED_BYTES = 2_000_000


def dogma_run(scratch: Path, rounds: int) -> float:
    """The run's time, less its workloads' own."""
    saving = {"TOY_BYTES": SAVED_BYTES}
    resources = (
        pointer(evaluator=toy("judge", **saving)),
        cycle(rounds=rounds, trainer=toy("train", **saving)),
    )
    folder = laptop(scratch / f"dogma-{rounds}", *resources)
    elapsed = time_dogma(folder, "run", "loop.yaml")
    manifests = [
        Manifest.from_bytes(path.read_bytes(), "") for path in folder.glob(".dogma/jobs/*/*/manifest.json")
    ]
    if len(manifests) != 3 * rounds - 1:  # Each round after the first also scores the live model again.
        raise RuntimeError("the run did not finish its rounds")
    return elapsed - sum(manifest.seconds for manifest in manifests)


def tune_run(scratch: Path, trials: int, *, reuse_actors: bool) -> float:
    from ray import tune

    def trainable(config: dict[str, float]) -> None:
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "weights").write_bytes(os.urandom(SAVED_BYTES))
            tune.report(
                {"own": time.perf_counter() - start}, checkpoint=tune.Checkpoint.from_directory(folder)
            )

    start = time.perf_counter()
    results = tune.Tuner(
        trainable,
        param_space={"rate": tune.uniform(0, 1)},
        tune_config=tune.TuneConfig(num_samples=trials, max_concurrent_trials=1, reuse_actors=reuse_actors),
        run_config=tune.RunConfig(storage_path=str(scratch), verbose=0),
    ).fit()
    return time.perf_counter() - start - sum(result.metrics["own"] for result in results)


def main() -> None:
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    import ray

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        ours = (dogma_run(scratch, MANY) - dogma_run(scratch, FEW)) / (MANY - FEW)
        print(f"dogma run adds {ours * 1000:.0f} ms to a round of two isolated workloads")
        ray.init(
            include_dashboard=False, _node_ip_address="127.0.0.1", logging_level="ERROR", log_to_driver=False
        )
        tune_run(scratch, 1, reuse_actors=False)
        for reuse, label in ((False, "a process for each trial"), (True, "one process for all trials")):
            few, many = (tune_run(scratch, trials, reuse_actors=reuse) for trials in (FEW, MANY))
            theirs = (many - few) / (MANY - FEW)
            print(
                f"Ray Tune {ray.__version__}, {label}, adds {theirs * 1000:.0f} ms; ours is {ours / theirs:.2f} of that"
            )
        ray.shutdown()


if __name__ == "__main__":
    main()
