# @package _global_
defaults:
  - override /imputer: gplvm
  - override /features: summary

model:
  _target_: lacuna.models.naive_bayes.NaiveBayes
  balance: weights # or downsample
  lasso: false # true selects the columns first
  folds: 5
  random_state: ${seed}
