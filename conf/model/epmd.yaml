defaults:
  - graph: neighbours
  - _self_

_target_: lacuna.models.epmd.with_head
representation: combined # or embedded
dim: 32
margin: 5
steps: 30
learning_rate: 0.3
batch_size: null # null is the whole graph; otherwise each step is a pass in such batches
missing_table: true
identity: true
transductive: false # true embeds held-out episodes with the training ones, as the paper does
accelerator: ${trainer.accelerator}
random_state: ${seed}
C: null # short for head.C
head:
  _target_: lacuna.models.linear.Linear
  C: null # the inverse of the penalty; null tunes it
  folds: 5
  random_state: ${seed}
