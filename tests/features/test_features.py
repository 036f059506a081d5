from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from benchmarks.scipy_loop import series_features
from lacuna.core.schema import as_blocks
from lacuna.features.featuriser import Featuriser
from lacuna.features.scaling import Standardiser, TfIdf
from lacuna.features.series import SEGMENTS, STATISTICS
from lacuna.imputers.mean import MeanImputer

nan = np.nan


def segments(**settings):
    return Featuriser(list(SEGMENTS), list(STATISTICS), **settings)


def table(block):
    values = block.values if block.kind == "numeric" else block.values.toarray()
    return pd.DataFrame(values, columns=block.columns)


def with_events(cohort, n, rows):
    events = pd.DataFrame(rows, columns=["episode_id", "hour", "variable", "value"])
    return replace(cohort.take(cohort.ids[:n]), events=events)


def with_notes(cohort, ids, rows):
    notes = pd.DataFrame(rows, columns=["episode_id", "type", "text"]).assign(hour=1.0)
    return replace(cohort.take(pd.Index(ids)), notes=notes)


def assert_equals_scipy(cohort):
    blocks, expected = segments().fit_transform(cohort), series_features(cohort)
    assert expected
    for name, values in expected.items():
        assert values.shape[1] == 63
        np.testing.assert_allclose(blocks.by_name[name].values, values, rtol=1e-5, atol=1e-6)


def test_the_63_features_equal_numpys_and_scipys(cohort):
    assert_equals_scipy(cohort.take(cohort.ids[4::-1]))


def test_awkward_series_equal_numpys_and_scipys(cohort):
    rows = [
        (1, 3, "lab", 7.0),  # one value
        *[(2, hour, "lab", 0.1) for hour in range(3)],  # constant, with a mean that rounds
        *[(3, 5, "lab", value) for value in (3, 1, 8)],  # all at one time
        *[(4, minute / 60, "lab", 1e6 + minute % 7) for minute in range(101, 0, -1)],  # on edges
    ]
    assert_equals_scipy(with_events(cohort, 5, rows))


def test_segments_are_shares_of_the_variables_own_span(cohort):
    rows = [(1, hour, "lab", value) for hour, value in [(10, 1), (11, 3), (15, 8), (20, 4)]]
    found = table(segments().fit_transform(with_events(cohort, 2, rows)).by_name["lab"])
    columns = ["all_count", "first10_mean", "first50_max", "last25_mean", "last50_median"]
    np.testing.assert_array_equal(found[columns], [[4, 2, 8, 4, 6], [0, nan, nan, nan, nan]])


def test_vocabulary_goes_by_the_share_of_training_notes(cohort):
    train = [
        (1, "nursing", "Patient calm, calm"),
        (1, "nursing", "patient febrile"),
        (2, "nursing", "patient febrile rare"),
        (2, "echo", "patient calm"),
    ]
    featuriser = segments(min_word_share=0.3)
    blocks = featuriser.fit_transform(with_notes(cohort, [1, 2, 3], train))
    nursing = table(blocks.by_name["nursing notes"])
    assert nursing.to_dict("list") == {"calm": [2, 0, 0], "febrile": [1, 1, 0]}
    assert blocks.by_name["echo notes"].has_gap().tolist() == [True, False, True]

    new = [(4, "nursing", "febrile unheard"), (4, "surgery", "calm")]
    blocks = featuriser.transform(with_notes(cohort, [4], new))
    assert table(blocks.by_name["nursing notes"]).to_dict("list") == {"calm": [0], "febrile": [1]}
    assert "surgery notes" not in blocks.by_name
    assert featuriser.transform(with_notes(cohort, [4], [])).by_name["echo notes"].has_gap().all()


def test_an_unseen_category_is_a_gap():
    train = as_blocks(pd.DataFrame({"ward": ["a", "b"], "sex": ["f", None]}))
    new = as_blocks(pd.DataFrame({"ward": ["b", "z"], "sex": ["f", "f"]})).conform(train.layout)
    block = new.by_name["categories"]
    assert table(block).to_dict("list") == {"sex=f": [1, 1], "ward=a": [0, 0], "ward=b": [1, 0]}
    assert block.has_gap().tolist() == [False, True]


def test_tfidf_equals_scikit_learns(cohort):
    blocks = segments().fit_transform(cohort)
    train, new = blocks.take(cohort.ids[:200]), blocks.take(cohort.ids[200:])
    found = TfIdf().fit(train).transform(new).unit_length().by_name["echo notes"].values
    reference = TfidfTransformer().fit(train.by_name["echo notes"].values)
    expected = reference.transform(new.by_name["echo notes"].values)
    np.testing.assert_allclose(found.toarray(), expected.toarray(), atol=1e-6)


@pytest.fixture
def gappy():
    rng = np.random.default_rng(0)
    values = rng.standard_t(2, size=(200, 4)) * 5 + 100
    return np.split(np.where(rng.random(values.shape) < 0.2, nan, values), 2)


def test_scaling_and_clipping_are_learned_on_training_rows(gappy):
    train, new = gappy
    found = Standardiser(clip=2).fit(as_blocks(train)).transform(as_blocks(new)).matrix()
    expected = StandardScaler().fit(train).transform(new)
    assert np.nanmax(np.abs(expected)) > 2
    np.testing.assert_allclose(found, expected.clip(-2, 2), atol=1e-5)


def test_a_column_that_was_constant_or_empty_in_training_says_nothing():
    scaler = Standardiser().fit(as_blocks([[0.1, nan]] * 3))
    found = scaler.transform(as_blocks([[9.0, 9.0], [nan, nan]])).matrix()
    np.testing.assert_array_equal(found, [[0, 0], [nan, nan]])


def test_mean_imputer_equals_scikit_learns(gappy):
    train, new = gappy
    train[:, 0] = nan
    expected = SimpleImputer(keep_empty_features=True).fit(train).transform(new)
    np.testing.assert_allclose(MeanImputer().fit(train).transform(new), expected)
