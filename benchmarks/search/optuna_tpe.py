"""Optuna's TPE sampler with its median pruner."""

from pathlib import Path

from benchmarks.search.setting import Account, Bench, Outcome, Scalars


def tpe(bench: Bench, start: Scalars, seed: int, *, share: int) -> Outcome:
    """A trial that is never pruned takes 1/`share` of the budget."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    account, scores = Account(bench), dict[Path, float]()

    def objective(trial: optuna.Trial) -> float:
        scalars = {n: trial.suggest_float(n, *b, log=n in bench.logarithmic) for n, b in bench.bounds.items()}
        outputs = None
        for number in range(min(bench.size.rounds // share, account.rounds_left)):
            outputs = account.train_round(scalars, number, seed, outputs)
            scores[outputs] = score = account.objective(outputs)
            trial.report(score, number)
            if trial.should_prune():
                raise optuna.TrialPruned
        return score

    # By default they wait for ten trials and for five, which is more than this budget holds.
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(n_startup_trials=3, seed=seed),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=1),
    )
    study.enqueue_trial(start)
    while account.rounds_left:
        study.optimize(objective, n_trials=1)
    return account.close(min(scores, key=scores.__getitem__))
