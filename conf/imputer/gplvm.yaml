defaults:
  - _self_
  - override /features@_global_.features: summary

_target_: lacuna.imputers.gplvm.GPLVMImputer
dimensions: 10
inducing: 50
steps: 40
learning_rate: 0.08
batch_size: 1000
complete_rows: false # the paper's model has true here, and false in the next three
warp: true
correlated_noise: true
correct: true
accelerator: ${trainer.accelerator}
random_state: ${seed}
