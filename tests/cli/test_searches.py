"""Searches, by `search=NAME` and by `hydra/sweeper=optuna`."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import optuna
import pandas as pd
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from lacuna import api
from lacuna.cli.experiment import run_experiments as lacuna
from lacuna.cli.job import JobSummary
from lacuna.cli.trials import propose
from lacuna.config.build import build
from lacuna.config.compose import compose
from lacuna.config.groups import choices
from lacuna.config.search import Search
from lacuna.core.errors import LacunaError
from tests.cli.helpers import small_table, stored_trials
from tests.helpers import stored_runs

exhaustive = pytest.mark.exhaustive
SEARCH = ["search=linear", "features=summary"]
OPTUNA = ["-m", "hydra/sweeper=optuna", "model=linear"]
RANGE = "model.C=tag(log,interval(0.01,10))"
# The release wrote this folder for these arguments, and was killed in its third trial.
OLD = Path(__file__).parent / "saved_searches" / "format_1"
OLD_ARGUMENTS = ["search=linear", "dataset.episodes=120", "features=means"]
OLD_STUDY = "search-7ab1a90bfa90"


@pytest.mark.usefixtures("quick_store")
@pytest.mark.parametrize(
    ("moment", "way"),
    [
        ("in a trial", "optuna"),
        pytest.param("in a trial", "search", marks=exhaustive),
        pytest.param("before its score is stored", "search", marks=exhaustive),
        pytest.param("by a full disk", "search", marks=exhaustive),
        pytest.param("by a full disk", "optuna", marks=exhaustive),
    ],
)
def test_an_interrupted_search_resumes_as_if_it_never_was(moment, way, monkeypatch):
    own = SEARCH if way == "search" else ["model=linear", RANGE]
    count = ["search.trials=3"] if way == "search" else [*OPTUNA[:2], "hydra.sweeper.n_trials=2"]
    command, calls = [*small_table(), *own, *count], []
    owner, name = (optuna.Study, "tell") if "stored" in moment else (api, "run_trial")
    original = getattr(owner, name)

    def second_call_is_interrupted(*arguments):
        calls.append(1)
        if len(calls) == 2:
            raise OSError("no space") if "disk" in moment else KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, name, second_call_is_interrupted)
    with pytest.raises(LacunaError if "disk" in moment else KeyboardInterrupt):
        lacuna(command)
    assert [trial.state.name for trial in stored_trials()] == ["COMPLETE", "RUNNING"]
    for _ in range(1 if way == "optuna" else 2):  # a second finds nothing to do
        lacuna(command)
    found, runs = stored_trials(), stored_runs("trial")
    assert [trial.value for trial in found] == [run.data.metrics["val_auroc"] for run in runs]
    search = replace(Search.of(own), direction="maximize")
    assert [trial.params for trial in found] == [
        propose(search, found[:n]) for n in range(3 if way == "search" else 2)
    ]
    assert not any(name.startswith("test_") for run in runs for name in run.data.metrics)
    [root], [best] = stored_runs("sweep"), stored_runs("run")
    assert root.info.status == "FINISHED"
    assert best.data.metrics["val_auroc"] == max(trial.value for trial in found)
    assert root.data.metrics["best_test_auroc"] == best.data.metrics["test_auroc"]


@pytest.mark.usefixtures("quick_store")
def test_held_out_labels_do_not_change_a_trials_scores():
    experiment = api.configure([*small_table(), "model=linear", "model.C=1", "cache_dir=null"])
    result = api.run(experiment, "run")
    flip_the_labels(result.predictions)
    assert api.run_trial(experiment, "trial") == result.validation


def flip_the_labels(predictions):
    table = pd.read_csv("table.csv")
    table.loc[predictions["episode_id"] - 1, "died"] = 1 - table["died"]
    table.to_csv("table.csv", index=False)


@exhaustive
@pytest.mark.usefixtures("quick_store")
def test_held_out_labels_do_not_change_which_trial_wins():
    command = [*small_table(), *SEARCH, "search.trials=4"]
    lacuna(command)
    [scored] = Path("multirun").rglob("predictions.parquet")
    flip_the_labels(pd.read_parquet(scored))
    lacuna(command)
    first, second = stored_runs("run")
    assert first.info.run_name == second.info.run_name
    assert first.data.metrics["test_auroc"] == pytest.approx(1 - second.data.metrics["test_auroc"])
    values = [run.data.metrics["val_auroc"] for run in stored_runs("trial")]
    assert values[:4] == values[4:]


@exhaustive  # test_experiment_files.py has a failed trial too
@pytest.mark.usefixtures("quick_store")
def test_a_named_study_goes_on_past_a_failed_trial_and_tries_none_twice(capsys):
    settings = ["storage=sqlite:///mine.db", "study_name=mine", "metric=brier", "n_jobs=2"]
    command = [*small_table(), *OPTUNA, "model.C=choice(-1,1)", "hydra.sweep.dir=first"]
    command += [f"hydra.sweeper.{each}" for each in settings]
    lacuna(command)
    found = stored_trials("mine.db", "mine")
    assert sorted((t.params["model.C"], t.state.name) for t in found) == [
        (-1, "FAIL"),
        (1, "COMPLETE"),
    ]
    assert "C must be a number above 0" in capsys.readouterr().out
    study = optuna.load_study(study_name="mine", storage="sqlite:///mine.db")
    assert study.direction.name == "MINIMIZE"
    assert study.best_value == stored_runs("run")[0].data.metrics["val_brier"]
    with pytest.raises(LacunaError, match="'mine' is a search of other settings"):
        lacuna([*command, "seed=1", "hydra.sweep.dir=second"])
    assert not Path("second/search.json").exists()


@exhaustive
def test_the_sweepers_settings_reach_the_search(monkeypatch):
    searches = []
    monkeypatch.setattr("lacuna.cli.search.run_search", lambda search, _: searches.append(search))
    own = ["hydra/sweeper/sampler=random", "hydra.sweeper.sampler.seed=7", "hydra.sweeper.n_jobs=3"]
    lacuna([*OPTUNA, *own, "+hydra.sweeper.params={model.C:'1,2',model.folds:3}", RANGE])
    lacuna(["search=linear", "hydra/sweeper=optuna", "hydra.sweeper.sampler.n_startup_trials=2"])
    first, named = searches
    assert (first.fixed, first.space) == (["model.folds=3", "model=linear"], [RANGE])
    assert (first.trials, first.parallel, first.seed) == (20, 3, 7)
    assert isinstance(first.new_sampler(seed=0), optuna.samplers.RandomSampler)
    assert (named.trials, named.sampler["n_startup_trials"]) == (30, 2)
    assert propose(first, []) != propose(replace(first, seed=8), [])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("interval(1,2)", FloatDistribution(1, 2)),
        ("tag(log,interval(0.01,10))", FloatDistribution(0.01, 10, log=True)),
        ("int(interval(1,9))", IntDistribution(1, 9)),
        ("tag(log,int(interval(1,9)))", IntDistribution(1, 9, log=True)),
        ("range(1,9,2)", IntDistribution(1, 7, step=2)),
        ("range(5,1,-1)", IntDistribution(2, 5)),
        ("range(0.1,0.5,0.1)", FloatDistribution(0.1, 0.4, step=0.1)),
        ("1,null,a", CategoricalDistribution([1, "null", "a"])),
        ("[4],[8,16]", CategoricalDistribution(["[4]", "[8,16]"])),
    ],
)
def test_hydras_ranges_become_optunas_distributions(values, expected):
    assert Search(space=[f"model.C={values}"]).distributions() == {"model.C": expected}


@exhaustive  # tests/tracking opens the release's runs and grid
@pytest.mark.usefixtures("quick_store")
@pytest.mark.parametrize(("given", "count"), [(True, 1), (False, 4)])
def test_a_search_of_the_release_is_kept_and_its_trials_are_scored_again(given, count, capsys):
    folder = Path("multirun", OLD_STUDY)
    shutil.copytree(OLD, folder, copy_function=shutil.copy)
    old = stored_trials()
    assert JobSummary.read(folder, 0).validation["auroc"] == old[0].value
    command = [*OLD_ARGUMENTS, f"search.trials={count}", "report=false", "save_model=false"]
    if given:
        command.append(f"hydra.sweep.dir={folder}")
    lacuna(command)
    assert ("so a new study starts" in capsys.readouterr().out) == given
    assert stored_trials(folder / "study.db", OLD_STUDY) == old
    [root], runs = stored_runs("sweep"), stored_runs("trial")
    new = stored_trials(Path(root.data.tags["output_dir"], "study.db"), root.data.tags["study"])
    assert [trial.params for trial in new[:3]] == [trial.params for trial in old[:count]]
    assert [trial.value for trial in new] == [run.data.metrics["val_auroc"] for run in runs]
    assert len(new) == count


@exhaustive
def test_a_finished_search_of_the_release_keeps_its_folder():
    shutil.copytree(OLD, "old", copy_function=shutil.copy)
    Path("old/best-0").mkdir()
    with pytest.raises(LacunaError, match="or of an earlier Lacuna"):
        lacuna([*OLD_ARGUMENTS, "hydra.sweep.dir=old"])


@exhaustive
@pytest.mark.usefixtures("quick_store")
def test_an_edited_config_file_in_the_space_is_another_search():
    Path("conf/imputer").mkdir(parents=True)
    command = [*small_table(), *SEARCH, "search.trials=1", "imputer=mean,own"]
    command += ["--config-dir", "conf", "hydra.run.dir=my search"]
    Path("conf/imputer/own.yaml").write_text("_target_: sklearn.impute.SimpleImputer")
    lacuna(command)
    Path("conf/imputer/own.yaml").write_text("_target_: sklearn.impute.KNNImputer")
    with pytest.raises(LacunaError, match="my search holds a search of other settings"):
        lacuna(command)


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n == "epmd" else exhaustive) for n in choices("search")]
)
def test_every_model_has_a_space_whose_points_are_valid(name):
    assert set(choices("search")) == set(choices("model")) - {"auto", "csvm_paper", "logistic"}
    search = Search.of([f"search={name}"])
    params = propose(search, [])
    assert len(params) == len(search.space) >= 2
    build(compose([*search.fixed, *(f"{key}={value}" for key, value in params.items())]))


TINY = " ".join([*OPTUNA, "dataset.episodes=50", "cache_dir=null"])
REFUSALS = [
    ("search=linear protocol=cv", "a search needs protocol=holdout"),
    ("-m --config-name other", "--config-dir only"),
    ("-m model.dim=interval(1,2)", "add hydra/sweeper=optuna"),
]
MORE_REFUSALS = [
    (f"-m hydra/sweeper=optuna model=lightgbm {RANGE}", "model=linear"),
    ("search=linear protocol.seed=1,2", "not protocol.seed"),
    ("search=linear model.D=1,2", "no setting 'model.D'"),
    ("-m hydra/launcher=submitit_slurm", "set MLFLOW_TRACKING_URI"),
    (f"{TINY} {RANGE} hydra.sweeper.direction=minimize", "would look for the worst auroc"),
    (f"{TINY} {RANGE} hydra.sweeper.max_failure_rate=0", "never ends a search"),
    (f"{TINY} {RANGE} hydra/sweeper/sampler=cmaes", "use hydra/sweeper/sampler=tpe"),
    ("experiment=hu2020 seed=1,2", "chooses its own jobs"),
    ("search=linear protocol=learning_curve", "a search needs protocol=holdout"),
    ("search=epmd model=linear", "that model has no model."),
    ("search=linear search.trials=0", "trials must be a whole number"),
    ("search=linear +search.colour=red", "no setting 'search.colour'"),
    ("search.trials=3", "it needs search=NAME"),
    ("-m search=linear,svm", "one search"),
    ("search=lineer", "did you mean linear"),
    ("search=linear experiment=hu2020", "cannot take a search"),
    ("search=linear search.trials=2 hydra/sweeper=optuna hydra.sweeper.n_trials=3", "keep one"),
    ("-m hydra/sweeper=optuna", "nothing is left to search"),
    ("-m hydra.sweeper.n_trials=3", "belongs to hydra/sweeper=optuna"),
    ("-m seed=range(3,1)", "gives no value"),
    ("-m seed=range(1,3,0)", "cannot read"),
    (f"{TINY} {RANGE} +hydra.sweeper.colour=red", "no setting hydra.sweeper.colour"),
    (f"{TINY} {RANGE} +hydra.sweeper.sampler.colour=red", "hydra.sweeper.sampler: .*colour"),
    (f"{TINY} {RANGE} hydra.sweeper.custom_search_space=my.space", "no setting"),
    (f"{TINY} {RANGE} hydra.sweeper.n_jobs=0", "n_jobs must be a whole number"),
    (f"{TINY} model.C=tag(log,range(1,3))", "the tag log has no effect"),
    (f"{TINY} model.C=interval(2,1)", "cannot search that range"),
    ("-m model=linear,csvm task=length_of_stay", "predicts classes"),
    ("experiment=hu2020 model=linear", "chooses its own jobs"),
    ("experiment=malone2018 protocol=imputation", "use protocol=cv or"),
]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [*REFUSALS, *(pytest.param(*each, marks=exhaustive) for each in MORE_REFUSALS)],
)
def test_a_sweep_that_cannot_work_is_refused_before_any_work(overrides, message):
    with pytest.raises(LacunaError, match=message):
        lacuna(overrides.split())
    assert not os.listdir()


@exhaustive
def test_naming_a_searchs_own_model_changes_nothing():
    given = ["search=epmd", "model/graph=admission_text"]
    assert Search.of(["model=epmd", *given]) == Search.of(given)
