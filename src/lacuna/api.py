"""What notebooks and the command line call."""

from collections.abc import Sequence
from pathlib import Path

from lacuna.config.build import Experiment, build
from lacuna.config.compose import compose, quote_path
from lacuna.core.cohort import Cohort
from lacuna.core.progress import Stopwatch, activity
from lacuna.evaluation import description
from lacuna.features.table import feature_table
from lacuna.pipeline.cache import Cache
from lacuna.pipeline.state import fingerprint
from lacuna.pipeline.version import code_version, git_commit
from lacuna.protocols.external import check_other_patients
from lacuna.protocols.imputation_result import ImputationResult
from lacuna.protocols.result import Result
from lacuna.sources.tables.table import Table


def configure(overrides: Sequence[str] = ()) -> Experiment:
    """The experiment that `lacuna OVERRIDES` would run."""
    return build(compose([quote_path(override) for override in overrides]))


def describe(experiment: Experiment) -> description.Description:
    """The cohort that the experiment would study. Nothing is fitted or logged."""
    task = experiment.pipeline.task
    with activity("Cohort"):
        cohort = task.eligible(_cache(experiment).cohort(experiment.source, task.window))
    labels = task.labels(cohort) if len(cohort.outcomes.columns) else None
    return description.describe(cohort, task.observed(cohort), labels)


def impute(experiment: Experiment) -> list[str]:
    """Write the data set's table with its gaps filled, and return what the user should know.

    The imputer learns from all rows, so the result is for analysis, not for testing a model.
    """
    source, task, completion = experiment.source, experiment.pipeline.task, experiment.completion
    imputer = experiment.table_imputer()
    completion.check(imputer, source.files())
    with activity("Cohort"):
        cohort = task.eligible(_cache(experiment).cohort(source, task.window))
        table = feature_table(experiment.pipeline.representation.featuriser, task.observed(cohort))
        cells = source.cells(cohort.ids) if isinstance(source, Table) else cohort.ids.to_frame()
    labels = cohort.outcomes.get(task.column)
    notices = completion.write(imputer, table, labels, cells, experiment.seed)
    return [*["Simulated data."] * cohort.simulated, *cohort.notices, *notices]


def run(experiment: Experiment, folder: Path | str) -> Result:
    """Run an experiment, write its files into `folder`, and log it to MLflow."""
    from lacuna.tracking.runs import tracked_run  # MLflow takes seconds to import

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name in ImputationResult.public_files + ImputationResult.files_with_rows:
        (folder / name).unlink(missing_ok=True)  # an older one must not pass for this config's
    config_file = folder / "config.yaml"
    config_file.write_text(experiment.config_as_yaml(), encoding="utf-8")
    cache, clock, settings = _cache(experiment), Stopwatch(), experiment.tracking

    with tracked_run(settings.run_name, settings.experiment, settings.upload_rows) as tracked:
        tracked.log_params(experiment.config)
        tracked.log_file(config_file)
        versions = {f"code.{name}": version for name, version in code_version().items()}
        commit = {"mlflow.source.git.commit": found} if (found := git_commit()) else {}
        tracked.log_tags(versions | commit | {"output_dir": folder.absolute()})
        if edges := experiment.pipeline.representation.given_edges:
            tracked.log_tags({"edges_fingerprint": fingerprint(edges)})

        with clock.stage("cohort"):
            cohort, external = _cohorts(experiment, cache)
            data = fingerprint(cohort if external is None else [cohort, external])
        simulated = cohort.simulated or (external is not None and external.simulated)
        transductive = experiment.pipeline.representation.transductive
        tracked.log_tags(
            {"data_fingerprint": data, "simulated": simulated, "transductive": transductive}
        )

        sources = {} if external is None else {"external": external}
        result = experiment.protocol.run(experiment.pipeline, cohort, cache, clock, **sources)
        if isinstance(result, ImputationResult):
            from lacuna.report.imputation import draw_figures  # Matplotlib is slow to import

            draw_figures(result, folder)
        elif result.roc:
            from lacuna.report.roc import draw_roc

            draw_roc(result, folder)
        result.run_id, result.data_fingerprint = tracked.id, data
        result.seconds, result.cached = clock.seconds, sorted(set(cache.reused))
        result.write(folder)
        tracked.log_result(result, folder)
    return result


def _cache(experiment: Experiment) -> Cache:
    return Cache(Path(experiment.cache_dir).expanduser() if experiment.cache_dir else None)


def _cohorts(experiment: Experiment, cache: Cache) -> tuple[Cohort, Cohort | None]:
    window = experiment.pipeline.task.window
    cohort = cache.cohort(experiment.source, window)
    if experiment.external is None:
        return cohort, None
    external = cache.cohort(experiment.external, window)
    if type(experiment.external) is type(experiment.source):
        check_other_patients(cohort, external)
    return cohort, external
