"""Ray Tune's own schedulers, with one process that takes the trials in turn."""

import os
import random
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.search.plain import POPULATION, population
from benchmarks.search.setting import Account, Bench, Outcome, Scalars


def pbt(bench: Bench, start: Scalars, seed: int) -> Outcome:
    """The defaults, but synchronous."""
    tune = _started_tune()
    scheduler = tune.schedulers.PopulationBasedTraining(
        time_attr="training_iteration",
        perturbation_interval=1,
        hyperparam_mutations=_space(bench, tune),
        custom_explore_fn=lambda scalars: {
            n: float(np.clip(v, *bench.bounds[n])) for n, v in scalars.items()
        },
        synch=True,
    )
    return _tune(bench, scheduler, population(bench, start, seed), bench.size.rounds // POPULATION, seed)


def asha(bench: Bench, start: Scalars, seed: int, *, share: int) -> Outcome:
    """The defaults. A trial that is never stopped takes 1/`share` of the budget."""
    longest = bench.size.rounds // share
    scheduler = _started_tune().schedulers.ASHAScheduler(max_t=longest)
    return _tune(bench, scheduler, population(bench, start, seed, bench.size.rounds), longest, seed)


def _tune(bench: Bench, scheduler: Any, points: list[Scalars], longest: int, seed: int) -> Outcome:
    from ray import tune
    from ray.tune.search.basic_variant import BasicVariantGenerator

    account = Account(bench)

    class Member(tune.Trainable):
        """A checkpoint names the trainer's outputs, which hold the weights and the state."""

        def setup(self, config: Scalars) -> None:
            self.outputs: Path | None = None

        def reset_config(self, new_config: Scalars) -> bool:
            self.setup(new_config)
            return True

        def step(self) -> dict[str, Any]:
            self.outputs = account.train_round(self.config, self.iteration, seed, self.outputs)
            return {"J": account.objective(self.outputs), "outputs": str(self.outputs)}

        def save_checkpoint(self, checkpoint_dir: str) -> dict[str, Any]:
            return {"outputs": self.outputs}

        def load_checkpoint(self, saved: Any) -> None:
            self.outputs = saved["outputs"]

    class Spent(tune.Stopper):
        reported = 0

        def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
            self.reported += 1
            return bool(result["training_iteration"] >= longest) or self.stop_all()

        def stop_all(self) -> bool:
            return self.reported >= bench.size.rounds

    random.seed(seed)
    np.random.seed(seed)
    tuner = tune.Tuner(
        Member,
        param_space=_space(bench, tune),
        tune_config=tune.TuneConfig(
            metric="J",
            mode="min",
            scheduler=scheduler,
            search_alg=BasicVariantGenerator(points_to_evaluate=points),
            num_samples=len(points),
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(stop=Spent(), storage_path=str(bench.scratch()), verbose=0),
    )
    with redirect_stdout(sys.stderr):
        results = tuner.fit()
    if results.errors:
        raise RuntimeError(f"Ray Tune's trials failed: {results.errors}")
    return account.close(Path(results.get_best_result().metrics["outputs"]))


def _space(bench: Bench, tune: Any) -> dict[str, Any]:
    return {
        n: (tune.loguniform if n in bench.logarithmic else tune.uniform)(*b) for n, b in bench.bounds.items()
    }


def _started_tune() -> Any:
    """Ray starts on first use, and ends with this process."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Despite its name, this keeps Ray on loopback.
    import ray
    import ray.tune.schedulers

    if not ray.is_initialized():
        ray.init(
            "local",
            num_cpus=1,
            include_dashboard=False,
            _node_ip_address="127.0.0.1",
            logging_level="ERROR",
            log_to_driver=False,
        )
    return ray.tune
