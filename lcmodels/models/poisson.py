"""Poisson regression with a ridge penalty and sign constraints.

`blocks` is the design matrix as a list of arrays of shape (loans, columns), which avoids copying them into one.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import cholesky, solve_triangular
lazy from scipy.optimize import lsq_linear

from lcmodels.arrays import Array

_BATCH_SIZE = 5_000  # rows, so that a batch fits in the CPU cache


class Prior(NamedTuple):
    """An independent normal prior on each coefficient."""

    means: Array
    penalties: Array  # the inverse variances
    signs: Array  # 1 for non-negative, -1 for non-positive, 0 for unconstrained


def take_newton_step(
    blocks: list[Array], events: Array, expected_events: Array, prior: Prior, coefficients: Array
) -> Array:
    """Return the coefficients after one Newton step on the posterior. expected_events is under the current ones."""
    hessian, gradient = np.diag(prior.penalties), prior.penalties * (prior.means - coefficients)
    for start in range(0, len(events), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        design = np.vstack([block[rows].T for block in blocks], dtype=np.float32)
        gradient += design @ (events[rows] - expected_events[rows]).astype(np.float32)
        design *= np.sqrt(expected_events[rows], dtype=np.float32)
        hessian += design @ design.T
    factor = cholesky(hessian + np.diag(1e-5 * np.diag(hessian)))  # The jitter covers float32 rounding in the sums.
    bounds = np.where(prior.signs > 0, -coefficients, -np.inf), np.where(prior.signs < 0, -coefficients, np.inf)
    step = lsq_linear(factor, solve_triangular(factor, gradient, trans="T"), bounds, method="bvls").x
    return coefficients + step / max(1, np.abs(step).max())


def fit_poisson(blocks: list[Array], events: Array, exposure: Array, prior: Prior, step_count: int = 5) -> Array:
    """Return the posterior mode of the coefficients. exposure is each loan's expected events at coefficients of 0."""
    coefficients = prior.means
    for _ in range(step_count):
        expected_events = exposure * np.exp(compute_linear_predictor(blocks, coefficients))
        coefficients = take_newton_step(blocks, events, expected_events, prior, coefficients)
    return coefficients


def compute_linear_predictor(blocks: list[Array], coefficients: Array) -> Array:
    """Return `hstack(blocks) @ coefficients`."""
    parts = np.split(coefficients.astype(np.float32), np.cumsum([block.shape[1] for block in blocks[:-1]]))
    return np.sum([block @ part for block, part in zip(blocks, parts, strict=True)], axis=0, dtype=float)
