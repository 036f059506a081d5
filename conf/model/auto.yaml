# @package _global_
defaults:
  - override /imputer: gplvm
  - override /features: trends

model:
  _target_: lacuna.models.embedded.EmbeddedModel
  embedding:
    _target_: lacuna.models.epmd.EPMD
    accelerator: ${trainer.accelerator}
    random_state: ${seed}
  head:
    _target_: lacuna.models.auto.Auto
    random_state: ${seed}
