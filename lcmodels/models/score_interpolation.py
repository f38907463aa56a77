"""A fast, accurate approximation of the scores of new loans.

For one term, a new loan's yield and default probability are smooth functions of its rate and its two margins. A
Chebyshev series through about 1,700 projections reproduces them to 1e-7, and evaluates five times as fast. The series
depends only on the model, so a loan's score does not depend on the other loans.
"""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from lcmodels.arrays import Array
from lcmodels.finance.projection import Position
from lcmodels.models.base import Scores

type ExactScorer = Callable[[Array, Position], Scores]  # of margins, with shape (2, loans), and a position

# The axes: default margin, prepayment margin, annual rate. Loans outside these bounds are projected exactly.
_LOWER_BOUNDS, _UPPER_BOUNDS = np.array([[-3.5, -1.6, 0.03], [2.4, 1.6, 0.37]])
_NODE_COUNTS = (22, 13, 6)
_CHECK_COUNT = 200
_MAX_ERROR = 2e-7  # The hazards' own rounding error, in single precision, is about a tenth of this.
_BATCH_SIZE = 1_000  # loans, so that the partial sums fit in the CPU cache


class ScoreInterpolator:
    """Scores new loans at par: by interpolation for the given terms, and otherwise with score_exactly."""

    def __init__(self, score_exactly: ExactScorer, terms: Iterable[int]) -> None:
        self._score_exactly, self._terms = score_exactly, tuple(terms)
        self._coefficients_by_term: dict[int, Array | None] = {}

    def score(self, margins: Array, rate: Array, term: Array) -> Scores:
        """Return each loan's annual yield and lifetime default probability, for margins of shape (2, loans)."""
        points = (2 * np.vstack([margins, rate]).T - _LOWER_BOUNDS - _UPPER_BOUNDS).T
        points /= (_UPPER_BOUNDS - _LOWER_BOUNDS)[:, None]
        is_in_bounds, is_pending = (np.abs(points) <= 1).all(axis=0), np.ones(len(rate), dtype=bool)
        scores = np.empty((2, len(rate)))
        for months in self._terms:
            indices = np.flatnonzero(is_in_bounds & (term == months))
            if len(indices) and (coefficients := self._get_coefficients(months)) is not None:
                scores[:, indices], is_pending[indices] = _evaluate_series(coefficients, points[:, indices]), False
        if len(indices := np.flatnonzero(is_pending)):
            scores[:, indices] = self._project(margins[:, indices], rate[indices], term[indices])
        return {"expected_return": scores[0], "default_probability": scores[1]}

    def _get_coefficients(self, term: int) -> Array | None:
        if term not in self._coefficients_by_term:
            self._coefficients_by_term[term] = self._fit_series(term)
        return self._coefficients_by_term[term]

    def _fit_series(self, term: int) -> Array | None:
        """Return coefficients of shape (2, *_NODE_COUNTS), or None if they miss a test point by over _MAX_ERROR."""

        def project_points(points: Array) -> Array:
            inputs = (_LOWER_BOUNDS + (points.T + 1) / 2 * (_UPPER_BOUNDS - _LOWER_BOUNDS)).T
            return self._project(inputs[:2], inputs[2], np.full(points.shape[1], float(term)))

        nodes = [chebpts1(count) for count in _NODE_COUNTS]
        values = project_points(np.reshape(np.meshgrid(*nodes, indexing="ij"), (3, -1))).reshape(2, *_NODE_COUNTS)
        inverses = [np.linalg.inv(chebvander(axis, len(axis) - 1)) for axis in nodes]
        coefficients = np.einsum("oijk,ai,bj,ck->oabc", values, *inverses, optimize=True)
        # The cosine concentrates the test points near the bounds, where the error is largest.
        points = np.cos(np.random.default_rng(0).uniform(0, np.pi, (3, _CHECK_COUNT)))
        errors = np.abs(_evaluate_series(coefficients, points) - project_points(points))
        return coefficients if errors.max() <= _MAX_ERROR else None

    def _project(self, margins: Array, rate: Array, term: Array) -> Array:
        scores = self._score_exactly(margins, Position.at_origination(rate, term))
        return np.array([scores["expected_return"], scores["default_probability"]])


def _evaluate_series(coefficients: Array, points: Array) -> Array:
    """Return the values, of shape (2, loans), at points in [-1, 1] of shape (3, loans)."""
    first, second, third = (chebvander(axis, count - 1).T for axis, count in zip(points, _NODE_COUNTS, strict=True))
    matrix, values = np.moveaxis(coefficients, 1, -1).reshape(-1, len(first)), np.empty((2, points.shape[1]))
    for start in range(0, points.shape[1], _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        sums = (matrix @ first[:, batch]).reshape(2, len(second), len(third), -1)
        values[:, batch] = np.einsum("okl,kl->ol", np.einsum("ojkl,jl->okl", sums, second[:, batch]), third[:, batch])
    return values
