"""Collinearity of features: correlations, variance inflation factors (VIF) and principal components."""

from typing import Any

import numpy as np
import scipy.sparse

from lcmodels.arrays import Array

_MAX_VIF = 10
_RIDGE = 1e-10  # Makes exact duplicates invertible; they get a VIF of billions.
_BATCH_SIZE = 20_000


def compute_correlations(matrix: Any) -> Array:
    """Return the correlation matrix of the columns of a dense or sparse matrix. A constant column gets zeros."""
    row_count, column_count = matrix.shape
    products, sums = np.zeros((column_count, column_count)), np.zeros(column_count)
    for start in range(0, row_count, _BATCH_SIZE):
        batch = matrix[start : start + _BATCH_SIZE].astype(float)
        gram = batch.T @ batch
        products += gram.toarray() if scipy.sparse.issparse(gram) else gram
        sums += batch.sum(axis=0)
    covariance = products - np.outer(sums, sums) / row_count
    deviations = np.sqrt(np.maximum(covariance.diagonal(), 1e-12))
    correlations = covariance / np.outer(deviations, deviations)
    np.fill_diagonal(correlations, 1)
    return correlations


def select_by_vif(matrix: Array) -> Array:
    """Return a mask of the columns left after dropping the one with the highest VIF until no VIF exceeds 10.

    One column of each collinear group remains. The VIFs are the diagonal of the inverse correlation matrix.
    """
    correlations, mask = compute_correlations(matrix), np.ones(matrix.shape[1], dtype=bool)
    # Rank-one updates lose precision after a huge VIF, so invert again after those, and to confirm the result.
    while True:
        indices = np.flatnonzero(mask)
        inverse = np.linalg.inv(correlations[np.ix_(indices, indices)] + _RIDGE * np.eye(len(indices)))
        initial_max_vif = inverse.diagonal().max()
        if initial_max_vif <= _MAX_VIF:
            return mask
        while (max_vif := inverse.diagonal().max()) > max(_MAX_VIF, initial_max_vif * 1e-5):
            worst = np.flatnonzero(inverse.diagonal() >= max_vif * (1 - 1e-3))[-1]  # In a tie, drop the last column.
            mask[indices[worst]] = False
            inverse -= np.outer(inverse[worst], inverse[worst] / inverse[worst, worst])


def count_principal_components(correlations: Array, share: float = 0.95) -> int:
    """Return the number of principal components that explain this share of the standardized columns' variance."""
    variances = np.linalg.eigvalsh(correlations)[::-1]
    return int(np.searchsorted(variances.cumsum(), share * variances.sum())) + 1
