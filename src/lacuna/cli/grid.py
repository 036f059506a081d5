"""`lacuna -m`: every combination of the listed values."""

from collections.abc import Sequence
from dataclasses import replace

from lacuna.cli.launcher import Launcher
from lacuna.config.compose import compose, grid, is_sweep
from lacuna.config.overrides import distinct_names
from lacuna.core.errors import LacunaError


def run_grid(overrides: Sequence[str], hydras: Sequence[str], config_dir: str | None) -> None:
    """`hydras` are the overrides of Hydra's own settings."""
    jobs = grid(overrides)
    configs = [compose(job, config_dir) for job in jobs]
    launcher = Launcher(hydras, config_dir)

    from lacuna.config.build import build_run

    experiments = list(map(build_run, configs))
    for experiment in experiments:
        launcher.check_device(experiment)
    launcher.check_jobs(range(len(jobs)))

    from lacuna.cli.sweep import open_sweep
    from lacuna.cli.terminal import print_jobs
    from lacuna.evaluation.metrics import LOWER_IS_BETTER, main_metric
    from lacuna.protocols.cross_validation import CrossValidation

    names = [
        n or e.tracking.run_name for n, e in zip(distinct_names(jobs), experiments, strict=True)
    ]
    title = f"grid: {' '.join(filter(is_sweep, overrides)) or names[0]}"
    with open_sweep(launcher, title, experiments[0], overrides) as sweep:
        outcomes = sweep.launch(dict(enumerate(zip(names, jobs, strict=True))), "printed")
        print_jobs([(names[number], outcome) for number, outcome in outcomes.items()])
        done = {number: outcome for number, outcome in outcomes.items() if outcome.validation}
        if len({outcome.split for outcome in done.values()}) == 1:
            metric = main_metric(next(iter(done.values())).validation)
            choose = min if metric in LOWER_IS_BETTER else max
            best = choose(done, key=lambda number: done[number].validation[metric])
            outcome = done[best]
            if isinstance(experiments[best].protocol, CrossValidation):
                print("Under cv, every label helps to pick the best, which flatters its score.")
                outcome = replace(outcome, metrics={})
            sweep.keep_best(names[best], jobs[best], outcome, config_dir)
        if failed := [number for number, outcome in outcomes.items() if outcome.error]:
            first = f"{names[failed[0]]}: {outcomes[failed[0]].error}"
            raise LacunaError(f"{len(failed)} of {len(jobs)} jobs failed. The first was {first}")
