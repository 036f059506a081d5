# Hydra's basic sweeper, with grids that resume and go on past a failed job.
_target_: lacuna.cli.sweeper.BasicSweeper
_convert_: all
params: null # settings to sweep, as on the command line: {model.C: "0.1,1"}
max_batch_size: null # the most jobs that run at once; null leaves it to the launcher
