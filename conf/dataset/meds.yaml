defaults:
  - _self_
  - override /task@_global_.task: label

_target_: lacuna.sources.meds.Meds
path: ??? # the root, which holds data/ and metadata/
labels_path: ??? # one task's label file, or its folder
lookback_days: null # null is the whole history
in_hospital: true # in a task timed from admission, leaves out those discharged by the prediction
value_column: null # the column of numbers, if it is not numeric_value
drop: [] # codes that are never predictors
keep: [] # predictors that seem to give the label away, but are known at the prediction time
