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
from lacuna.imputers.gplvm.marginal import Marginal, with_pooled_errors
from lacuna.imputers.gplvm.posterior import Posterior
from lacuna.imputers.gplvm.warp import Warp
from lacuna.imputers.support import Support

_LEAST_COMPLETE_ROWS, _LEAST_TO_CORRECT = 10, 50


@dataclass(repr=False, eq=False, kw_only=True)
class GPLVMImputer(Imputer):
    """Fills each gap with its posterior median under a Bayesian GPLVM, and says how sure that is.

    Each row has a point in a small latent space, and each column is a Gaussian process of that
    point plus noise (Titsias and Lawrence 2010). Intervals are calibrated on training cells that
    are hidden for the purpose. The model of Hu and Du (2020) is `complete_rows=True`, with `warp`,
    `correlated_noise` and `correct` set to False.

    Args:
        dimensions: The number of latent dimensions. A small table gets fewer.
        inducing: The number of inducing points of the sparse approximation.
        steps: The number of Adam steps on the variational bound.
        learning_rate: The size of those steps.
        batch_size: With more rows than this, the kernel is trained on minibatches.
        complete_rows: Learn only from the rows without a gap.
        warp: Make each column nearly normal first, instead of only standardising it.
        correlated_noise: Let the noise of different columns be correlated.
        correct: Learn each column's remaining error from hidden training cells, and remove it.
        accelerator: Where the Adam steps run; "auto" takes a CUDA GPU if there is one.
        random_state: The seed of the minibatches and of the choice of hidden cells.

    Attributes:
        curve_: The negative bound per row at each step.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(200, 1)) + rng.normal(0, 0.2, (200, 3))  # three related columns
        >>> imputer = GPLVMImputer(dimensions=1, inducing=10, steps=10).fit(X)
        >>> row = [[np.nan, 1.0, 1.0]]
        >>> imputer.transform(row).round().tolist()
        [[1.0, 1.0, 1.0]]
        >>> low, high = imputer.posterior(row).interval(0.95)
        >>> bool(0 < low[0, 0] < 1 < high[0, 0] < 2)
        True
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
        """Return the distribution of what the gaps of `X`, `[rows, columns]`, could hold."""
        return self._posterior(self._validate(X, reset=False))

    def _estimates(self, X: np.ndarray) -> np.ndarray:
        return self._posterior(X).estimate

    def _posterior(self, X: np.ndarray) -> Posterior:
        X = np.where(np.isnan(X), self.constants_, X)
        return Posterior(X, self.modelled_, self.decoder_, self.marginals_, self.corrections_)

    def _fit(self, X: np.ndarray, column_groups: np.ndarray) -> None:
        X = self._only_complete_rows(X) if self.complete_rows else X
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
        # These are imported here because a cached or saved imputer needs neither torch nor Pyro.
        import torch

        from lacuna.core.training import device_for, train
        from lacuna.imputers.gplvm.fitting import DecoderFit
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
            # Pyro draws an x that the bound never uses. The fork keeps the caller's random state.
            with torch.random.fork_rng(devices=[]):
                self.curve_ = train(module, self.steps, self.device_, "Training the GPLVM")
            fit = DecoderFit(module, self.correlated_noise, pool.map)
            self.decoder_ = fit.decoder
            hidden = fit.hidden_cells(groups, np.random.default_rng(self.random_state))
            relevance = relevances(fit.covariance())
            self.corrections_ = list(pool.map(self._correction, hidden, relevance))
        errors = with_pooled_errors([(own.truth - own.centre) / own.spread for own in hidden])
        self.marginals_ = [
            Marginal.fit(support, warp, cells.truth, cells.centre, scaled)
            for support, warp, cells, scaled in zip(supports, warps, hidden, errors, strict=True)
        ]

    def _correction(self, cells: Any, relevance: np.ndarray) -> Correction | None:
        """Return a column's correction, and apply it to the centres of its hidden `cells`."""
        if not self.correct or len(cells.truth) < _LEAST_TO_CORRECT:
            return None
        correction, shifts = Correction.fit(cells.filled, cells.truth - cells.centre, relevance)
        cells.centre = cells.centre + shifts
        return correction

    def _only_complete_rows(self, X: np.ndarray) -> np.ndarray:
        missing = np.isnan(X)
        complete = X[~missing[:, ~missing.all(axis=0)].any(axis=1)]
        if len(complete) < _LEAST_COMPLETE_ROWS:
            raise LacunaError(
                f"only {len(complete)} training rows are complete; set complete_rows to false"
            )
        return complete
