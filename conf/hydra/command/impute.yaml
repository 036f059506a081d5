# @package _global_
# The defaults of lacuna impute. An experiment file and the command line both come before them.
defaults:
  - override /features: summary
  - override /imputer: gplvm
