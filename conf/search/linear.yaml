defaults:
  - /search/shared/settings@_here_
  - _self_

fixed: [model=linear]
space:
  - model.C=tag(log,interval(0.001,10.0))
  - scaling.clip=interval(2.0,6.0)
  - features=segments,summary
