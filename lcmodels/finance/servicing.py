"""A lender's servicing fees, reporting and recovery lags, and roll rates."""

import numpy as np
from msgspec import Struct

from lcmodels.arrays import Array

MAX_FEE = 0.2  # A larger value was probably written in percent.


class Servicing(Struct, frozen=True, forbid_unknown_fields=True):
    """Servicing terms. Fees are fractions and lags are months."""

    payment_fee: float = 0.0  # Charged on each payment.
    free_payoff_months: int = 0  # Up to this age, a prepayment is exempt from payment_fee.
    balance_fee: float = 0.0  # Annual rate on the balance.
    default_lag: int = 4  # From the first missed payment until the default is reported.
    recovery_lag: int = 8  # From the last payment to the recovery.
    # Probability that a loan never pays again if it is in grace, 16-30 days late, or 31-120 days late.
    roll_rates: tuple[float, float, float] = (0.25, 0.54, 0.8)

    def get_payoff_fee(self, age: Array) -> Array:
        """Return the fee rate on the prepaid balance of a loan that is paid off at this age."""
        return np.where(age <= self.free_payoff_months, 0.0, self.payment_fee)


NO_FEES = Servicing()
