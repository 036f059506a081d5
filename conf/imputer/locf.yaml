# @package _global_
features:
  carry_forward: true

imputer: # for a variable that was never measured
  _target_: lacuna.imputers.mean.MeanImputer
