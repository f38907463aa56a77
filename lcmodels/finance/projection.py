"""Expected future cash flows, for scores, orders and valuations alike. A new loan is a held loan of age 0."""

from typing import NamedTuple

import numpy as np

from lcmodels.arrays import Array
from lcmodels.finance.schedule import compute_scheduled_balance
from lcmodels.finance.servicing import Servicing


class Position(NamedTuple):
    """The current state of some loans. Each array has one value per loan."""

    rate: Array
    term: Array
    age: Array  # Months since issue.
    remaining_term: Array  # Instalments left.
    roll_rate: Array  # Probability that a late loan never pays again; 0 for a current loan.

    @classmethod
    def at_origination(cls, rate: Array, term: Array) -> Position:
        """Return the position of newly issued loans."""
        return cls(rate, term, age=np.zeros(len(rate), dtype=int), remaining_term=term, roll_rate=np.zeros(len(rate)))

    @property
    def max_remaining_term(self) -> int:
        """The longest remaining term, in months."""
        return int(self.remaining_term.max(initial=1))

    def take(self, indices: Array | slice) -> Position:
        """Return the position of the loans at these indices."""
        return Position(*(values[indices] for values in self))


class Assumptions(NamedTuple):
    """The inputs of a projection. A hazard is a conditional monthly probability, with shape (future months, loans)."""

    default_hazard: Array
    prepayment_hazard: Array
    recovery_rate: float  # Fraction of a defaulted balance that is recovered.
    forgone_interest_months: float = 0.0  # Shortfall of an early payoff, in months of interest on its balance.


class Multiples(NamedTuple):
    """Multipliers of the Assumptions. Each is a scalar, or one value per future month, with the last repeated."""

    defaults: Array | float = 1.0
    prepayments: Array | float = 1.0
    recoveries: Array | float = 1.0


class Projection(NamedTuple):
    """Expected amounts per dollar of current balance, with shape (months, loans). Row 0 is next month."""

    interest: Array
    principal: Array  # Scheduled principal only.
    prepayments: Array
    defaults: Array  # Defaulted balance, in the month of the first missed payment.
    recoveries: Array
    fees: Array
    default_probability: Array  # Shape (loans,): over the remaining life.

    @property
    def cash(self) -> Array:
        """The investor's receipts after fees, with shape (months, loans)."""
        return self.interest + self.principal + self.prepayments + self.recoveries - self.fees

    @property
    def loss(self) -> Array:
        """Each loan's lifetime loss, net of recoveries."""
        return self.defaults.sum(axis=0) - self.recoveries.sum(axis=0)


CASH_FLOW_COMPONENTS = ("interest", "principal", "prepayments", "defaults", "recoveries", "fees")
UNIT_MULTIPLES = Multiples()


def project_cash_flows(
    position: Position, assumptions: Assumptions, servicing: Servicing, multiples: Multiples = UNIT_MULTIPLES
) -> Projection:
    """Project expected cash flows under the competing hazards of default and prepayment.

    Each month, a surviving loan may default. Otherwise it pays its instalment, and may then prepay its balance.
    The result covers position.max_remaining_term months plus the recovery lag.
    """
    month_count, lag = position.max_remaining_term, servicing.recovery_lag
    month = np.arange(month_count + 1)[:, None]
    default_hazard, prepayment_hazard = compute_exit_hazards(position, assumptions, multiples)
    recovery_multiple = _broadcast_to_months(multiples.recoveries, month_count)

    defaulting, paying, surviving = (
        np.empty_like(default_hazard),
        np.empty_like(default_hazard),
        np.ones(len(position.rate)),
    )
    for index in range(month_count):
        np.multiply(surviving, default_hazard[index], out=defaulting[index])
        np.subtract(surviving, defaulting[index], out=paying[index])
        surviving = paying[index] * (1 - prepayment_hazard[index])

    balance, monthly_rate = compute_scheduled_balance(position.rate, position.remaining_term, month), position.rate / 12
    opening, closing = balance[:-1], balance[1:]
    amounts = np.zeros((len(CASH_FLOW_COMPONENTS), month_count + lag + 1, len(position.rate)))
    interest, principal, prepayments, defaults, _, fees = amounts[:, :month_count]
    performing, continuing = paying * opening, paying * closing
    np.multiply(defaulting, opening, out=defaults)
    np.multiply(performing, monthly_rate, out=interest)
    np.subtract(performing, continuing, out=principal)
    np.multiply(continuing, prepayment_hazard, out=prepayments)

    shortfall = prepayments * (assumptions.forgone_interest_months * monthly_rate)
    age = month[1:] + (position.age if position.age.any() else 0)
    np.multiply(interest + principal, servicing.payment_fee, out=fees)
    fees += (prepayments - shortfall) * servicing.get_payoff_fee(age)
    if servicing.balance_fee:
        fees += performing * (servicing.balance_fee / 12)
    interest -= shortfall

    # The lag starts at the last payment, one month before the default, but no earlier than next month.
    recovered, recoveries = defaults * np.minimum(assumptions.recovery_rate * recovery_multiple, 1), amounts[4]
    recoveries[lag : lag + month_count - 1] = recovered[1:]
    recoveries[lag] += recovered[0]
    return Projection._make([*amounts, np.einsum("ml,ml->l", defaulting, np.sign(opening))])


def compute_exit_hazards(position: Position, assumptions: Assumptions, multiples: Multiples) -> tuple[Array, Array]:
    """Return the default and prepayment hazards after multiples. The first month's defaults include the roll rate."""
    default_multiple = _broadcast_to_months(multiples.defaults, position.max_remaining_term)
    prepayment_multiple = _broadcast_to_months(multiples.prepayments, position.max_remaining_term)
    default_hazard = assumptions.default_hazard * default_multiple
    prepayment_hazard = assumptions.prepayment_hazard * prepayment_multiple
    np.minimum(default_hazard, 1, out=default_hazard)
    default_hazard[0] += (1 - default_hazard[0]) * (1 - (1 - position.roll_rate) ** default_multiple[0])
    return default_hazard, np.minimum(prepayment_hazard, 1, out=prepayment_hazard)


def _broadcast_to_months(multiple: Array | float, month_count: int) -> Array:
    return np.atleast_1d(multiple).take(np.arange(month_count), mode="clip")[:, None]
