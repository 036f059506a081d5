defaults:
  - _self_
  - override /features@_global_.features: summary

_target_: lacuna.imputers.baselines.KNN
neighbours: 15
