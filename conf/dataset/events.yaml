defaults:
  - table
  - _self_

_target_: lacuna.sources.tables.events.Events
id: id
events_path: ??? # a table with a row a measurement
events_sheet: null
events_columns: null
event_id: null # null is the same name as id, or else "id"
event_time: time
event_variable: variable
event_value: value
time_unit: hours # of times that are numbers, which count from the episode's start
end: null # the column with the episode's end, or none if everyone was followed to task.hour
skip_other_ids: false # true passes over events whose id is not in the table
