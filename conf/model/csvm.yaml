# @package _global_
defaults:
  - svm
  - _self_

model:
  _target_: lacuna.models.csvm.ConstrainedSVC
  # expected_kernel, or deviation, squared_similarity or linear_similarity, which use the next three.
  penalty: null # null is expected_kernel, or deviation if draws or lam is given
  draws: null # null is 30
  lam: null # null learns it
  pooling: mean # lam weighs the penalty's mean over the draws, or its sum
