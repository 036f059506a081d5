"""The least sample size for a model of a yes-or-no outcome (Riley et al. 2020, BMJ 368:m441)."""

import math
from typing import Any

import numpy as np
from scipy.special import entr, expit, logit, ndtri, roots_hermitenorm

_MARGIN, _SHRINKAGE, _OPTIMISM = 0.05, 0.9, 0.05
_LEAST_AUROC, _MOST_AUROC = 0.55, 0.999  # At an AUROC of 0.5, no sample would be large enough.


def riley_criteria(parameters: int, prevalence: float, r_squared: float) -> dict[str, int]:
    """Return the sample size that each of Riley's three criteria asks for.

    They are that the `overall_risk` is known to within 0.05, that the coefficients need a
    `shrinkage` of at most 10%, and that the `optimism` of Nagelkerke's R squared is at most 0.05.

    Args:
        parameters: The number of coefficients, without the intercept.
        prevalence: The share of the patients who have the outcome.
        r_squared: The Cox-Snell R squared that the model is expected to reach.

    >>> riley_criteria(parameters=24, prevalence=0.174, r_squared=0.288)
    {'overall_risk': 221, 'shrinkage': 623, 'optimism': 662}
    """

    def size_for(shrinkage: float) -> float:
        return parameters / ((shrinkage - 1) * math.log(1 - r_squared / shrinkage))

    most = 1 - math.exp(-2 * _entropy(prevalence))
    sizes = {
        "overall_risk": (1.96 / _MARGIN) ** 2 * prevalence * (1 - prevalence),
        "shrinkage": size_for(_SHRINKAGE),
        "optimism": size_for(r_squared / (r_squared + _OPTIMISM * most)),
    }
    return {name: math.ceil(size) for name, size in sizes.items()}


def cox_snell_r_squared(auroc: float, prevalence: float) -> float:
    """Return the Cox-Snell R squared of a calibrated model with this AUROC.

    It takes the model's log odds to be normal, with one variance, among the patients with the
    outcome and among those without it.
    """
    distance = math.sqrt(2) * ndtri(auroc)  # between the two groups' means, in SDs
    scores, weights = roots_hermitenorm(100)
    loss = 0.0
    for share, centre in ((prevalence, distance / 2), (1 - prevalence, -distance / 2)):
        risks = expit(logit(prevalence) + distance * (scores + centre))
        loss += share * np.average(_entropy(risks), weights=weights)
    return 1 - math.exp(-2 * (_entropy(prevalence) - loss))


def sample_size(
    labels: np.ndarray, patients: np.ndarray, parameters: int, auroc: float
) -> dict[str, Any]:
    """Return Riley's minimum sample size beside the actual one, and all that it assumes.

    Args:
        labels: The 1 or 0 of each row that the model learns from.
        patients: The patient of each of those rows. The criteria count patients, not rows.
        parameters: The number of the model's coefficients, without the intercept.
        auroc: The AUROC from cross-validation within the training rows.
    """
    prevalence, assumed = float(labels.mean()), min(max(auroc, _LEAST_AUROC), _MOST_AUROC)
    r_squared = cox_snell_r_squared(assumed, prevalence)
    criteria = riley_criteria(parameters, prevalence, r_squared)
    return {
        "minimum": max(criteria.values()),
        "actual": len(set(patients)),
        "events": len(set(patients[labels == 1])),
        "parameters": parameters,
        "prevalence": prevalence,
        "r_squared": r_squared,
        "auroc": assumed,
        "criteria": criteria,
    }


def _entropy(risk: Any) -> Any:
    return entr(risk) + entr(1 - risk)
