seed: 0
cache_dir: .lacuna_cache
report: true
save_model: true
allowed_targets:
- lacuna.*
- sklearn.*
out: null
draws: null
use_label: false
task_defaults:
  no_transfers: true
  one_stay: true
  diagnoses: null
  variables: null
  descriptors: null
  notes: true
scaling:
  _target_: lacuna.features.scaling.Standardiser
  clip: 3.27
tracking:
  _target_: lacuna.config.build.Tracking
  experiment: lacuna
  run_name: trial 2, C=0.781 clip=3.27
  upload_rows: false
features:
  _target_: lacuna.features.featuriser.Featuriser
  segments:
  - all
  statistics:
  - mean
  min_word_share: 0.001
  max_word_share: 0.9
  max_variables: 200
  carry_forward: false
  severity: false
  mark_gaps: false
  use:
  - series
  - descriptors
task:
  _target_: lacuna.tasks.mortality.Mortality
  hour: 48
dataset:
  _target_: lacuna.sources.simulated.Simulated
  episodes: 120
  seed: 0
imputer:
  _target_: lacuna.imputers.mean.MeanImputer
model:
  _target_: lacuna.models.linear.Linear
  C: 0.781
  prior: false
  folds: 5
  random_state: ${seed}
protocol:
  _target_: lacuna.protocols.holdout.Holdout
  by: null
  test: null
  test_share: 0.2
  seed: 0
  bootstrap_draws: 1000
  subgroups: null
trainer:
  accelerator: auto
