"""Length of stay."""

from lacuna.tasks.base import AtFixedHour


class LengthOfStay(AtFixedHour):
    """Days from ICU admission to hospital discharge or death in hospital."""

    column = "days_to_discharge"
    outcome_name = "the stay in hospital, in days from ICU admission"
    outcome = "duration"
    label_type = float
