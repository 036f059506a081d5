"""The constrained SVM of Hu and Du (2020). Its torch modules are in `module` and `layer`."""

from lacuna.models.csvm.estimator import SVM, ConstrainedSVC
from lacuna.models.csvm.kernel import Rows

__all__ = ["SVM", "ConstrainedSVC", "Rows"]
