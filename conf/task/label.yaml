_target_: lacuna.tasks.label.Label
hour: null # when the prediction is made; training with dataset=events needs it
kind: auto # or classes, number, duration
positive: null # the event's value, where the label does not say
