import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.pipeline import make_pipeline

from lacuna.core.errors import LacunaError
from lacuna.core.schema import as_blocks
from lacuna.models.epmd import EPMD, GivenEdges, NearestNeighbours
from lacuna.models.linear import Linear

TRAIN = pd.DataFrame({"x": [1, np.nan, np.nan, -1], "y": [0.5, 2, -1, 0]}, index=[*"abcd"])
NEW = pd.DataFrame({"x": [np.nan, 2, np.nan], "y": [1, 1, 3]}, index=[*"pqr"])
EDGES = np.array([[*"ab"], [*"bc"], [*"cd"], [*"pb"], [*"cp"], [*"qb"], [*"pq"], [*"rp"]])


def test_a_new_episode_takes_the_mean_of_its_training_neighbours_rows():
    model = EPMD(graph=GivenEdges(EDGES), dim=2, steps=3).fit(TRAIN)
    (weight, _), (gaps, identities) = model.weights_, model.tables_
    expected = [
        [*(weight[1] + (gaps[1] + gaps[2]) / 2), *(identities[1] + identities[2]) / 2],
        [*(2 * weight[0] + weight[1]), *identities[1]],  # complete, so no row for gaps
        [*(3 * weight[1]), 0, 0],  # linked only to another new episode
    ]
    np.testing.assert_allclose(model.transform(NEW), expected, atol=1e-6)
    assert gaps[[1, 2]].all()
    assert not gaps[[0, 3]].any()


def test_training_rows_are_embedded_as_new_ones_would_be_unless_transductive():
    model = EPMD(graph=GivenEdges(EDGES), dim=2, steps=3)
    np.testing.assert_allclose(model.fit_transform(TRAIN), model.transform(TRAIN))
    own = model.set_params(transductive=True).fit_transform(TRAIN)
    np.testing.assert_array_equal(own[:, 2:], model.tables_[1])


def test_the_numeric_part_is_all_but_the_tables():
    model = EPMD(graph=GivenEdges(EDGES), dim=2, steps=3, transductive=True)
    rest = model.fit_transform(TRAIN) - model.numeric_part(TRAIN)
    np.testing.assert_allclose(rest, np.hstack(model.tables_), atol=1e-6)


def test_identity_alone_recovers_the_communities_of_a_graph():
    rng = np.random.default_rng(0)
    community = np.arange(120) % 2
    edges = np.argwhere(rng.random((120, 120)) < np.where(community == community[:, None], 0.1, 0))
    model = EPMD(graph=GivenEdges(edges), dim=4, steps=60, transductive=True)
    identity = model.fit_transform(np.zeros((120, 1)))[:, 4:]
    assert Linear().fit(identity[:40], community[:40]).score(identity[40:], community[40:]) > 0.95
    assert model.curve_[-1] < 0.7 * model.curve_[0]


def test_neighbours_are_the_nearest_other_nodes():
    train, new = np.split(np.random.default_rng(0).normal(size=(60, 4)), [50])
    graph = NearestNeighbours(neighbours=3)
    among, to = graph.fit_link(as_blocks(train)), graph.link(as_blocks(new))
    own_distances = cdist(train, train) + np.diag([np.inf] * 50)
    for links, distances in [(among, own_distances), (to, cdist(new, train))]:
        found = np.sort(distances[links.nonzero()].reshape(-1, 3))
        np.testing.assert_allclose(found, np.sort(distances)[:, :3], atol=0.01)


def test_equal_nodes_give_the_same_neighbours_in_any_batch():
    rows = np.random.default_rng(0).integers(2, size=(3000, 3)).astype(float)
    graph = NearestNeighbours(neighbours=5)
    among = graph.fit_link(as_blocks(rows))
    assert not among.diagonal().any()
    assert (among.sum(axis=1) == 5).all()
    together = graph.link(as_blocks(rows))
    for row in range(10):
        assert (graph.link(as_blocks(rows[[row]])) != together[[row]]).nnz == 0


def test_edges_that_match_no_episode_are_refused():
    with pytest.raises(LacunaError, match="no edge joins"):
        EPMD(graph=GivenEdges(np.array([[1, 2]]))).fit(TRAIN)


def test_works_in_a_scikit_learn_pipeline_whatever_the_order_of_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"lab": rng.normal(size=200), "ward": rng.choice([*"abc"], 200)})
    labels = (frame["lab"] > 0).to_numpy()
    frame.loc[::10, "lab"] = np.nan
    model = make_pipeline(EPMD(dim=4, steps=5), Linear()).fit(frame[:150], labels[:150])
    assert model.score(frame[150:], labels[150:]) > 0.8
    reordered = frame[150:][["ward", "lab"]].assign(extra=1.0)
    np.testing.assert_array_equal(model.predict_proba(reordered), model.predict_proba(frame[150:]))
    with pytest.raises(LacunaError, match="'lab' is missing"):
        model.predict(reordered.drop(columns="lab"))


@pytest.mark.exhaustive
def test_trains_on_a_host_with_only_its_numerical_libraries():
    absent = ["hydra", "omegaconf", "mlflow", "lightgbm", "pooch", "pyarrow"]
    script = f"""
import sys
sys.modules.update(dict.fromkeys({absent}))
import pandas
del sys.modules["pyarrow"]  # scikit-learn takes any entry for the real module
from lacuna.features.featuriser import Featuriser
from lacuna.models.epmd import EPMD
from lacuna.sources.simulated import Simulated
blocks = Featuriser(["all"], ["mean"]).fit_transform(Simulated(99).load())
print(EPMD(steps=1).fit_transform(blocks).shape)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == (f"(99, {26 * 32})\n", "")


def test_new_rows_are_read_as_the_training_rows_were():
    train = pd.DataFrame({"lab": [1.0, 2, 3, 4], "unit": pd.Categorical([1, 2, 1, 2])})
    model = EPMD(dim=2, steps=2).fit(train)
    expected = model.transform(
        pd.DataFrame({"lab": [1, np.nan], "unit": pd.Categorical([1, None])})
    )
    untyped = pd.DataFrame({"lab": [1, None], "unit": [1, np.nan]})
    np.testing.assert_allclose(model.transform(untyped), expected)
    nothing_known = pd.DataFrame({"lab": [None], "unit": [np.nan]})
    np.testing.assert_allclose(model.transform(nothing_known), expected[1:])
    with pytest.raises(LacunaError, match="'unit' is missing"):
        model.transform(untyped[["lab"]])


def test_arrays_cannot_shift_columns_or_borrow_edges():
    model = EPMD(graph=GivenEdges(np.array([[0, 1]])), steps=1).fit(np.eye(3))
    with pytest.raises(LacunaError, match="expected 3 columns"):
        model.transform(np.eye(4))
    with pytest.raises(LacunaError, match="named index"):
        model.transform(np.ones((1, 3)))


def test_under_slurm_another_projects_checkpoint_is_not_resumed(monkeypatch, tmp_path):
    X = np.random.default_rng(0).normal(size=(30, 3))
    expected = EPMD(steps=2, dim=2).fit_transform(X)
    monkeypatch.setenv("SLURM_NTASKS", "1")
    (tmp_path / "hpc_ckpt_1.ckpt").write_text("theirs")
    np.testing.assert_array_equal(EPMD(steps=2, dim=2).fit_transform(X), expected)
