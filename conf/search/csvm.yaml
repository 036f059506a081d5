defaults:
  - /search/shared/settings@_here_
  - _self_

fixed: [model=csvm]
space:
  - model.C=tag(log,interval(0.02,100.0))
  - model.gamma=tag(log,interval(0.0005,0.2))
  - model.loss=hinge,squared_hinge
  - model.balance=weights,none
  - model.penalty=expected_kernel,deviation
