"""Scenarios: adjustments to the cash-flow model's defaults, prepayments and recoveries."""

from functools import cache
from typing import NamedTuple

import numpy as np

from lcmodels.arrays import Array
from lcmodels.exceptions import validate_boolean, validate_number, validate_parameter
from lcmodels.finance.projection import Assumptions, Multiples
from lcmodels.finance.series.rates import load_series
from lcmodels.formatting import capitalize_first, format_percent

_BASELINE_MONTH = (2007 - 1970) * 12  # January of the last year before the recession.
_RECESSION_MONTH_COUNT = 60
_FLAT_RATE_LABELS = {"cdr": "CDR", "cpr": "CPR", "severity": "severity"}


class Stress(NamedTuple):
    """A scenario.

    Attributes:
        defaults: The multiple of the monthly default hazard.
        prepayments: The multiple of the monthly prepayment hazard.
        recoveries: The multiple of the recovery rate.
        recession: Whether defaults also follow the monthly path of the 2008 recession.
        cdr: A flat annual default rate that replaces the model's. Late loans keep their roll rates.
        cpr: A flat annual prepayment rate that replaces the model's.
        severity: The fraction of a defaulted balance that is lost, in place of the model's.
    """

    defaults: float = 1.0
    prepayments: float = 1.0
    recoveries: float = 1.0
    recession: bool = False
    cdr: float | None = None
    cpr: float | None = None
    severity: float | None = None

    @property
    def multiples(self) -> Multiples:
        """The multiples to project with. In a recession, that of defaults is an array by month."""
        return Multiples(
            self.defaults * (get_recession_multiples() if self.recession else 1), self.prepayments, self.recoveries
        )

    @property
    def description(self) -> str:
        """The scenario as display text, such as "Recession, prepayments × 0.5"."""
        parts = ["recession"] if self.recession else []
        parts += [f"{_FLAT_RATE_LABELS[name]} {format_percent(rate)}" for name, rate in self._flat_rates.items()]
        parts += [f"{name} × {value:g}" for name, value in self._multiples.items() if value != 1]
        return capitalize_first(", ".join(parts) or "base")

    def validate(self) -> None:
        """Raise InputError if a field is out of range."""
        for name, multiple in self._multiples.items():
            validate_number(name, multiple, 0, 100, "a multiple from 0 to 100: 2 for twice what the model expects")
        for name, rate in self._flat_rates.items():
            validate_number(name, rate, 0, 1, "a fraction from 0 to 1: 0.08 for 8%")
        validate_boolean("recession", self.recession)

    def apply_flat_rates(self, assumptions: Assumptions) -> Assumptions:
        """Return assumptions with cdr, cpr and severity, where set, in place of the model's rates."""
        if self.cdr is not None:
            assumptions = assumptions._replace(
                default_hazard=np.full_like(assumptions.default_hazard, _to_monthly_rate(self.cdr))
            )
        if self.cpr is not None:
            assumptions = assumptions._replace(
                prepayment_hazard=np.full_like(assumptions.prepayment_hazard, _to_monthly_rate(self.cpr)),
                forgone_interest_months=0.0,
            )
        return assumptions._replace(recovery_rate=self.get_recovery_rate(assumptions.recovery_rate))

    def get_recovery_rate(self, model_rate: float) -> float:
        """Return the recovery rate before the recoveries multiple is applied."""
        return model_rate if self.severity is None else 1 - self.severity

    @property
    def _multiples(self) -> dict[str, float]:
        return {"defaults": self.defaults, "prepayments": self.prepayments, "recoveries": self.recoveries}

    @property
    def _flat_rates(self) -> dict[str, float]:
        """The flat rates that are set, by field name."""
        return {name: rate for name in _FLAT_RATE_LABELS if (rate := getattr(self, name)) is not None}


BASE_SCENARIO = Stress()
SCENARIOS = {"base": BASE_SCENARIO, "recession": Stress(recession=True)}


def resolve_scenario(scenario: str | Stress) -> Stress:
    """Return the Stress for a name in SCENARIOS, or scenario itself if it is a Stress."""
    if isinstance(scenario, Stress):
        return scenario
    is_valid = isinstance(scenario, str) and scenario in SCENARIOS
    validate_parameter("scenario", scenario, is_valid, f"{', '.join(map(repr, SCENARIOS))} or a Stress")
    return SCENARIOS[scenario]


@cache
def get_recession_multiples() -> Array:
    """Return the default hazard's multiples by month: banks' card charge-off rates from 2008, over their 2007 mean."""
    months, rates = load_series("card_charge_offs")
    baseline_rate = rates[(months >= _BASELINE_MONTH) & (months < _BASELINE_MONTH + 12)].mean()
    # The series is quarterly, so each rate is placed in the middle month of its quarter.
    path = np.interp(_BASELINE_MONTH + 12 + np.arange(_RECESSION_MONTH_COUNT), months + 1, rates)
    return np.append(np.maximum(path / baseline_rate, 1), 1)


def _to_monthly_rate(annual_rate: float) -> float:
    return 1 - (1 - annual_rate) ** (1 / 12)
