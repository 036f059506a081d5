_target_: lacuna.protocols.bootstrap.BootstrapValidation
resamples: 200 # of the patients; each refits the preprocessing, the tuning and the model
folds: 5 # of the cross-validation that gives the held-out figures and the curves
seed: 0
bootstrap_draws: 1000 # for the intervals, which refit nothing
subgroups: null # the descriptors to report by; null picks the usual ones
