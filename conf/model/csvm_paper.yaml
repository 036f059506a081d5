# @package _global_
# The settings of Hu and Du (2020).
defaults:
  - csvm
  - _self_

model:
  penalty: deviation
  draws: 200
  lam: 1
  pooling: sum
  C: 10000
  balance: downsample
  lasso: true
