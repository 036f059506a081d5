"""The GPLVM as a scikit-learn imputer."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from threadpoolctl import threadpool_limits

from lacuna.core.errors import LacunaError
from lacuna.core.limits import Repeats, Size
from lacuna.core.parameters import Positive, Seed, TwoOrMore
from lacuna.imputers.base import Imputer
from lacuna.imputers.gplvm.correction import Correction, relevances
from lacuna.imputers.gplvm.decoder import Decoder
from lacuna.imputers.gplvm.marginal import Marginal, with_borrowed
from lacuna.imputers.gplvm.posterior import Posterior
from lacuna.imputers.gplvm.warp import Warp
from lacuna.imputers.support import Support

_LEAST_COMPLETE_ROWS, _LEAST_TO_CORRECT = 10, 50


@dataclass(repr=False, eq=False, kw_only=True)
class GPLVMImputer(Imputer):
    """Fills each gap with its posterior median; `posterior` tells how sure that is.

    Hu and Du's model is `complete_rows=True`, with `warp`, `correlated_noise` and `correct` False.

    Args:
        dimensions, inducing: The sizes of the latent space and of the sparse approximation.
        batch_size: With more rows than this, the kernel is trained on minibatches.
        complete_rows: Learn only from the rows without a gap.
        warp: Make each column nearly normal first, instead of only standardising it.
        correlated_noise: Let the columns' noises be correlated.
        correct: Learn each column's remaining bias from hidden training cells.

    Attributes:
        curve_: The negative bound per row at each step.
    """

    dimensions: Size = 10
    inducing: Size = 50
    steps: Repeats = 40
    learning_rate: Positive = 0.08
    batch_size: TwoOrMore = 1000
    complete_rows: bool = False
    warp: bool = True
    correlated_noise: bool = True
    correct: bool = True
    accelerator: Literal["auto", "cpu", "cuda"] = "auto"
    random_state: Seed = 0

    def posterior(self, X: Any) -> Posterior:
        return self._posterior(self._validate(X, reset=False))

    def _estimates(self, X: np.ndarray) -> np.ndarray:
        return self._posterior(X).estimate

    def _posterior(self, X: np.ndarray) -> Posterior:
        X = np.where(np.isnan(X), self.constants_, X)
        return Posterior(X, self.modelled_, self.decoder_, self.marginals_, self.corrections_)

    def _fit(self, X: np.ndarray, column_groups: np.ndarray) -> None:
        X = self._complete(X) if self.complete_rows else X
        supports = [Support.of(column) for column in X.T]
        self.constants_ = np.array([np.nan if each.varies else each.low for each in supports])
        self.modelled_ = np.flatnonzero(np.isnan(self.constants_))
        self._check_width(len(self.modelled_))
        self.decoder_: Decoder | None = None
        self.marginals_: list[Marginal] = []
        self.corrections_: list[Correction | None] = []
        if len(self.modelled_):
            groups = np.unique(column_groups[self.modelled_], return_inverse=True)[1]
            bounds = np.array([[each.low, each.high] for each in supports]).T
            columns = X.astype(float).clip(*bounds).T[self.modelled_]
            self._fit_varying(columns, [supports[column] for column in self.modelled_], groups)

    def _fit_varying(
        self, columns: np.ndarray, supports: list[Support], groups: np.ndarray
    ) -> None:
        # Imported late: a cached or saved imputer needs neither torch nor Pyro.
        import torch

        from lacuna.core.training import device_for, train
        from lacuna.imputers.gplvm.fitting import Fit
        from lacuna.imputers.gplvm.module import BayesianGPLVM

        make_warp = Warp.normalising if self.warp else Warp.linear
        warps = [make_warp(column[~np.isnan(column)]) for column in columns]
        scores = np.column_stack(list(map(Warp.forward, warps, columns)))
        # NumPy's idle threads would fight torch's for the cores, and its matrices here are small.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(torch.get_num_threads()) as pool:
            module = BayesianGPLVM(
                scores[~np.isnan(scores).all(axis=1)],
                dimensions=self.dimensions,
                inducing=self.inducing,
                batch_size=self.batch_size,
                learning_rate=self.learning_rate,
                seed=self.random_state,
            )
            self.device_ = device_for(self.accelerator)
            # Pyro draws an x that the closed form never uses.
            with torch.random.fork_rng(devices=[]):
                self.curve_ = train(module, self.steps, self.device_, "Training the GPLVM")
            fit = Fit(module, self.correlated_noise, pool.map)
            self.decoder_ = fit.decoder
            trials = fit.trials(groups, np.random.default_rng(self.random_state))
            relevance = relevances(fit.covariance())
            corrected = pool.map(self._corrected, range(len(trials)), trials, relevance)
            corrections, centres = zip(*corrected, strict=True)
        self.corrections_ = list(corrections)
        errors = [(t.truth - centre) / t.spread for t, centre in zip(trials, centres, strict=True)]
        by_column = zip(supports, warps, trials, centres, with_borrowed(errors), strict=True)
        self.marginals_ = [
            Marginal.fit(support, warp, trial.truth, centre, scaled)
            for support, warp, trial, centre, scaled in by_column
        ]

    def _corrected(
        self, column: int, trial: Any, relevance: np.ndarray
    ) -> tuple[Correction | None, np.ndarray]:
        """A column's correction, and its hidden cells' estimates after it."""
        centre, correction = trial.filled[:, column], None
        if self.correct and len(centre) >= _LEAST_TO_CORRECT:
            correction, shifts = Correction.fit(trial.filled, trial.truth - centre, relevance)
            centre = centre + shifts
        return correction, centre

    def _complete(self, X: np.ndarray) -> np.ndarray:
        missing = np.isnan(X)
        complete = X[~missing[:, ~missing.all(axis=0)].any(axis=1)]
        if len(complete) < _LEAST_COMPLETE_ROWS:
            raise LacunaError(
                f"only {len(complete)} training rows are complete; set complete_rows to false"
            )
        return complete
