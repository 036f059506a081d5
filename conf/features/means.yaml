defaults:
  - summary
  - _self_

statistics: [mean]
use: [series, descriptors]
