_target_: lacuna.protocols.cross_validation.CrossValidation
by: null # hospital or a column; null is by patient
folds: 5
seed: 0
bootstrap_draws: 1000
subgroups: null # the descriptors to report by; null picks the usual ones
