defaults:
  - /search/shared/settings@_here_
  - _self_

fixed: [model=lightgbm]
space:
  - model.leaves=[4],[8],[16],[32]
  - model.learning_rate=tag(log,interval(0.01,0.1))
  - model.column_share=tag(log,interval(0.02,0.5))
