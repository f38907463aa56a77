"""The assumptions of a projection as text, derived from the same model and scenario as its cash flows."""

import numpy as np

from lcmodels.formatting import format_percent
from lcmodels.models.vintage_risk import INTERVAL_Z, compute_default_multiple
from lcmodels.portfolio.forecast import Forecast
from lcmodels.portfolio.scenarios import Stress, get_recession_multiples


def describe_projection(forecast: Forecast, stress: Stress) -> dict[str, str]:
    """Return the assumptions of forecast.under(stress), keyed by display label."""
    servicing, fees = forecast.model.servicing, []
    if servicing.payment_fee:
        fees.append(f"{format_percent(servicing.payment_fee, 2)} of each payment")
    if servicing.balance_fee:
        fees.append(f"{format_percent(servicing.balance_fee, 2)} a year of the balance")
    recovery_rate = min(stress.get_recovery_rate(forecast.model.recovery_rate) * stress.recoveries, 1)
    recession_path = f", multiplied by {describe_recession()}"
    assumptions = {
        "Fees": " and ".join(fees) or "None",
        "Defaults": _describe_hazard("CDR", stress.cdr, stress.defaults) + (recession_path if stress.recession else ""),
        "Prepayments": _describe_hazard("CPR", stress.cpr, stress.prepayments),
        "Recoveries": f"{format_percent(recovery_rate)} of a defaulted balance, "
        f"{servicing.recovery_lag} months after the last payment",
    }
    if forecast.position.roll_rate.any():
        first_multiple = np.atleast_1d(stress.multiples.defaults)[0]
        grace, late, very_late = (format_percent(1 - (1 - rate) ** first_multiple, 0) for rate in servicing.roll_rates)
        assumptions["Late loans"] = (
            f"Never pay again: {grace} of those in grace, {late} at 16-30 days, and {very_late} later"
        )
    low, high = compute_default_multiple(forecast.vintage_std, np.array([-INTERVAL_Z, INTERVAL_Z]))
    assumptions["Prediction interval"] = (
        f"80%: chance in each loan, and a default multiple for all loans of {low:.2f} to {high:.2f}"
    )
    return assumptions


def describe_recession() -> str:
    """Return the recession scenario's multiples of the default rate, as text."""
    multiples = get_recession_multiples()
    return (
        f"the path of banks' card charge-offs from 2008 (Federal Reserve): {multiples.max():.1f} times the usual "
        f"after {multiples.argmax() + 1} months, and then back"
    )


def _describe_hazard(name: str, flat_rate: float | None, multiple: float) -> str:
    source = "The model's monthly rates" if flat_rate is None else f"A flat {name} of {format_percent(flat_rate)}"
    return source if multiple == 1 else f"{source} × {multiple:g}"
