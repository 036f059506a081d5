defaults:
  - _self_
  - override /features@_global_.features: summary

_target_: lacuna.imputers.baselines.MissForest
trees: 100
rounds: 5
random_state: ${seed}
