defaults:
  - /search/shared/settings@_here_
  - _self_

fixed: [model=epmd]
space:
  - model.representation=embedded,combined
  - model.dim=8,16,32,64
  - model.margin=tag(log,interval(1.0,20.0))
  - model.steps=tag(log,int(interval(10,80)))
  - model.learning_rate=tag(log,interval(0.03,0.6))
  - model.graph.neighbours=tag(log,int(interval(5,60)))
