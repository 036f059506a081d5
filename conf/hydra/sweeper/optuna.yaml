# The keys of Hydra's Optuna sweeper, for a search that resumes and goes on past a failed trial.
# With search=NAME, a key that is null here takes that search's value.
defaults:
  - sampler: tpe # or random or gp
  - _self_

_target_: lacuna.cli.sweeper.OptunaSweeper
_convert_: all
params: null # the space, as on the command line: {model.C: "tag(log,interval(0.01,10))"}
n_trials: null # in all, failed ones included; null is 20
n_jobs: null # trials at once; null is the launcher's workers, up to 8
metric: null # the tuning score to optimise; null is the task's main metric
direction: null # follows the metric
storage: null # an Optuna database URL; null is study.db in the search's folder
study_name: null # null names the study by its settings, space and data
max_failure_rate: 1.0 # no other value is taken, since a failed trial never ends a search
