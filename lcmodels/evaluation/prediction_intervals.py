"""80% prediction intervals of any selection of a backtest's loans, from columns that are additive over loans.

This is the normal approximation of what Forecast simulates, so it needs about 30 loans. A selection that spans several
vintages gives them all the same default multiple, as the errors of consecutive vintages are correlated.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.finance.projection import Position, Projection
from lcmodels.finance.schedule import compute_scheduled_balance
from lcmodels.models.vintage_risk import INTERVAL_Z, compute_default_multiple

# The variance of a loan's contribution to a pool's return, and the loan's loss and gain of return at the 90th and 10th
# percentiles of the vintage's default multiple.
INTERVAL_COLUMNS = ("return_variance", "vintage_downside", "vintage_upside")


def compute_interval_columns(
    projection: Projection, position: Position, yields: Array, vintage_stds: Array
) -> dict[str, Array]:
    """Return INTERVAL_COLUMNS for new loans, given their yields at par and the std of their log default multiples.

    At its own yield a surviving loan is worth about its balance, so a default costs that balance less the recovery,
    and a prepayment costs nothing. The modified duration converts a loss of value into a loss of return.
    """
    months, growth = np.arange(len(projection.defaults))[:, None], np.maximum(1 + yields, 0.05)
    discount = np.exp((months + 1) / -12 * np.log(growth), dtype=np.float32)
    duration = np.maximum((months[:, 0] + 1) / 12 @ (projection.cash * discount) / growth, 1 / 12)
    discounted_defaults = projection.defaults * discount
    gross_loss = discounted_defaults.sum(axis=0)
    loss = gross_loss - np.einsum("ml,ml->l", projection.recoveries, discount)
    balances = compute_scheduled_balance(position.rate, position.remaining_term, months)
    severity = loss / np.maximum(gross_loss, 1e-12)
    variance = severity**2 * np.einsum("ml,ml,ml->l", discounted_defaults, discount, balances)
    shifts = (np.abs(compute_default_multiple(vintage_stds, z_score) - 1) for z_score in (INTERVAL_Z, -INTERVAL_Z))
    columns = variance / duration**2, *(shift * loss / duration for shift in shifts)
    return dict(zip(INTERVAL_COLUMNS, columns, strict=True))


def compute_interval_bounds(
    loans: pd.DataFrame, score: Array, sum_selected: Callable[[Array], Array], weights: Array | None = None
) -> tuple[Array, Array]:
    """Return the lower and upper bounds around the mean score of each selection; NaN without INTERVAL_COLUMNS.

    Args:
        score: The cash-flow model's predicted return of each loan.
        sum_selected: Maps one value per loan to its sum over each selection.
        weights: The amount invested in each loan. Default: equal amounts.
    """
    weights = np.ones(len(score)) if weights is None else weights
    variance, downside, upside = loans.reindex(columns=list(INTERVAL_COLUMNS)).to_numpy(float).T
    total_weight = sum_selected(weights)
    total_weight = np.where(total_weight > 0, total_weight, np.nan)
    sampling_margin = INTERVAL_Z * np.sqrt(sum_selected(weights**2 * variance)) / total_weight
    mean, downside, upside = (sum_selected(weights * values) / total_weight for values in (score, downside, upside))
    return mean - np.hypot(sampling_margin, downside), mean + np.hypot(sampling_margin, upside)
