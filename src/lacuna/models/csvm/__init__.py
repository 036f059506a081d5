"""The constrained support vector machine (cSVM) of Hu and Du (2020), and a plain SVM.

Start reading at `estimator`, which has the scikit-learn classifiers. `machine` trains one SVM,
`solver` solves its dual problem, and `descent` tunes its settings. `module` and `layer` have the
torch modules, through which gradients pass.
"""

from lacuna.models.csvm.estimator import SVM, ConstrainedSVC
from lacuna.models.csvm.kernel import Rows

__all__ = ["SVM", "ConstrainedSVC", "Rows"]
