"""The graph of Malone et al.: episodes whose admission texts have close fastText vectors."""

import math
import re
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from lacuna.core.blocks import Blocks
from lacuna.core.errors import LacunaError
from lacuna.core.limits import TEXT_PAIRS, Size, TrainingWords
from lacuna.core.parameters import Fraction, Seed
from lacuna.models.epmd.links import Links

_EPOCHS = 5
_BUCKETS = 2**17  # fastText's default of two million would take 800 MB for a few thousand words.
_SHORTEST, _LONGEST = 3, 6  # These are the lengths of the character n-grams.
_GRID_STEPS = 2**20  # Whole-number coordinates make distances exact, whatever the batch.
_PAIRS_AT_ONCE = 5_000_000


@dataclass(repr=False, eq=False)
class AdmissionText(BaseEstimator):
    """A graph that links the episodes whose admission texts are similar.

    A text's vector is the mean of its words' unit vectors, as in fastText's sentence vectors. The
    words' vectors are learned by skip-gram on the training episodes' texts.

    Args:
        similarity: Two episodes are linked if exp(-distance) between their vectors exceeds this.
        dim: The length of a word's vector.
        least_words: The texts are repeated until training reads this many words. After only
            fastText's five passes over a small cohort, all vectors are alike and all are linked.
        random_state: The seed of fastText.
    """

    similarity: Fraction = 0.9
    dim: Size = 100
    least_words: TrainingWords = 2_000_000
    random_state: Seed = 0

    def check_settings(self) -> None:
        """Refuse this graph where gensim, which trains fastText, is not installed."""
        if find_spec("gensim") is None:
            raise LacunaError(
                "the graph of admission texts needs gensim, which Lacuna installs only on Python "
                "3.11 to 3.13; use one of those, or train with model/graph=neighbours"
            )

    def fit_link(self, blocks: Blocks) -> Links:
        """Learn word vectors from these rows' texts, and return the links among the rows."""
        self.check_settings()
        texts = _texts(blocks)
        self._learn([text.split() for text in texts if text])
        self.nodes_ = blocks.ids
        self.members_, distinct = _by_text(texts)
        self.points_ = self.vectors(distinct)
        near = self._near(self.points_)
        loops = self.members_ @ near.diagonal()
        return Links([self.members_, near, self.members_.T.tocsr()], loops)

    def link(self, blocks: Blocks) -> Links:
        """Return the `[rows, nodes]` links from new rows to the nodes with similar texts."""
        members, distinct = _by_text(_texts(blocks))
        return Links([members, self._near(self.vectors(distinct)), self.members_.T.tocsr()])

    def unlinked_share(self, blocks: Blocks) -> float:
        """Return the share of these rows that are linked to no node other than themselves."""
        neighbours = self.link(blocks) @ np.ones(len(self.nodes_))
        return float(np.mean(neighbours <= blocks.ids.isin(self.nodes_)))

    def vectors(self, texts: list[str]) -> np.ndarray:
        """Return the `[texts, dim]` vectors; NaN if no part of any word was seen in training."""
        self.check_settings()  # A saved model may come from a machine that has gensim.
        units: dict[str, np.ndarray | None] = {}
        points = np.full((len(texts), self.dim), np.nan)
        for row, text in enumerate(texts):
            for word in set(text.split()) - units.keys():
                units[word] = self._unit_vector(word)
            if known := [unit for word in text.split() if (unit := units[word]) is not None]:
                points[row] = np.mean(known, axis=0)
        return points

    def _learn(self, sentences: list[list[str]]) -> None:
        from gensim.models import FastText

        if not sentences:
            raise LacunaError("no training episode has an admission text")
        copies = math.ceil(self.least_words / (_EPOCHS * sum(map(len, sentences))))
        # These are fastText's defaults, except that rare words are kept: they are the diagnoses.
        learned = FastText(
            sentences * copies,
            sg=1,
            vector_size=self.dim,
            epochs=_EPOCHS,
            alpha=0.05,
            sample=1e-4,
            min_count=1,
            min_n=_SHORTEST,
            max_n=_LONGEST,
            bucket=_BUCKETS,
            workers=1,  # With more, the result would vary from run to run.
            seed=self.random_state,
        ).wv
        self.words_, self.word_vectors_ = pd.Index(learned.index_to_key), learned.vectors
        self.buckets_ = np.unique(np.concatenate(learned.buckets_word))
        self.bucket_vectors_ = learned.vectors_ngrams[self.buckets_]

    def _unit_vector(self, word: str) -> np.ndarray | None:
        from gensim.models.fasttext import ft_ngram_hashes

        if word in self.words_:
            vector = self.word_vectors_[self.words_.get_loc(word)].astype(float)
        else:
            hashes = np.array(ft_ngram_hashes(word, _SHORTEST, _LONGEST, _BUCKETS))
            rows = np.searchsorted(self.buckets_, hashes).clip(max=len(self.buckets_) - 1)
            vector = self.bucket_vectors_[rows[self.buckets_[rows] == hashes]].sum(0, dtype=float)
        return vector / length if (length := np.linalg.norm(vector)) else None

    def _near(self, points: np.ndarray) -> sparse.csr_array:
        """Return the `[points, distinct training texts]` matrix of the pairs that are similar."""
        points, nodes = np.rint(points * _GRID_STEPS), np.rint(self.points_ * _GRID_STEPS)
        limit, lengths = (np.log(self.similarity) * _GRID_STEPS) ** 2, np.square(nodes).sum(axis=1)
        parts, pairs = [], 0
        size = max(1, _PAIRS_AT_ONCE // len(nodes))
        for part in np.split(points, range(size, len(points), size)):
            squares = np.square(part).sum(axis=1, keepdims=True) - 2 * part @ nodes.T + lengths
            parts.append(sparse.csr_array(squares < limit, dtype=np.float32))
            pairs += parts[-1].nnz
            remedy = "raise model.graph.similarity or model.graph.least_words"
            TEXT_PAIRS.check(pairs, "the distinct admission texts", remedy)
        return sparse.vstack(parts, format="csr")


def _texts(blocks: Blocks) -> list[str]:
    if blocks.admission_texts is None:
        raise LacunaError("this data set has no admission text; use model/graph=neighbours")
    return [" ".join(re.findall(r"\w+", text.lower())) for text in blocks.admission_texts]


def _by_text(texts: list[str]) -> tuple[sparse.csr_array, list[str]]:
    """Return the one-hot `[rows, distinct texts]` matrix of each row's text, and those texts."""
    codes, distinct = pd.factorize(np.array(texts, object), sort=True)
    rows = np.arange(len(texts))
    shape = (len(texts), len(distinct))
    return sparse.csr_array((np.ones(len(texts)), (rows, codes)), shape), list(distinct)
