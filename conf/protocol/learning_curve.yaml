defaults:
  - holdout
  - _self_

_target_: lacuna.protocols.learning_curve.LearningCurve
sizes: null # numbers of labels; null doubles from 50 up to half of them
repeats: 20
