# @package _global_
defaults:
  - override /features: summary
  - override /imputer: gplvm

protocol:
  _target_: lacuna.protocols.imputation.ImputationStudy
  mask: random # or other_columns, own_value, paper
  shares: null # [0.2] of the cells; for the paper's mask, [0.2,0.3] of the rows
  repeats: null # 10; for the paper's mask, 50
  columns: null # null is all
  categories: true # false imputes from the numeric columns alone
  folds: 5 # where the source has no split of its own
  seed: 0

tracking:
  run_name: ${hydra:runtime.choices.imputer} on ${hydra:runtime.choices.dataset}, imputation
