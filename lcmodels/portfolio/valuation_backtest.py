"""The backtest of valuations: rewind a history, price it with a model as of then, and compare with actual payments."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from msgspec import Struct

from lcmodels.arrays import Array, subsample_rows
from lcmodels.evaluation.splits import MIN_KNOWN_DEFAULTS, find_first_fit_month
from lcmodels.evaluation.walk_forward import Refit, fit_walk_forward
from lcmodels.exceptions import InputError
from lcmodels.finance.returns import compute_present_value
from lcmodels.finance.servicing import Servicing
from lcmodels.formatting import format_truncated_list
from lcmodels.loans.book import Book
from lcmodels.loans.dates import format_month, parse_month_argument, to_month_numbers
from lcmodels.loans.maturity import has_return
from lcmodels.loans.payments import (
    build_marked_cash_flows,
    build_position,
    get_balances,
    get_funded_amounts,
    get_months_paid,
)
from lcmodels.loans.rewind import rewind_book
from lcmodels.loans.statuses import CURRENT
from lcmodels.portfolio.forecast import Forecast
from lcmodels.progress import ProgressCallback, ignore_progress, make_range_progress
lazy from lcmodels.evaluation.splitter import VintageWalkForward
lazy from lcmodels.models.cash_flow_model import CashFlowModel

DEFAULT_YIELD = 0.08
MIN_PAYING_LOANS = 150
_MAX_DEFAULT_DATES = 4
_MAX_REWOUND_LOANS = 100_000


class PastValuation(Struct):
    """The valuation of the loans that were current at as_of and have matured since. Prices are per dollar owed.

    The field names are keys of `value --past --json`. A "fifth" is a quintile by price.
    """

    as_of: str
    loans: int
    price: float
    worth: float  # The present value of the actual payments, at the same yield.
    first_year_cash: float  # The ratio of predicted to actual payments in the first 12 months.
    cheapest_fifth_price: float
    cheapest_fifth_worth: float
    dearest_fifth_price: float
    dearest_fifth_worth: float
    price_low: float  # The bounds of the price's 80% prediction interval.
    price_high: float
    interval_held: bool  # Whether worth is within them.


def backtest_valuations(
    book: Book,
    yield_: float = DEFAULT_YIELD,
    dates: Sequence[str] | None = None,
    progress: ProgressCallback = ignore_progress,
) -> list[PastValuation]:
    """Value a history at past dates, each with a cash-flow model that knew only what had happened by then.

    Raises InputError if no date has enough loans.

    Args:
        yield_: The annual discount rate, as a fraction.
        dates: Months such as "2011-12". Default: the four Decembers with the most paying loans.
    """
    is_matured = has_return(book.loans) if book.kind == "history" else np.zeros(len(book.loans), dtype=bool)
    months = _select_months(book, is_matured, dates)
    if not months or len(months) < len(dates or ()):
        raise InputError(
            f"Past valuations need a history with a date by which {MIN_KNOWN_DEFAULTS} defaults were known and "
            f"{MIN_PAYING_LOANS} loans were paying that have matured since. "
            f"{format_truncated_list(book.file_names)} has none: add older ones."
        )
    cv = VintageWalkForward(months, subset="all")
    valuations: dict[int, PastValuation] = {}
    for refit in fit_walk_forward(CashFlowModel(), book, cv, make_range_progress(progress, 0, 0.9)):
        progress(0.9 + 0.1 * len(valuations) / len(months), f"Valuing as of {format_month(refit.month)}")
        valuations[refit.month] = _value_as_of(refit, book, is_matured, yield_)
    return [valuations[month] for month in months]


def _select_months(book: Book, is_matured: Array, dates: Sequence[str] | None) -> list[int]:
    """Return those of dates, or of the default Decembers, that have enough known defaults and paying loans."""
    if not is_matured.any() or (first_month := find_first_fit_month(book)) is None:
        return []
    loans = book.loans[is_matured]
    issue_months = to_month_numbers(loans["issue_d"])
    last_payment_months = issue_months + get_months_paid(loans)
    decembers = range(first_month // 12 * 12 + 11, int(issue_months.max()) + 13, 12)
    paying_counts = {
        month: np.sum((issue_months <= month) & (last_payment_months > month))
        for month in (decembers if dates is None else map(parse_month_argument, dates))
        if month >= first_month
    }
    months = [month for month, count in paying_counts.items() if count >= MIN_PAYING_LOANS]
    return months if dates else sorted(sorted(months, key=paying_counts.__getitem__)[-_MAX_DEFAULT_DATES:])


def _value_as_of(refit: Refit, book: Book, is_matured: Array, yield_: float) -> PastValuation:
    servicing = book.lender.servicing
    is_issued = is_matured & (to_month_numbers(book.loans["issue_d"]) <= refit.month)
    sample = book[subsample_rows(np.flatnonzero(is_issued), _MAX_REWOUND_LOANS)]
    loans = rewind_book(sample, refit.month).loans
    loans = loans[(loans["loan_status"] == CURRENT) & (loans["out_prncp"] != 0)]
    position, balances = build_position(loans, servicing), get_balances(loans)
    forecast = Forecast.from_loans(refit.pipeline, loans, servicing, position, balances)
    predicted_cash = forecast.under().loan_cash * balances
    values = compute_present_value(predicted_cash, yield_)

    quintiles = pd.qcut(pd.Series(values / balances).rank(method="first"), 5, labels=False).to_numpy()
    actual_cash = _sum_later_payments(sample.loans.loc[loans.index], servicing, position.age.astype(int), quintiles)
    actual_values, quintile_balances = compute_present_value(actual_cash, yield_), np.bincount(quintiles, balances)
    prices, actual_prices = np.bincount(quintiles, values) / quintile_balances, actual_values / quintile_balances
    interval, worth = forecast.predict_price_interval(yield_), float(actual_values.sum() / balances.sum())
    return PastValuation(
        as_of=format_month(refit.month),
        loans=len(loans),
        price=float(values.sum() / balances.sum()),
        worth=worth,
        first_year_cash=float(predicted_cash[:12].sum() / actual_cash[:12].sum()),
        cheapest_fifth_price=float(prices[0]),
        cheapest_fifth_worth=float(actual_prices[0]),
        dearest_fifth_price=float(prices[-1]),
        dearest_fifth_worth=float(actual_prices[-1]),
        price_low=interval.low,
        price_high=interval.high,
        interval_held=interval.contains(worth),
    )


def _sum_later_payments(loans: pd.DataFrame, servicing: Servicing, ages: Array, quintiles: Array) -> Array:
    """Return the dollars that each quintile paid in each month after its loans' ages, with shape (months, 5)."""
    flows, age_count = build_marked_cash_flows(loans, servicing).scale(get_funded_amounts(loans)), ages.max() + 1
    flows_by_age = flows.sum_by_group(ages * 5 + quintiles, age_count * 5).reshape(-1, age_count, 5)
    totals = np.zeros((len(flows_by_age), 5))
    for age in range(age_count):
        later_flows = flows_by_age[age + 1 :, age]
        totals[: len(later_flows)] += later_flows
    return totals
