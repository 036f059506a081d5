"""A graph's adjacency matrix as a product of sparse factors.

That form holds a clique of thousands of nodes without listing its edges.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Links:
    """The `[rows, nodes]` matrix `factors[0] @ factors[1] @ ... - diag(loops)`, never formed.

    Attributes:
        factors: The sparse matrices whose product links each row to some nodes.
        loops: The weight with which that product links each node to itself, or None if it
            links none to itself.
    """

    factors: list[sparse.csr_array]
    loops: np.ndarray | None = None

    @classmethod
    def of(cls, links: "Links | sparse.csr_array") -> "Links":
        """Wrap a sparse adjacency matrix, or return `Links` as they are."""
        return links if isinstance(links, Links) else cls([links])

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        product = vectors
        for factor in reversed(self.factors):
            product = factor @ product
        return product if self.loops is None else product - (self.loops * vectors.T).T

    def mean(self, weights: np.ndarray) -> "Links":
        """Return links that average each row's neighbours with these `[nodes]` weights.

        A row without neighbours gets zero.
        """
        totals = self @ weights.astype(float)
        shares = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
        factors = list(self.factors)
        factors[-1] = factors[-1] @ sparse.diags_array(weights, dtype=float)
        factors[0] = sparse.diags_array(shares) @ factors[0]
        return Links(
            [factor.tocsr().astype(np.float32).sorted_indices() for factor in factors],
            None if self.loops is None else (self.loops * weights * shares).astype(np.float32),
        )
