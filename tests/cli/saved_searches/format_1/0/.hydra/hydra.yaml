hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: /tmp/project/multirun/search-7ab1a90bfa90
    subdir: ${hydra.job.num}
  launcher:
    _target_: hydra._internal.core_plugins.basic_launcher.BasicLauncher
  sweeper:
    _target_: hydra._internal.core_plugins.basic_sweeper.BasicSweeper
    max_batch_size: null
    params: null
  help:
    app_name: ${hydra.job.name}
    header: '${hydra.help.app_name} is powered by Hydra.

      '
    footer: 'Powered by Hydra (https://hydra.cc)

      Use --hydra-help to view Hydra specific help

      '
    template: "Lacuna predicts patient outcomes from health records full of gaps.\n\n
      \ lacuna [key=value ...]           run one experiment\n  lacuna -m [key=one,two
      ...]      run a grid of experiments\n  lacuna search=MODEL ...          search
      a model's settings with Optuna\n  lacuna experiment=PAPER ...      redo a paper's
      whole study\n  lacuna compare [runs=[ID,...]]   test runs against each other\n
      \ lacuna describe [key=value ...]  show the cohort, its attrition and its gaps\n
      \ lacuna impute ... out=FILE.csv   fill a table's gaps, with intervals\n  lacuna
      predict run=ID dataset=... out=FILE.csv   score new patients\n  lacuna cache
      [clear]             show the cache's size, or empty it\n  lacuna ui [--port
      5000]          browse the runs in MLflow's UI\n\nChoose from each group with
      group=choice:\n\n$APP_CONFIG_GROUPS\nChange any of these settings with key=value,
      as in model.dim=64:\n\n$CONFIG\nlacuna --hydra-help lists Hydra's own flags.\n"
  hydra_help:
    template: 'Hydra (${hydra.runtime.version})

      See https://hydra.cc for more info.


      == Flags ==

      $FLAGS_HELP


      == Configuration groups ==

      Compose your configuration from those groups (For example, append hydra/job_logging=disabled
      to command line)


      $HYDRA_CONFIG_GROUPS


      Use ''--cfg hydra'' to Show the Hydra config.

      '
    hydra_help: ???
  hydra_logging:
    version: 1
    root: null
    disable_existing_loggers: false
  job_logging:
    version: 1
    root: null
    disable_existing_loggers: false
  env: {}
  mode: null
  searchpath: []
  callbacks: {}
  output_subdir: .hydra
  aliases: {}
  overrides:
    hydra:
    - hydra.sweep.dir='/tmp/project/multirun/search-7ab1a90bfa90'
    task:
    - model=linear
    - dataset.episodes=120
    - features=means
    - model.C=6.69
    - scaling.clip=2.4
    - tracking.run_name='trial 0, C=6.69 clip=2.4'
  job:
    name: lacuna
    chdir: false
    override_dirname: ${hydra_override_dirname:}
    id: '0'
    num: 0
    config_name: config
    env_set: {}
    env_copy: []
    config:
      override_dirname:
        kv_sep: '='
        item_sep: ','
        exclude_keys: []
  runtime:
    version: 1.4.0rc3
    version_base: '1.4'
    cwd: /tmp/project
    config_sources:
    - path: hydra.conf
      schema: pkg
      provider: hydra
    - path: lacuna.conf
      schema: pkg
      provider: main
    - path: ''
      schema: structured
      provider: schema
    output_dir: /tmp/project/multirun/search-7ab1a90bfa90/0
    choices:
      experiment: null
      search: null
      trainer: auto
      protocol: holdout
      model: linear
      imputer: mean
      dataset: simulated
      dataset@external: null
      task: mortality
      features: means
      hydra/env: default
      hydra/callbacks: null
      hydra/job_logging: none
      hydra/hydra_logging: none
      hydra/hydra_help: default
      hydra/help: default
      hydra/sweeper: basic
      hydra/launcher: basic
      hydra/output: default
  verbose: false
