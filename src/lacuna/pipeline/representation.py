"""The label-free stage: from what is known of each episode to the columns that a head sees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from lacuna.core.blocks import Block, Blocks, Matrix
from lacuna.core.cohort import Cohort
from lacuna.core.limits import JOINT_COLUMNS
from lacuna.core.progress import Stopwatch
from lacuna.core.schema import CATEGORIES, NUMBERS
from lacuna.features.featuriser import Featuriser
from lacuna.features.scaling import Standardiser, TfIdf
from lacuna.features.severity import SCORES, Severity
from lacuna.features.topics import Topics
from lacuna.imputers.base import filled
from lacuna.imputers.donors import ByVariable
from lacuna.models.embedded import AttributeScaler
from lacuna.models.epmd import AdmissionText, GivenEdges
from lacuna.pipeline import naming
from lacuna.pipeline.cache import Cache
from lacuna.pipeline.parts import GivesPosterior

_MOST_STATISTICS = 2  # of a variable, that a posterior models one by one


@dataclass(eq=False)
class Representation:
    """Features, scaling, and then an embedding, the raw columns, or both.

    The embedding always sees the gaps. The imputer fills those of the raw columns, unless
    `leave_gaps` says that the head will ask it. Such a head gets the imputer's columns first, each
    with an SD of one.
    """

    featuriser: Featuriser
    standardiser: Standardiser
    imputer: Any = None
    embedding: Any = None
    keep_raw: bool = True
    leave_gaps: bool = False

    @property
    def transductive(self) -> bool:
        return bool(getattr(self.embedding, "transductive", False))

    @property
    def given_edges(self) -> GivenEdges | None:
        """The user's own graph: an input, like the data, that needs checking and recording."""
        graph = getattr(self.embedding, "graph", None)
        return graph if isinstance(graph, GivenEdges) else None

    @property
    def needs_admission_text(self) -> bool:
        return isinstance(getattr(self.embedding, "graph", None), AdmissionText)

    @property
    def fitted_embedding(self) -> Any:
        return None if self.embedding is None else self.embedding_

    @property
    def shows_gaps(self) -> bool:
        """Whether the head can tell a filled gap from a measurement, by a mark, count or table."""
        counts = isinstance(self.imputer_, ByVariable)
        return counts or self.embedding is not None or len(self.marked_) > 0

    def fit_transform(
        self, train: Cohort, held_out: Cohort | None, cache: Cache, clock: Stopwatch
    ) -> Blocks:
        """Learn from `train`, and return the rows of both.

        `held_out` is only transformed, unless the embedding is transductive. `unlinked_` then has
        the shares of both that the graph leaves without a neighbour, if it can leave any.
        """
        blocks = self._fit(train, held_out, cache, clock)
        self.width_ = sum(map(len, blocks.layout.values()))
        self.severity_: Severity | None = None
        if self.featuriser.severity and self.keep_raw:
            self.severity_ = Severity.fit(blocks.take(train.ids), not self.leave_gaps)
        return blocks

    def _fit(
        self, train: Cohort, held_out: Cohort | None, cache: Cache, clock: Stopwatch
    ) -> Blocks:
        self.unlinked_: dict[str, float] = {}
        with clock.stage("features"):
            self.featuriser_, known = cache.fit_transform("features", self.featuriser, train)
            self.standardiser_ = clone(self.standardiser).fit(known)
            both = known = self.standardiser_.transform(known)
            new = None
            if held_out is not None:
                new = cache.transform("features", self.featuriser_, held_out)
                both = Blocks.stack([known, new := self.standardiser_.transform(new)])
            levels = known.by_name.get(CATEGORIES)
            self.level_shares_ = levels.values.mean(axis=0, dtype=float) if levels else np.empty(0)
            numbers = known.by_name.get(NUMBERS) if self.featuriser.mark_gaps else None
            self.marked_ = np.flatnonzero(np.isnan(numbers.values).any(axis=0) if numbers else [])
            self.tfidf_ = TfIdf().fit(known)
            if self.leave_gaps:
                self.topics_ = Topics().fit(self.tfidf_.transform(known))
        self.imputer_ = None
        if self.imputer is not None and self.keep_raw and known.of_kind("numeric"):
            with clock.stage("imputer"):
                self.imputer_ = self._fitted_imputer(known, cache)
        if self.embedding is None:
            with clock.stage("features" if self.imputer_ is None else "imputer"):
                return self._columns(both, None)
        with clock.stage("embedding"):
            nodes = both if self.transductive else known
            self.embedding_, embedded = cache.fit_transform("embedding", self.embedding, nodes)
            self.scaler_ = AttributeScaler(self.embedding_.dim).fit(embedded[: len(known)])
            if new and not self.transductive:
                embedded = np.vstack([embedded, cache.transform("embedding", self.embedding_, new)])
            if new and (share := getattr(self.embedding_.graph_, "unlinked_share", None)):
                self.unlinked_ = {"train": share(known), "test": share(new)}
            return self._columns(both, embedded)

    def _fitted_imputer(self, known: Blocks, cache: Cache) -> Any:
        fresh, numbers, options = clone(self.imputer), known.numbers(), {}
        numeric = known.of_kind("numeric")
        widest = max((len(b.columns) for n, b in numeric.items() if n != NUMBERS), default=0)
        is_wide = widest > _MOST_STATISTICS or numbers.shape[1] > JOINT_COLUMNS.most
        if is_wide and isinstance(fresh, GivesPosterior) and not self.leave_gaps:
            # What is only counted, such as ventilation, is not missing where it is absent.
            owners = [
                None if name in self.featuriser_.counted_ else (name, column * (name == NUMBERS))
                for name, block in numeric.items()
                for column in block.columns
            ]
            fresh, options = ByVariable(fresh), {"column_groups": pd.Series(owners).factorize()[0]}
        return cache.fetch(
            "imputer", [fresh, numbers, options], lambda: fresh.fit(numbers, **options)
        )

    def transform(self, cohort: Cohort) -> Blocks:
        return self.columns(self.standardised(cohort))

    def standardised(self, cohort: Cohort) -> Blocks:
        return self.standardiser_.transform(self.featuriser_.transform(cohort))

    def columns(self, blocks: Blocks) -> Blocks:
        """What the head sees of these standardised features."""
        embedded = None if self.embedding is None else self.embedding_.transform(blocks)
        return self._columns(blocks, embedded)

    def variables(self, blocks: Blocks) -> list[str]:
        """For each column of this stage's output, the predictor that it comes from."""
        return naming.variables(blocks, self.featuriser_, self.fitted_embedding)

    def names(self, blocks: Blocks) -> list[str]:
        """For each of the head's columns."""
        return [*naming.names(blocks, self.variables(blocks)), *SCORES * bool(self.severity_)]

    def roles(self, blocks: Blocks) -> list[str]:
        """For each of the head's columns: embedding, number, words, category NAME or score."""
        roles = naming.roles(blocks, self.variables(blocks), self.embedding is not None)
        return roles + ["score"] * len(SCORES) * bool(self.severity_)

    def with_scores(self, X: Matrix) -> Matrix:
        """They are added last, so that a variable's effect includes its part in them."""
        return X if self.severity_ is None else self.severity_.appended(X)

    def _columns(self, blocks: Blocks, embedded: np.ndarray | None) -> Blocks:
        if self.leave_gaps:
            in_order = Blocks(
                blocks.ids, blocks.of_kind("numeric") | blocks.by_name | self._marks(blocks)
            )
            return self.topics_.transform(self.tfidf_.transform(in_order))
        raw = Blocks(blocks.ids, {})
        if self.keep_raw:
            raw = self.tfidf_.transform(self._imputed(blocks))
            raw = replace(raw, by_name=raw.by_name | self._marks(blocks)).unit_length()
        if embedded is None:
            return raw
        if self.keep_raw:
            # The raw columns span this part. Given twice, it would escape some of the penalty.
            embedded = embedded - self.embedding_.numeric_part(blocks)
        block = Block.numeric(pd.DataFrame(self.scaler_.transform(embedded), copy=False))
        return Blocks(raw.ids, {naming.EMBEDDING: block} | raw.masked().by_name)

    def _marks(self, blocks: Blocks) -> dict[str, Block]:
        """All numeric descriptors have a column, so that a mark is scaled as its number is."""
        if not len(self.marked_):
            return {}
        numbers, marks = blocks.by_name[NUMBERS], np.zeros_like(blocks.by_name[NUMBERS].values)
        marks[:, self.marked_] = 2 * np.isnan(numbers.values[:, self.marked_])  # an SD of up to 1
        return {naming.MARKS: replace(numbers, values=marks)}

    def _imputed(self, blocks: Blocks) -> Blocks:
        if self.imputer_ is None:
            return blocks
        return blocks.with_numbers(filled(self.imputer_, blocks.numbers()))
