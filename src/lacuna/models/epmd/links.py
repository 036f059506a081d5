"""Who listens to whom, in a form that holds cliques of thousands without listing their edges."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Links:
    """The `[rows, nodes]` matrix `factors[0] @ factors[1] @ ... - diag(loops)`, never formed.

    Attributes:
        loops: The weight by which the product links each node to itself; None where it does not.
    """

    factors: list[sparse.csr_array]
    loops: np.ndarray | None = None

    @classmethod
    def of(cls, links: "Links | sparse.csr_array") -> "Links":
        return links if isinstance(links, Links) else cls([links])

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        product = vectors
        for factor in reversed(self.factors):
            product = factor @ product
        return product if self.loops is None else product - (self.loops * vectors.T).T

    def mean(self, weights: np.ndarray) -> "Links":
        """Links that give each row the weighted mean of its neighbours, or zero if it has none."""
        totals = self @ weights.astype(float)
        shares = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
        factors = list(self.factors)
        factors[-1] = factors[-1] @ sparse.diags_array(weights, dtype=float)
        factors[0] = sparse.diags_array(shares) @ factors[0]
        return Links(
            [factor.tocsr().astype(np.float32).sorted_indices() for factor in factors],
            None if self.loops is None else (self.loops * weights * shares).astype(np.float32),
        )
