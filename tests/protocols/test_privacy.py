"""What a result may name."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from lacuna.report import tables
from lacuna.targets import Number
from tests.helpers import evaluate


def test_nothing_that_may_leave_the_machine_points_to_one_patient(cohort):
    secret = pd.DataFrame(
        {"episode_id": cohort.ids[:12], "hour": 1, "variable": "dx=secret", "value": 1}
    )
    one = cohort.ids.isin(secret["episode_id"])
    cohort = replace(
        cohort,
        events=pd.concat([cohort.events, secret]),
        episodes=cohort.episodes.assign(
            patient_id=cohort.patients.mask(one, -1), observed_hours=99
        ),
        descriptors=cohort.descriptors.assign(sex=np.where(one, "secret", "usual")),
    )
    _, result = evaluate(
        cohort,
        "model=naive_bayes",
        "model.lasso=true",
        "imputer=mean",
        "features=means",
        "protocol=cv",
        "protocol.folds=2",
        "model.folds=3",
    )
    result.write(Path())
    assert "rare variables" in result.contributions
    assert "secret" not in Path("result.json").read_text() + str(tables.by_subgroup({"": result}))
    labels = np.arange(200.0)
    assert len(Number().calibration(labels, 1.0 * (labels > 197), labels)) == 1
