import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from lacuna import api
from lacuna.core.cohort import Cohort
from lacuna.inspection.giveaways import giveaways
from tests.helpers import LACUNA


def suspects(columns, labels):
    labels = pd.Series(labels)
    episodes = labels.index.to_frame(name="patient_id")
    return giveaways(Cohort(episodes, pd.DataFrame(columns), episodes[[]]), labels)


def test_columns_that_give_the_label_away_are_named_and_no_others():
    rng = np.random.default_rng(0)
    died, noise = (rng.random(1000) < 0.15).astype(int), rng.normal(size=1000)
    columns = {
        "days survived": noise - 3 * died,
        "status": np.where(died, "expired", rng.choice(["home", "rehab"], 1000)),
        "code": np.where(died, 11, rng.choice([1, 6, 22, 30], 1000)),
        "follow-up weight": np.where(died, np.nan, noise),
        "severity": noise + died,
        "name": [f"n{row}" for row in range(1000)],
        "constant": 1.0,
        "empty": np.nan,
    }
    found = suspects(columns, died)
    assert set(found) == {"days survived", "status", "code", "follow-up weight"}
    assert found["days survived"] == round(roc_auc_score(died, 3 * died - noise), 3)
    place = np.where(died, "died", rng.choice(["a", "b"], 1000))
    assert set(suspects(columns, place)) == set(found)
    days = rng.lognormal(size=1000)
    hours = 24 * days + noise
    found = suspects({"hours": hours, "severity": np.log(days) + noise}, days)
    assert found == {"hours": round(spearmanr(hours, days).statistic, 3)}


def test_chance_names_no_column_in_a_small_cohort():
    columns = np.random.default_rng(0).normal(size=(30, 200))
    assert max(roc_auc_score(np.arange(30) < 2, column) for column in columns.T) > 0.9
    assert suspects(columns, (np.arange(30) < 2).astype(int)) == {}


def test_the_description_is_of_what_the_task_sees(cohort):
    found = api.describe(api.configure(["dataset.episodes=300", "task.hour=60"]))
    present = cohort.episodes["observed_hours"] >= 60
    died = cohort.ids[present & (cohort.outcomes["died_in_hospital"] == 1)]
    assert found.attrition["removed"].tolist() == [0, (~present).sum(), 0]
    ages = np.quantile(cohort.descriptors["age"][died], [0.5, 0.25, 0.75])
    shown = re.findall(r"[\d.]+", found.by_outcome.loc["age", "died in hospital: yes"])
    assert list(map(float, shown)) == pytest.approx(ages, abs=0.05)
    women = (cohort.descriptors["sex"][died] == "female").sum()
    share = f"{women} ({women / len(died):.1%})"
    assert found.by_outcome.loc["sex: female", "died in hospital: yes"] == share
    early = cohort.events.query("variable == 'fio2' and hour <= 60")
    expected = 1 - cohort.ids[present].isin(early["episode_id"]).mean()
    assert found.gaps.loc["fio2", "missing"] == pytest.approx(expected)


@pytest.mark.exhaustive
def test_the_command_prints_the_tables_and_logs_nothing():
    rows = "".join(f"{n % 2},{n % 2},{n if n % 4 else ''}\n" for n in range(40))
    Path("t.csv").write_text(f"died (any),[bold]copy,age\n{rows},0,1\n")
    command = [*LACUNA, "describe", "dataset=table", "dataset.path=t.csv"]
    shown = subprocess.check_output([*command, "dataset.label=died (any)"], text=True)
    assert shown.startswith("[bold]copy alone all but gives the label away (1.00 of 1)")
    assert re.search(r"with a known outcome +1 +40", shown)
    assert re.search(r"age +24\.4%", shown)
    assert not Path("mlruns").exists()
    unlabelled = api.describe(api.configure(command[-2:]))
    assert list(unlabelled.by_outcome) == ["all"]
