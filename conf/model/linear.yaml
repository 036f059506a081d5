# @package _global_
defaults:
  - override /imputer: mean

model:
  _target_: lacuna.models.linear.Linear
  C: null # the inverse of the penalty; null tunes it
  prior: false # true holds the tuning near a usual penalty, which helps with few labels
  folds: 5
  random_state: ${seed}
