"""Monte Carlo simulation of a pool's realized cash flows, under the hazards and the arithmetic of a projection."""

import numpy as np
lazy from scipy.sparse import csr_array

from lcmodels.arrays import Array
from lcmodels.finance.projection import Assumptions, Multiples, Position, compute_exit_hazards, project_cash_flows
from lcmodels.finance.servicing import Servicing

_MAX_HAZARD = 1 - 1e-12  # Keeps the cumulative hazard finite.


def simulate_cash_flows(
    position: Position,
    assumptions: Assumptions,
    servicing: Servicing,
    multiples: Multiples,
    weights: Array,
    default_multiples: Array,
) -> Array:
    """Return the weighted sum of the loans' cash in each draw, with shape (months, draws). The seed is fixed.

    default_multiples has one value per draw, which scales every loan's cumulative default hazard.
    """
    month_count, draw_count, rng = position.max_remaining_term, len(default_multiples), np.random.default_rng(0)

    def draw_event_months(hazards: Array, scale: Array | float) -> Array:
        """Return the index of the event's month, or month_count if it never occurs. Shape: (loans, draws)."""
        cumulative_hazards = -np.log1p(-np.minimum(hazards, _MAX_HAZARD)).cumsum(axis=0)
        quantiles = -np.log((np.arange(draw_count) + 0.5) / draw_count)  # Stratified draws of a unit exponential.
        return np.array([np.searchsorted(loan, rng.permutation(quantiles) / scale) for loan in cumulative_hazards.T])

    default_hazard, prepayment_hazard = compute_exit_hazards(position, assumptions, multiples)
    default_months = draw_event_months(default_hazard, default_multiples)
    prepayment_months = draw_event_months(prepayment_hazard, 1.0)

    # An outcome is a loan, an exit month and an exit type. Each distinct one is projected once, with hazards of 0 or 1.
    shape = (len(weights), month_count + 1, 2)
    exits = np.minimum(default_months, prepayment_months), default_months <= prepayment_months
    codes = np.ravel_multi_index((np.arange(len(weights))[:, None], *exits), shape)
    is_drawn = np.bincount(codes.ravel()) > 0
    loan_indices, exit_months, is_default = np.unravel_index(np.flatnonzero(is_drawn), shape)
    is_exit = (np.arange(month_count)[:, None] == exit_months).astype(float)
    outcome_cash = project_cash_flows(
        position._replace(roll_rate=np.zeros(len(weights))).take(loan_indices),
        assumptions._replace(default_hazard=is_exit * is_default, prepayment_hazard=is_exit * (1 - is_default)),
        servicing,
        Multiples(recoveries=multiples.recoveries),
    ).cash
    outcome_indices, row_starts = (is_drawn.cumsum() - 1)[codes.T].ravel(), np.arange(draw_count + 1) * len(weights)
    return (csr_array((np.tile(weights, draw_count), outcome_indices, row_starts)) @ outcome_cash.T).T
