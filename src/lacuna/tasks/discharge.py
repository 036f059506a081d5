"""Discharge destination."""

from lacuna.tasks.base import AtFixedHour


class Discharge(AtFixedHour):
    """Where the patient goes on leaving hospital: one of up to six classes."""

    column = "discharge_destination"
    outcome_name = "the destination on leaving hospital"
    outcome = "classes"
    label_type = str
