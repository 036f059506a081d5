defaults:
  - /search/shared/settings@_here_
  - _self_

fixed: [model=svm]
space:
  - model.C=tag(log,interval(0.02,100.0))
  - model.gamma=tag(log,interval(0.0005,0.2))
  - model.loss=hinge,squared_hinge
  - model.balance=weights,none
