defaults:
  - /icu@_here_
  - _self_

_target_: lacuna.sources.icu.eicu.Eicu
monitor_minutes: 60 # one monitor reading in each such period; 5 keeps all
