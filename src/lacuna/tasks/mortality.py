"""In-hospital mortality."""

from lacuna.tasks.base import AtFixedHour


class Mortality(AtFixedHour):
    """Whether the patient dies before hospital discharge."""

    column = "died_in_hospital"
    outcome_name = "death in hospital"
    outcome = "classes"
    label_type = int
