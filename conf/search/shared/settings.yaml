trials: 30
metric: null # a validation metric; null is the task's main one
parallel: null # trials at once; null is the launcher's workers, up to 8
storage: null # an Optuna database URL; null is study.db in the search's folder
seed: 0 # the sampler's
