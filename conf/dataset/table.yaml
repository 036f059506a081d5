defaults:
  - _self_
  - override /task@_global_.task: label

_target_: lacuna.sources.tables.table.Table
path: ??? # CSV, TSV, Excel or Parquet, with a row an episode
label: null # the column to predict
id: null # the episode's; null is the row's number
patient: null # keeps a patient's episodes on one side of each split
time: null # when the episode starts
drop: [] # columns that are not predictors
categories: [] # columns of codes that look like numbers
missing: [] # further texts or numbers that mean a gap
decimal: null # point or comma, where the file does not tell
day_first: null # true or false, where the dates do not tell
sheet: null
