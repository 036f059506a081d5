_target_: lacuna.tasks.discharge.Discharge
hour: 48
