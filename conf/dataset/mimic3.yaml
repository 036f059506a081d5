defaults:
  - mimic4
  - _self_

_target_: lacuna.sources.icu.mimic3.Mimic3
notes: ${task_defaults.notes}
