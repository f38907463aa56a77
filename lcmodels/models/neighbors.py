"""K nearest neighbors on prototypes: the means of groups of similar loans, so that a model stores no borrower's row."""

import numpy as np
from msgspec import Struct, field
lazy from sklearn.utils.extmath import randomized_svd

from lcmodels.arrays import Array, subsample_rows
from lcmodels.preprocessing.encoder import FeatureMatrix

MIN_PROTOTYPE_SIZE = 10  # loans
_MAX_SPLIT_DEPTH = 10  # gives 1,024 prototypes
_PRIOR_LOAN_COUNT = 5  # the weight of the overall default rate in each prediction
_BATCH_SIZE = 10_000


class PrototypeNeighbors(Struct, tag="neighbours"):
    """Prototypes, with the loan and default counts of each."""

    scales: Array  # (features,): each feature's weight in the distance
    prototypes: Array  # (prototypes, features), scaled
    loan_counts: Array = field(name="loans")
    default_counts: Array = field(name="defaults")
    neighbor_count: int = field(name="count")  # k

    def predict(self, features: FeatureMatrix) -> Array:
        """Return the default rate among each loan's nearest prototypes."""
        batches = np.array_split(features.dense, len(features.dense) // _BATCH_SIZE + 1)
        return np.concatenate([self._compute_default_rate(batch * self.scales.astype(float)) for batch in batches])

    def _compute_default_rate(self, points: Array) -> Array:
        # Squared distances, without the point's squared norm, which is the same for every prototype.
        distances = np.square(self.prototypes, dtype=float).sum(axis=1) - 2 * points @ self.prototypes.T
        # Weights fall to 0 at the (k + 1)th prototype, so the score is continuous where two prototypes swap ranks.
        bandwidth = np.partition(distances, self.neighbor_count, axis=1)[:, [self.neighbor_count]]
        kernel_weights = np.maximum(bandwidth - distances, 0)
        kernel_weights *= self.neighbor_count / np.maximum(kernel_weights.sum(axis=1, keepdims=True), 1e-12)
        overall_rate = self.default_counts.sum() / self.loan_counts.sum()
        default_count = kernel_weights @ self.default_counts + _PRIOR_LOAN_COUNT * overall_rate
        return default_count / (kernel_weights @ self.loan_counts + _PRIOR_LOAN_COUNT)


def fit_prototype_neighbors(matrix: Array, labels: Array, neighbor_count: int | None) -> PrototypeNeighbors:
    """Fit on a matrix of shape (loans, features). neighbor_count defaults to the square root of the prototype count."""
    # With a hundred equally weighted features all distances are similar, so weight each by its label correlation.
    centered = (labels - labels.mean()).astype(np.float32)
    scales = np.abs(centered @ matrix) / len(matrix) / (np.maximum(matrix.std(axis=0), 1e-6) * centered.std())
    points = np.ascontiguousarray(matrix * scales)
    groups = [np.arange(len(points))]
    for _ in range(min(_MAX_SPLIT_DEPTH, int(np.log2(len(points) / MIN_PROTOTYPE_SIZE)))):
        groups = [half for group in groups for half in _bisect_group(points, group)]
    return PrototypeNeighbors(
        scales=scales,
        prototypes=np.array([points[group].mean(axis=0) for group in groups]),
        loan_counts=np.array([len(group) for group in groups], dtype=float),
        default_counts=np.array([labels[group].sum() for group in groups], dtype=float),
        neighbor_count=min(neighbor_count or round(np.sqrt(len(groups))), len(groups) - 1),
    )


def _bisect_group(points: Array, group: Array) -> list[Array]:
    """Split at the median of the first principal component. Unlike k-means, this never isolates a loan."""
    sample = points[subsample_rows(group, 1_000)]
    direction = randomized_svd(sample - sample.mean(axis=0), 1, n_oversamples=3, n_iter=2, random_state=0)[2][0]
    return np.array_split(group[np.argsort(points[group] @ direction, kind="stable")], 2)
