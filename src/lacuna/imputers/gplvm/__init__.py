"""The Bayesian GPLVM (Titsias and Lawrence 2010) as an imputer (Hu and Du 2020).

A Gaussian process latent variable model gives each row a point x in a small latent space, and takes
each column as a smooth function of x plus noise. The modules here share these terms:

- q(x) is the Gaussian approximation to the posterior of a row's x, and z are the inducing points.
- A score is a cell's value after its column's `Warp`, which makes the column nearly normal.
- A gap's centre and spread are the mean and the SD of its score, before calibration.

Start reading at `estimator`. Only `module`, `bound` and `fitting` need torch.
"""

from lacuna.imputers.gplvm.estimator import GPLVMImputer
from lacuna.imputers.gplvm.posterior import Posterior

__all__ = ["GPLVMImputer", "Posterior"]
