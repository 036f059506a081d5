"""Other packages' imputers. This runs in their own environment: NAME IN.npz OUT.npz."""

import sys
import time

import numpy as np


def copula(train, test):
    from gcimpute.gaussian_copula import GaussianCopula

    model = GaussianCopula(random_state=0)
    model.fit(train, continuous=list(range(train.shape[1])))
    yield
    yield model.transform(test)


def miceforest(train, test):
    import pandas as pd
    from miceforest import ImputationKernel

    # Its impute_new_data is no better than random draws, so it gets the gappy test rows to fit on.
    rows = pd.DataFrame(np.vstack([train, test])).rename(columns="x{}".format)
    # Mean matching adds noise on purpose, which would count against it here.
    kernel = ImputationKernel(rows, mean_match_candidates=0, random_state=0)
    kernel.mice(3)
    yield
    yield kernel.complete_data().to_numpy()[len(train) :]


def gpy(train, test):
    from GPy.kern import RBF
    from GPy.models import BayesianGPLVM

    np.random.seed(0)
    model = BayesianGPLVM(train, 10, num_inducing=50, kernel=RBF(10, ARD=True))
    model.optimize()
    yield
    # It takes one pattern of gaps at a time.
    rows = [model.predict(model.infer_newX(row[None])[0].mean)[0][0] for row in test]
    yield np.where(np.isnan(test), rows, test)


if __name__ == "__main__":
    name, given, wanted = sys.argv[1:]
    steps = {"copula": copula, "miceforest": miceforest, "gpy": gpy}[name](**np.load(given))
    if name == "gpy":
        import GPy  # noqa: F401  (its import is not timed)
    start = time.perf_counter()
    next(steps)
    fitted = time.perf_counter()
    filled = next(steps)
    np.savez(wanted, filled=filled, fit=fitted - start, fill=time.perf_counter() - fitted)
