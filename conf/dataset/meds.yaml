defaults:
  - _self_
  - override /task@_global_.task: label

_target_: lacuna.sources.meds.Meds
path: ??? # the root, which holds data/ and metadata/
labels_path: ??? # one task's label file, or its folder
lookback_days: null # null is the whole history
