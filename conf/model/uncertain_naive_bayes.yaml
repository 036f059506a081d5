# @package _global_
defaults:
  - naive_bayes
  - _self_

model:
  _target_: lacuna.models.naive_bayes.UncertainNaiveBayes
