defaults:
  - segments
  - _self_

segments: [all]
statistics: [count, min, max, mean, sd, median, sum, first, last, recent, trend, since_last]
severity: true
mark_gaps: true
