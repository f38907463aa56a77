"""A compact representation of monthly cash flows: a few numbers per loan, instead of one per loan and month."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.sparse import coo_array

from lcmodels.arrays import Array

_MAX_DENSE_CELLS = 4_000_000


class Leg(NamedTuple):
    """One component of the loans' cash flows, such as instalments. Each loan pays amount times one shared pattern."""

    patterns: Array  # Shape (months from issue, patterns).
    pattern_index: Array  # Each loan's column in patterns.
    amount: Array
    is_realized: bool = True  # False if the leg is projected.

    def sum_by_loan(self) -> Array:
        """Return each loan's total over all months."""
        return self.amount * self.patterns.sum(axis=0)[self.pattern_index]

    def sum_by_group(self, group: Array, group_count: int) -> Array:
        """Return the monthly totals of each group, with shape (months, group_count)."""
        pattern_count = self.patterns.shape[1]
        if pattern_count * group_count <= min(len(group), _MAX_DENSE_CELLS):  # Otherwise most cells would be 0.
            flat_index = self.pattern_index.astype(np.intp) * group_count + group
            return self.patterns @ np.bincount(flat_index, self.amount, pattern_count * group_count).reshape(
                pattern_count, group_count
            )
        nonzero = np.flatnonzero(self.amount)
        amounts = coo_array(
            (self.amount[nonzero], (group[nonzero], self.pattern_index[nonzero])), (group_count, pattern_count)
        )
        return (amounts @ self.patterns.T).T


@dataclass(frozen=True)
class CashFlows:
    """Each loan's purchase cost, and its payments to the investor by month of age."""

    cost: Array
    legs: list[Leg]

    def __len__(self) -> int:
        return len(self.cost)

    def take(self, indices: Array) -> CashFlows:
        """Return the cash flows of the loans at these indices."""
        legs = [leg._replace(pattern_index=leg.pattern_index[indices], amount=leg.amount[indices]) for leg in self.legs]
        return CashFlows(self.cost[indices], legs)

    def scale(self, dollars: Array) -> CashFlows:
        """Multiply each loan's cost and payments by its entry in dollars."""
        return CashFlows(self.cost * dollars, [leg._replace(amount=leg.amount * dollars) for leg in self.legs])

    def sum_by_loan(self) -> Array:
        """Return each loan's total payments, realized and projected."""
        return sum((leg.sum_by_loan() for leg in self.legs), np.zeros(len(self)))

    def sum_projected_by_loan(self) -> Array:
        """Return each loan's total projected payments."""
        return sum((leg.sum_by_loan() for leg in self.legs if not leg.is_realized), np.zeros(len(self)))

    def sum_by_group(self, group: Array | None = None, group_count: int = 1) -> Array:
        """Return net cash flows with shape (months, group_count). group is each loan's group index, by default 0."""
        group = np.zeros(len(self), dtype=np.intp) if group is None else group
        flows = np.zeros((max(len(leg.patterns) for leg in self.legs), group_count))
        flows[0] = -np.bincount(group, self.cost, group_count)
        for leg in self.legs:
            flows[: len(leg.patterns)] += leg.sum_by_group(group, group_count)
        return flows


def assign_cohorts(*keys: Array) -> tuple[Array, Array]:
    """Group loans by small non-negative integer keys. Return each loan's cohort, and one loan's index per cohort."""
    combined = np.zeros(len(keys[0]), dtype=np.int64)
    for key in keys:
        combined = combined * (int(key.max(initial=0)) + 1) + key.astype(np.int64)
    cohort, unique_keys = pd.factorize(combined)
    representative = np.empty(len(unique_keys), dtype=np.intp)
    representative[cohort] = np.arange(len(cohort))
    return cohort, representative
