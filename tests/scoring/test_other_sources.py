"""Scoring one ICU database with a model from another, or from the first release."""

import numpy as np
import pandas as pd
import pytest

from lacuna import api
from lacuna.core.errors import LacunaError
from lacuna.sources.icu.eicu import Eicu
from lacuna.sources.icu.mimic3 import Mimic3
from tests import TESTS
from tests.icu_fixtures import eicu, mimic3, mimic4, write

# Saved by the first release from `eicu_tables`, with age, admission_type and admission_location.
EARLY = TESTS / "saved_models" / "early_eicu"
STAYS = np.arange(1, 61)
DIED = STAYS % 3 == 0


def eicu_tables():
    stays = {
        "stay": STAYS,
        "age": 30 + STAYS,
        "unitstaytype": np.where(STAYS % 6 == 0, "readmit", "admit"),
        "unitadmitsource": np.where(STAYS % 9 < 4, "Emergency Department", "Floor"),
        "hospitaldischargestatus": np.where(DIED, "Expired", "Alive"),
    }
    monitor = {"stay": STAYS, "minute": 5, "heartrate": 70 + STAYS % 11 + 4 * DIED}
    nurse = {"stay": STAYS, "minute": 90, "label": "Pulse", "name": "Value", "value": 130}
    return eicu(stays, monitor, nurse=nurse)


def test_an_early_eicu_model_scores_eicu_as_it_did_and_refuses_mimics_namesakes(tmp_path):
    model = api.load_model(EARLY)
    scores = model.score(Eicu(path=write(tmp_path / "a", eicu_tables()))).table
    expected = pd.read_csv(EARLY / "expected.csv")["prediction"]
    np.testing.assert_allclose(scores["prediction"], expected, rtol=1e-5)
    with pytest.raises(LacunaError, match="learned admission_type, admission_location from eICU"):
        model.score(Mimic3(path=write(tmp_path / "b", mimic3())))


@pytest.mark.usefixtures("quick_store")
@pytest.mark.exhaustive
def test_a_mimic_model_reads_another_releases_levels_but_not_eicus_namesakes(tmp_path):
    stays = {"stay": STAYS, "hospital_expire_flag": DIED.astype(int)}
    stays["insurance"] = np.where(STAYS % 6 < 3, "Other", "Medicare")
    overrides = ["dataset=mimic4", f"dataset.path={write(tmp_path / 'a', mimic4(stays))}"]
    overrides += ["dataset.descriptors=[insurance,admission_type]", "model=linear", "report=false"]
    api.run(api.configure(overrides), "out")
    model = api.load_model("out")
    third = Mimic3(path=write(tmp_path / "b", mimic3({"stay": [1], "insurance": "Private"})))
    assert model.request(third)["insurance"].tolist() == ["other"]
    with pytest.raises(LacunaError, match=r"lack columns that the model needs: .*admission_type"):
        model.score(Eicu(path=write(tmp_path / "c", eicu())))
