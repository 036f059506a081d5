_target_: lacuna.sources.icu.mimic4.Mimic4
path: ??? # the folder with the publisher's files
no_transfers: ${task_defaults.no_transfers}
one_stay: ${task_defaults.one_stay}
min_age: 18
max_age: null
units: null # such as [medical,coronary]
diagnoses: ${task_defaults.diagnoses} # ICD codes, their beginnings, or heart_failure
in_hospital: false # true leaves out those who died or left before task.hour, in a stay closed later
split_path: null # a file of patient ids, each with 1 for test or 0
known_when: stored # or charted, which uses rows that were entered after the prediction time
variables: ${task_defaults.variables} # null is all
descriptors: ${task_defaults.descriptors}
items_path: null # your own rows for the item map, the ranges and the groupings
ranges_path: null
groupings_path: null
