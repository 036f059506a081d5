_target_: lacuna.tasks.label.Label
hour: 48 # with dataset=events, later events are not used
kind: auto # or classes, number, duration
positive: null # the event's value, where the label does not say
