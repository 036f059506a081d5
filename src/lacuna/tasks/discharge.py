"""Discharge destination."""

from lacuna.tasks.base import AtFixedHour


class Discharge(AtFixedHour):
    """Where the patient goes on leaving hospital: one of up to six classes."""

    column = "discharge_destination"
    outcome = "classes"
    label_type = str
