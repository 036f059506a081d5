# @package _global_
defaults:
  - override /imputer: gplvm
  - override /features: summary

model:
  _target_: lacuna.models.csvm.SVM
  C: null # null learns it
  gamma: null # scikit-learn's, on standardised features; null learns one for each column
  loss: null # hinge or squared_hinge; null is the hinge if C is given
  balance: weights # or downsample, none
  lasso: false # true selects the columns first
  steps: 16
  max_exact_rows: 5000 # past this, the kernel has the rank below
  rank: 600
  folds: 5
  random_state: ${seed}
