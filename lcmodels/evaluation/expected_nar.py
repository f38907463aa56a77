"""The cash-flow model's expected NAR, which gives it an R² and an MSE on the same label as the regressors."""

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.finance.projection import Assumptions, Position
from lcmodels.finance.returns import annualize_net_return
from lcmodels.finance.schedule import compute_installment, compute_scheduled_balance
from lcmodels.finance.servicing import NO_FEES
from lcmodels.models.competing_risks import batch_by_remaining_term
from lcmodels.models.pipeline import FittedPipeline
from lcmodels.models.registry import CASHFLOW

_DAYS_PER_MONTH = 365.25 / 12


def predict_expected_nar(pipeline: FittedPipeline, loans: pd.DataFrame) -> Array:
    """Return each loan's expected NAR under the hazards of the pipeline's cash-flow model."""
    model, margins = pipeline.get_competing_risks(NO_FEES), pipeline.predict_margins(CASHFLOW, loans)
    position, nars = (
        Position.at_origination(loans["int_rate"].to_numpy(), loans["term"].to_numpy()),
        np.empty(len(loans)),
    )
    for indices in batch_by_remaining_term(position):
        batch = position.take(indices)
        nars[indices] = compute_expected_nar(batch, model.get_assumptions(margins[:, indices], batch))
    return nars


def compute_expected_nar(position: Position, assumptions: Assumptions) -> Array:
    """Return each new loan's NAR, averaged over the months in which it can default, prepay or mature.

    NAR is not linear in the cash flows, so this differs from the NAR of the expected cash flows. Like the label, it is
    before fees.
    """
    month = np.arange(position.max_remaining_term + 1)[:, None]
    is_in_term = month[1:] <= position.term
    default_hazard = np.minimum(assumptions.default_hazard, 1) * is_in_term
    payoff_hazard = np.where(month[1:] < position.term, np.minimum(assumptions.prepayment_hazard, 1), 1)
    surviving = np.cumprod((1 - default_hazard) * (1 - payoff_hazard), axis=0)
    at_risk = np.vstack([np.ones(len(position.rate)), surviving[:-1]])

    paid = month * compute_installment(position.rate, position.term)
    balance, days = compute_scheduled_balance(position.rate, position.term, month), month * _DAYS_PER_MONTH
    payoff_share = 1 - assumptions.forgone_interest_months * position.rate / 12
    default_nar = annualize_net_return(paid[:-1] + assumptions.recovery_rate * balance[:-1], days[:-1])
    payoff_nar = annualize_net_return(paid[1:] + payoff_share * balance[1:], days[1:])
    return (at_risk * (default_hazard * default_nar + (1 - default_hazard) * payoff_hazard * payoff_nar)).sum(axis=0)
