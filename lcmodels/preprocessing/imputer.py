"""Imputation of a missing feature from the loan's other features."""

import numpy as np
from msgspec import Struct

from lcmodels.arrays import Array

_NOISE_SHARE = 0.1  # of a feature's variance that the other features are assumed not to predict
_PRIOR_LOAN_COUNT = 30  # Shrinks the correlation of two features towards 0 if few loans have both.


class Imputer(Struct):
    """A multivariate normal model of the features, in which a missing value takes its conditional mean."""

    means: Array  # (features,)
    precision: Array  # (features, features): the inverse covariance

    def __post_init__(self) -> None:
        if self.precision.shape != self.means.shape * 2:
            raise ValueError("its imputer is malformed")

    def fill(self, features: Array) -> None:
        """Replace each NaN of an array of shape (features, loans), in place."""
        incomplete = np.flatnonzero(np.isnan(features.max(axis=1, initial=0)))
        if not len(incomplete):
            return
        is_missing, precision = (
            np.array([np.isnan(features[index]) for index in incomplete]),
            self.precision[incomplete],
        )
        for index, mask in zip(incomplete, is_missing, strict=True):
            np.putmask(features[index], mask, self.means[index])
        products, mean_products = precision @ features, (precision @ self.means)[:, None]
        for loan_indices in _group_by_missing_pattern(is_missing):
            if len(missing := np.flatnonzero(is_missing[:, loan_indices[0]])):
                rows, loan_count = incomplete[missing, None], features.shape[1]
                covariance = np.linalg.inv(precision[missing[:, None], rows.T])
                # Flat indices are several times as fast as an index for each axis.
                gradient = mean_products[missing] - products.take(missing[:, None] * loan_count + loan_indices)
                features.put(rows * loan_count + loan_indices, self.means[rows] + covariance @ gradient)


def fit_imputer(features: Array) -> Imputer:
    """Fit on an array of shape (features, loans). Each correlation uses the loans in which neither feature is NaN."""
    is_observed = ~np.isnan(features)
    counts = np.maximum(is_observed.sum(axis=1, dtype=np.float32), 1)
    means = np.where(is_observed, features, 0).sum(axis=1) / counts
    z_scores = np.where(is_observed, features - means[:, None], 0)
    deviations = np.maximum(np.sqrt(np.einsum("fl,fl->f", z_scores, z_scores) / counts), 0.01)
    z_scores /= deviations[:, None]
    indicators = is_observed.astype(np.float32)
    pair_counts, sums = indicators @ indicators.T, z_scores @ indicators.T
    products = z_scores @ z_scores.T - sums * sums.T / np.maximum(pair_counts, 1)
    correlations = products / (pair_counts + _PRIOR_LOAN_COUNT)
    np.fill_diagonal(correlations, 1)
    # Pairwise estimates come from different loans, so the matrix can have negative eigenvalues.
    eigenvalues, eigenvectors = np.linalg.eigh(correlations.astype(float))
    inverse = (eigenvectors / (np.maximum(eigenvalues, 0) + _NOISE_SHARE)) @ eigenvectors.T
    return Imputer(means, (inverse / np.outer(deviations, deviations)).astype(np.float32))


def _group_by_missing_pattern(is_missing: Array) -> list[Array]:
    """Split the loan indices into groups that lack the same features."""
    patterns = np.zeros((len(is_missing) // 16 + 1, is_missing.shape[1]), dtype=np.uint16)  # which NumPy sorts by radix
    for index, mask in enumerate(is_missing):
        patterns[index // 16] |= mask * np.uint16(1 << index % 16)
    order = np.lexsort(patterns)
    return np.split(order, 1 + np.flatnonzero(np.diff(patterns.take(order, axis=1), axis=1).any(axis=0)))
