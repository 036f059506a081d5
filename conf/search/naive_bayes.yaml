defaults:
  - /search/shared/settings@_here_
  - _self_

fixed: [model=naive_bayes]
space:
  - model.lasso=false,true
  - scaling.clip=interval(2.0,6.0)
