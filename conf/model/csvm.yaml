# @package _global_
defaults:
  - svm
  - _self_

model:
  _target_: lacuna.models.csvm.ConstrainedSVC
  penalty: expected_kernel # or deviation, squared_similarity, linear_similarity, which use:
  draws: 30
  lam: null # null learns it
  pooling: mean # lam weighs the penalty's mean over the draws, or its sum
