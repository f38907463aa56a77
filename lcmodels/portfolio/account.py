"""The backtest of an account: its results at any threshold M, its benchmarks, and the M that keeps it invested."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from lcmodels.arrays import Array
from lcmodels.evaluation.account import AccountCurve, MonthSupply, simulate_accounts
from lcmodels.evaluation.account_totals import MonthTotals
from lcmodels.exceptions import validate_number
from lcmodels.finance.series.rates import get_treasury_yield
from lcmodels.formatting import format_count
from lcmodels.loans.summary import MIN_GROUP_SIZE
from lcmodels.portfolio.account_supply import LoanSupply

MIN_INVESTED_SHARE = 0.9  # Of the suggested M.
_MAX_AMOUNT = 1e12
_MAX_LOANS_PER_MONTH = 1e7
_MIN_REPEATED_LOANS = 300  # Fewer, each standing for several, are much noisier than the note count suggests.
_MAX_SUGGESTED_NOTE = 40_000  # LendingClub's and Prosper's loans were no larger.
_TREASURY_MONTHS = 36
_TREASURY_NOTE_COUNT = 1e9  # Treasuries are unlimited and divisible: the capital buys this many.
_ROUND_NUMBERS = np.outer(10.0 ** np.arange(7), [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8]).ravel().round()
_ANY_SCORE = np.array([-np.inf])


class Account(Struct, frozen=True):
    """An account's size and opportunities. Amounts are in the loans' currency.

    Attributes:
        capital: The starting cash.
        note: The amount in each loan.
        loans_per_month: The loans on offer in an average month, before the filters. None is the history's own.
        cash_rate: The annual rate on idle cash, as a fraction.
    """

    capital: float
    note: float = 25.0
    loans_per_month: float | None = None
    cash_rate: float = 0.0

    def __post_init__(self) -> None:
        validate_number("capital", self.capital, 0.01, _MAX_AMOUNT, "a positive amount, up to a trillion")
        validate_number("note", self.note, 0.01, self.capital, "a positive amount, up to the capital")
        expected = "a number from 1 to 10 million"
        validate_number("loans_per_month", self.loans_per_month, 1, _MAX_LOANS_PER_MONTH, expected, optional=True)
        validate_number("cash_rate", self.cash_rate, -0.1, 0.5, "a fraction from -0.1 to 0.5: 0.02 for 2%")


class Suggestion(NamedTuple):
    """The highest M that keeps an account invested or, if there is none, the nearest inputs at which there is one."""

    min_return: float | None
    loans_per_month: float | None = None
    note: float | None = None


@dataclass(frozen=True)
class AccountBacktest:
    """An account that buys from a supply of loans. All of its curves have the same months."""

    supply: LoanSupply
    account: Account

    @property
    def loans_per_month(self) -> float:
        """The loans on offer in an average month, before the filters."""
        return self.account.loans_per_month or self.supply.loans_per_month

    @property
    def multiple(self) -> float:
        """The number of loans that each loan of the supply stands for."""
        if self.account.loans_per_month is None:
            return 1 / self.supply.sampled_share
        return self.account.loans_per_month * len(self.supply.months) / self.supply.loan_count

    def simulate(self, thresholds: Array) -> AccountCurve:
        """Return the account at each threshold."""
        return self._run(self.supply.passing, np.asarray(thresholds, float), self.account.note, self.multiple)

    @cached_property
    def unselected(self) -> AccountCurve:
        """The account if it buys each month's average loan, without a score or filters."""
        return self._run(self.supply.offered, _ANY_SCORE, self.account.note, self.multiple)

    @cached_property
    def treasuries(self) -> AccountCurve | None:
        """The account if it buys 3-year Treasury notes and holds them at par; None outside the bundled yields."""
        yields = get_treasury_yield(np.array(self.supply.months))
        if np.isnan(yields).any():
            return None
        notes = dict(zip(self.supply.months, map(_make_treasury_supply, yields), strict=True))
        return self._run(notes, _ANY_SCORE, self.account.capital / _TREASURY_NOTE_COUNT, 100 * _TREASURY_NOTE_COUNT)

    @cached_property
    def suggestion(self) -> Suggestion:
        """The highest M at which the account is at least MIN_INVESTED_SHARE invested. It depends on no return."""
        thresholds = self.supply.thresholds
        if (is_invested := _is_invested(self.simulate(thresholds))).any():
            return Suggestion(float(thresholds[is_invested.argmax()]))
        lowest, note = np.full(len(_ROUND_NUMBERS), thresholds[-1]), self.account.note
        multiples = self.multiple * _ROUND_NUMBERS / self.loans_per_month
        by_supply = _is_invested(self._run(self.supply.passing, lowest, note, multiples))
        by_note = _is_invested(self._run(self.supply.passing, lowest, _ROUND_NUMBERS, self.multiple))
        return Suggestion(
            None,
            _find_nearest(_ROUND_NUMBERS[by_supply], self.loans_per_month),
            _find_nearest(_ROUND_NUMBERS[by_note & (_ROUND_NUMBERS <= _MAX_SUGGESTED_NOTE)], note),
        )

    def get_warnings(self, threshold: float) -> list[str]:
        """Return the reasons to doubt the account's figures at threshold."""
        curve, warnings = self.simulate(np.array([threshold])), []
        loan_count = int(curve.loan_count[0])
        if self.supply.is_predicted_return and threshold < 0:
            warnings.append("An M below 0 allows loans that are predicted to lose money.")
        if not loan_count:
            warnings.append("No loan reaches this M, so the account holds only cash.")
        elif loan_count < (_MIN_REPEATED_LOANS if self.multiple > 2 else MIN_GROUP_SIZE):
            warnings.append(
                f"The account buys only {format_count(loan_count, 'distinct loan')}, so its return is noisy."
            )
        if len(self.supply.months) == 1:
            warnings.append("With one purchase month, idle cash is paid back at once and does not lower the return.")
        return warnings

    def _run(
        self, supply: dict[int, MonthSupply], thresholds: Array, note_size: Array | float, multiple: Array | float
    ) -> AccountCurve:
        account, months = self.account, self.supply.months
        offered = next(iter(self.supply.offered.values()))
        month_count = len(months) + max(offered.cash.shape[1], offered.value.shape[1], _TREASURY_MONTHS + 1)
        return simulate_accounts(
            supply, months, thresholds, account.capital, note_size, multiple, account.cash_rate, month_count
        )


def _is_invested(curve: AccountCurve) -> Array:
    return curve.idle_cash_share <= 1 - MIN_INVESTED_SHARE


def _find_nearest(sizes: Array, current: float) -> float | None:
    """Return the size whose ratio to current is nearest to 1; None if there are none."""
    return float(sizes[np.abs(np.log(sizes / current)).argmin()]) if len(sizes) else None


def _make_treasury_supply(quoted_yield: float) -> MonthSupply:
    """Return a note at par that pays its yield monthly. quoted_yield is compounded semiannually."""
    ages, one = np.arange(_TREASURY_MONTHS + 1)[None], np.ones(1, dtype=int)
    cash = (ages > 0) * ((1 + quoted_yield / 2) ** (1 / 6) - 1) + (ages == _TREASURY_MONTHS)
    return MonthSupply.from_totals(MonthTotals(0, np.zeros(1), one, one, cash, 1.0 * (ages < _TREASURY_MONTHS)))
