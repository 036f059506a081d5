# @package _global_
# The protocol of lacuna update. It is no choice of protocol=, since it needs a saved model.
defaults:
  - override /protocol: null

protocol:
  _target_: lacuna.protocols.updating.Updating
  other_patients: false # true states that an id which training had too is another person's here
  seed: 0
  bootstrap_draws: 1000
  subgroups: null # the descriptors to report by; null picks the usual ones
  folds: 5
