trials: 30
metric: null # the tuning score to optimise; null is the task's main metric
parallel: null # trials at once; null is the launcher's workers, up to 8
storage: null # an Optuna database URL; null is study.db in the search's folder
seed: 0 # the sampler's
