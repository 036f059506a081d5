"""Models that were saved in each format still give the numbers that they gave then.

Each folder holds a model, and the scores that the Lacuna which saved it gave, in `expected.csv`.
`command.txt`, where there is one, says how the model was trained, on made-up or simulated data.
The models are never written again: a change that fails here needs an upgrade step.
"""

import json
import re

import pandas as pd
import pytest

import lacuna
from tests import TESTS

FORMAT_1 = TESTS / "saved_models" / "format_1"
RANKINGS = ["moved_by", "measure_next"]


def simulated_stays():
    return pd.DataFrame(json.loads((FORMAT_1 / "request.json").read_text()))


def ended_stays():
    return simulated_stays().assign(
        hours_in_icu=[50.0, 72.5, 60.0], discharge_location=["home", None, "home"]
    )


def table():
    return lacuna.Table(path=f"{FORMAT_1}/patients.csv")


def events():
    return lacuna.Events(
        path=f"{FORMAT_1}/patients.csv", events_path=f"{FORMAT_1}/measurements.csv"
    )


EPISODES_FOR = {
    "auto": simulated_stays,
    "auto_updated": table,
    "column_transformer": table,
    "csvm": simulated_stays,
    "csvm_paper": table,
    "epmd": simulated_stays,
    "epmd_edges_duration": table,
    "epmd_embedded_discharge": simulated_stays,
    "epmd_transductive_length_of_stay": simulated_stays,
    "lightgbm": simulated_stays,
    "linear_locf_events": events,
    "linear_mean_readmission": ended_stays,
    "linear_mice_classes": table,
    "linear_missforest_number": table,
    "logistic_knn": table,
    "naive_bayes_classes": table,
    "sklearn_forest": table,
    "sklearn_pipeline": table,
    "svm": table,
    "uncertain_naive_bayes": simulated_stays,
}


def figures_in(ranking):
    """The figure for each variable in a text such as "age (-0.12); ward (+0.05)"."""
    return {name: float(figure) for name, figure in re.findall(r"(.+?) \((\S+)\)(?:; |$)", ranking)}


@pytest.mark.parametrize(
    "folder", sorted(FORMAT_1.parent.glob("format_*/*/")), ids=lambda folder: folder.name
)
def test_a_stored_model_still_gives_its_numbers(folder):
    episodes = EPISODES_FOR[folder.name]()
    found = lacuna.load_model(folder).score(episodes, explain=True, ranges=True).table
    as_text = dict.fromkeys(RANKINGS, str)
    expected = pd.read_csv(folder / "expected.csv", index_col="episode_id", dtype=as_text)
    numbers = expected.drop(columns=RANKINGS)
    pd.testing.assert_frame_equal(found[list(numbers)], numbers, atol=1e-5, check_dtype=False)
    # The texts round to three digits and to two, and the last may round the other way.
    for column, last_digit in zip(RANKINGS, (0.01, 0.1), strict=True):
        for text, saved in zip(found[column], expected[column].fillna(""), strict=True):
            assert figures_in(text) == pytest.approx(figures_in(saved), rel=last_digit, abs=1e-6)
