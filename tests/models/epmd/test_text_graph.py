from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from lacuna.core.blocks import Blocks
from lacuna.core.errors import LacunaError
from lacuna.core.schema import as_blocks
from lacuna.models.epmd import EPMD, AdmissionText, GivenEdges
from tests.awkward import exhaustive
from tests.helpers import evaluate

FastText = pytest.importorskip("gensim.models").FastText
TEXTS = ["Sepsis, renal", "renal sepsis", "chest pain", "chest pain", "overdose", "", ""]
TEXTS += [f"emergency {a} {b}" for a in ("gi", "head", "aortic") for b in ("bleed", "injury")] * 3


def with_texts(texts):
    return Blocks(pd.RangeIndex(len(texts)), {}, np.array(texts, object))


def dense(links):
    return links @ np.eye(links.factors[-1].shape[1])


@pytest.mark.parametrize("similarity", [0.9, exhaustive(0.6)])
def test_episodes_are_joined_where_their_sentence_vectors_are_similar(similarity, monkeypatch):
    trained = []
    monkeypatch.setattr(
        "gensim.models.FastText", lambda *a, **k: trained.append(FastText(*a, **k)) or trained[0]
    )
    graph = AdmissionText(similarity)
    among = dense(graph.fit_link(with_texts(TEXTS)))
    [model] = trained
    sentences = [text.lower().replace(",", "").split() for text in TEXTS]
    points = [model.wv.get_sentence_vector(s) if s else np.full(100, np.nan) for s in sentences]
    expected = np.exp(-cdist(points, points)) > similarity
    np.testing.assert_array_equal(dense(graph.link(with_texts(TEXTS))), expected)
    np.fill_diagonal(expected, False)
    np.testing.assert_array_equal(among, expected)
    assert model.sg
    assert among[0, 1] == among[2, 3] == 1
    assert among[2, 4] == among[5, 6] == 0, "unlike texts, and empty ones, are not joined"


def test_a_misspelt_word_lands_near_its_own_and_an_unknown_one_nowhere():
    graph = AdmissionText()
    graph.fit_link(with_texts(TEXTS))
    points = graph.vectors(["overdos", "overdose", "chest pain", "qqq"])
    assert cdist(points[:1], points[1:3]).argmin() == 0
    assert graph.link(with_texts(["qqq"])).factors[1].nnz == 0


@pytest.mark.parametrize("transductive", [False, True])
def test_training_over_distinct_texts_equals_training_over_the_edges(transductive):
    rng, n = np.random.default_rng(0), len(TEXTS)
    numbers = as_blocks(np.where(rng.random((n, 3)) < 0.3, np.nan, rng.normal(size=(n, 3))))
    words = as_blocks(sparse.csr_array(rng.poisson(0.4, (n, 5))))
    blocks = replace(with_texts(TEXTS), by_name=numbers.by_name | words.by_name)
    graph = AdmissionText(least_words=200_000)
    edges = GivenEdges(np.argwhere(dense(graph.fit_link(blocks))))
    settings = {"steps": 3, "dim": 4, "learning_rate": 0.01, "transductive": transductive}
    factored, listed = (EPMD(graph=each, **settings) for each in (graph, edges))
    embedded = factored.fit_transform(blocks), listed.fit_transform(blocks)
    np.testing.assert_allclose(factored.curve_, listed.curve_, rtol=1e-4)
    np.testing.assert_allclose(*embedded, atol=0.03)


def test_a_clique_takes_memory_by_its_episodes_not_its_edges():
    links = AdmissionText(least_words=1).fit_link(with_texts(["newborn"] * 20_000))
    assert sum(factor.nnz for factor in links.factors) == 40_001
    assert set(links @ np.ones(20_000)) == {19_999}


def test_a_source_without_admission_text_is_refused(cohort):
    bare = replace(cohort, episodes=cohort.episodes.drop(columns="admission_text"))
    with pytest.raises(LacunaError, match="no admission text; use model/graph=neighbours"):
        evaluate(bare, "model/graph=admission_text", "features=summary")
