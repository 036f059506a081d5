"""The Bayesian GPLVM (Titsias and Lawrence 2010) as an imputer (Hu and Du 2020)."""

from lacuna.imputers.gplvm.estimator import GPLVMImputer
from lacuna.imputers.gplvm.posterior import Posterior

__all__ = ["GPLVMImputer", "Posterior"]
