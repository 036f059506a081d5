_target_: lacuna.protocols.holdout.Holdout
by: null # time, hospital or a column; null is the source's own split, or else by patient
test: null # the values of that column to hold out
test_share: 0.2
seed: 0
bootstrap_draws: 1000
subgroups: null # the descriptors to report by; null picks the usual ones
