"""Selection of the loans with the highest total gain, subject to a budget and concentration caps."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
lazy from scipy.optimize import LinearConstraint, linprog, milp
lazy from scipy.sparse import csc_array, vstack

from lcmodels.arrays import Array

_MARGINAL_LOAN_COUNT = 3  # Per cell, the selected and the unselected loans that start as free variables.

type Cap = tuple[Array, Array]  # Every loan's group code, and the limit of each group.


def select_greedily(gains: Array, costs: Array, budget: float, caps: Sequence[Cap]) -> Array:
    """Return the indices of loans taken in descending order of gain, skipping any that exceeds the budget or a cap.

    A cap limits each group's total cost.
    """
    order, selected, min_cost = np.argsort(-gains, kind="stable"), [], costs.min(initial=np.inf)
    capacities = [limits.tolist() for _, limits in caps]
    columns = [order, costs[order], *(groups[order] for groups, _ in caps)]
    for index, cost, *groups in zip(*(column.tolist() for column in columns), strict=True):
        if budget < min_cost:
            break
        if cost <= budget and all(cost <= capacity[group] for capacity, group in zip(capacities, groups, strict=True)):
            selected.append(index)
            budget -= cost
            for capacity, group in zip(capacities, groups, strict=True):
                capacity[group] -= cost
    return np.array(selected, dtype=int)


def select_optimal_notes(gains: Array, max_notes: int, caps: Sequence[Cap]) -> Array:
    """Return the indices of at most max_notes loans with the highest total gain.

    A cap limits each group's number of notes.
    """
    greedy_mask = np.zeros(len(gains), dtype=bool)
    greedy_mask[select_greedily(gains, np.ones(len(gains)), max_notes, caps)] = True
    if len(caps) < 2 or not greedy_mask.any():  # The greedy solution is optimal unless caps overlap.
        return np.flatnonzero(greedy_mask)
    return np.flatnonzero(_solve_integer_program(greedy_mask, gains, max_notes, caps))


def _solve_integer_program(greedy_mask: Array, gains: Array, max_notes: int, caps: Sequence[Cap]) -> Array:
    """Return the mask of the optimal selection, starting from greedy_mask, which satisfies the caps."""
    loan_count, gains = len(gains), gains * 1e4  # In basis points, well above the solver's tolerances.
    constraints = [(np.zeros(loan_count, int), np.array([max_notes])), *caps]
    blocks = [
        csc_array((np.ones(loan_count), (groups, np.arange(loan_count))), shape=(len(limits), loan_count))
        for groups, limits in constraints
    ]
    matrix, limits = vstack(blocks, format="csc"), np.concatenate([limits for _, limits in constraints])

    # Column generation: solve the relaxation for a few loans, then free those whose reduced cost has the wrong sign.
    solution, is_active = greedy_mask.astype(float), _find_marginal_loans(greedy_mask, gains, caps)
    while True:
        capacities = limits - matrix @ (greedy_mask & ~is_active)
        relaxed = linprog(
            -gains[is_active], matrix[:, is_active], capacities, bounds=(0, 1), options={"presolve": False}
        )
        reduced_costs = gains + matrix.T @ relaxed.ineqlin.marginals
        violations = np.where(greedy_mask, -reduced_costs, reduced_costs) * ~is_active
        if not len(violators := np.flatnonzero(violations > 1e-7)):
            break
        is_active[violators[np.argsort(-violations[violators])[: is_active.sum()]]] = True
    solution[is_active] = relaxed.x
    if np.allclose(solution, solution.round()):  # Always integral with two caps.
        return solution > 0.5

    # Reduced-cost fixing: a loan whose absolute reduced cost exceeds the loss from rounding down keeps its value.
    is_fixed = np.abs(reduced_costs) > gains @ (solution - np.floor(solution + 1e-9))
    is_free, is_fixed_at_one = ~is_fixed, is_fixed & (reduced_costs > 0)
    solution[is_free] = milp(
        -gains[is_free],
        constraints=LinearConstraint(matrix[:, is_free], ub=limits - matrix @ is_fixed_at_one),
        integrality=np.ones(is_free.sum()),
        bounds=(0, 1),
        options={"mip_rel_gap": 0, "presolve": False},
    ).x
    return np.where(is_free, solution > 0.5, is_fixed_at_one)


def _find_marginal_loans(is_selected: Array, gains: Array, caps: Sequence[Cap]) -> Array:
    """Return the mask of the worst selected and best unselected loans in each cell of loans that share all groups."""
    cells = [groups for groups, _ in caps]
    ranks = pd.Series(np.where(is_selected, gains, -gains)).groupby([*cells, is_selected]).rank(method="first")
    return ranks.to_numpy() <= _MARGINAL_LOAN_COUNT
