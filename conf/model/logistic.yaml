# @package _global_
defaults:
  - override /features: means

scaling:
  clip: null # so that a ratio is exact in the predictor's own unit

odds_ratios: # from a separate fit on all rows
  _target_: lacuna.pipeline.odds.OddsRatios
  shrunk: true # by model.prior_sd; false gives maximum likelihood
  imputations: null # such as 20, to pool that many by Rubin's rules; null marks the gaps instead

model:
  _target_: lacuna.models.logistic.Logistic
  prior_sd: 1 # of each log odds ratio
  folds: 5
  random_state: ${seed}
