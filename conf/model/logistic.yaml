# @package _global_
defaults:
  - override /features: means

scaling:
  clip: null # so that a ratio is exact in the predictor's own unit

model:
  _target_: lacuna.models.logistic.Logistic
  prior_sd: 1 # of each log odds ratio
  folds: 5
  random_state: ${seed}
