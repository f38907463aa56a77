"""One strategy's account backtest on a history or a model file, as the command line and the API return it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from lcmodels.evaluation.account import AccountCurve
from lcmodels.evaluation.walk_forward_result import ScoredLoans
from lcmodels.exceptions import InputError, validate_number
from lcmodels.formatting import TableDisplayMixin, format_count, format_money, format_percent, format_truncated_list
from lcmodels.loans.book import Book, append_columns
from lcmodels.loans.columns import Role, find_column
from lcmodels.loans.dates import format_month, parse_month_argument
from lcmodels.loans.experience import estimate_experience
from lcmodels.loans.maturity import has_return, is_observed
from lcmodels.loans.summary import FULLY_REALIZED_SHARE
from lcmodels.models.base import Settings
from lcmodels.models.registry import CASHFLOW
from lcmodels.portfolio.account import Account, AccountBacktest
from lcmodels.portfolio.account_supply import ALL_MONTHS, LoanSupply, MonthBounds
from lcmodels.portfolio.filters import Filter
from lcmodels.portfolio.strategy import Strategy, validate_strategy
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.progress import ProgressCallback, ignore_progress
from lcmodels.training.bundle import SUGGESTED_SHARE, ModelBundle
from lcmodels.training.evaluation import (
    SIMULATED_WARNING,
    EvaluationWithLoans,
    evaluate_bundle,
    get_custom_score,
    get_custom_score_column,
)
from lcmodels.training.provenance import Provenance
lazy from lcmodels.training.trainer import train_bundle

_MONTHLY_AMOUNTS = ("receipts", "interest", "purchases", "payouts", "cash", "value", "total_value")


@dataclass(frozen=True, repr=False)
class AccountResult(TableDisplayMixin):
    """The result of `backtest_account`. Rates and shares are fractions, and amounts are in `currency`."""

    backtest: AccountBacktest
    min_return: float  # The threshold M, or a value of the custom score.
    method: str  # The kind of backtest, as text.
    currency: str
    provenance: Provenance
    is_simulated: bool  # Whether the loans on offer are. Provenance also flags a model trained on simulated loans.

    @cached_property
    def curve(self) -> AccountCurve:
        """The account, as a curve of one threshold."""
        return self.backtest.simulate(np.array([self.min_return]))

    @property
    def annualized_return(self) -> float:
        """The annualized IRR of the capital and the payouts."""
        return float(self.curve.annualized_return[0])

    @property
    def total_payout(self) -> float:
        """The sum of the payouts, which includes the capital."""
        return float(self.curve.total_payout[0])

    @property
    def idle_cash_share(self) -> float:
        """The mean share of the account's value that was cash after a month's purchases."""
        return float(self.curve.idle_cash_share[0])

    @property
    def max_drawdown(self) -> float:
        """The largest fall of the value plus payouts, as a positive share of its earlier peak."""
        return float(self.curve.max_drawdown[0])

    @property
    def notes_bought(self) -> int:
        """The number of notes bought."""
        return round(self.curve.note_count[0])

    @property
    def suggested_min_return(self) -> float | None:
        """The highest threshold at which the account is at least 90% invested; None if there is none."""
        return self.backtest.suggestion.min_return

    @cached_property
    def months(self) -> pd.DataFrame:
        """The account's amounts, with a row for each month up to its last payout."""
        months = pd.Index(map(format_month, self.curve.months), name="month")
        table = pd.DataFrame({name: getattr(self.curve, name)[:, 0] for name in _MONTHLY_AMOUNTS}, months)
        return table.iloc[: max(len(np.trim_zeros(self.curve.payouts[:, 0], "b")), self.curve.purchase_month_count)]

    @property
    def notes(self) -> list[str]:
        """The caveats of the figures."""
        supply, notes = self.backtest.supply, [SIMULATED_WARNING] if self.is_simulated else []
        if supply.realized_share is not None and supply.realized_share < FULLY_REALIZED_SHARE:
            share = format_percent(supply.realized_share, 0)
            notes.append(f"Of the cash flows of all loans on offer, {share} is realized; the rest is projected.")
        return [*notes, *supply.notes, *self.backtest.get_warnings(self.min_return)]

    @property
    def description(self) -> str:
        """The account and the loans that it was offered, as text."""
        account, supply = self.backtest.account, self.backtest.supply
        capital, note = (format_money(amount, self.currency) for amount in (account.capital, account.note))
        source = ", from the model file's totals" if supply.is_from_totals else ""
        return (
            f"{capital} in notes of {note}, buying from {supply.period}, with {self.backtest.loans_per_month:,.0f} "
            f"loans on offer a month ({self.method} on {format_count(supply.loan_count, 'loan')}{source})."
        )

    def get_caption_and_table(self) -> tuple[str, pd.DataFrame]:
        """Return the notebook display: the return, and one row per month."""
        return f"{format_percent(self.annualized_return, 2)} a year on {self.description}", self.months

    def summary(self) -> dict[str, Any]:
        """Return what `account --json` prints."""
        backtest, suggestion = self.backtest, self.backtest.suggestion
        benchmarks = {"unselected_loans": backtest.unselected, "treasuries": backtest.treasuries}
        return {
            "annualized_return": self.annualized_return,
            "total_payout": self.total_payout,
            "idle_cash_share": self.idle_cash_share,
            "max_drawdown": self.max_drawdown,
            "notes_bought": self.notes_bought,
            "min_return": self.min_return,
            "suggested_min_return": suggestion.min_return,
            "suggested_loans_per_month": suggestion.loans_per_month,
            "suggested_note": suggestion.note,
            "capital": backtest.account.capital,
            "note": backtest.account.note,
            "loans_per_month": backtest.loans_per_month,
            "cash_rate": backtest.account.cash_rate,
            "period": backtest.supply.period,
            "loans": backtest.supply.loan_count,
            "benchmarks": {
                name: curve
                and {"annualized_return": curve.annualized_return.item(), "total_payout": curve.total_payout.item()}
                for name, curve in benchmarks.items()
            },
            "notes": self.notes,
            "provenance": self.provenance.to_json(),
            "months": self.months.reset_index().to_dict("records"),
        }


def parse_month_bounds(first: str | None, last: str | None) -> MonthBounds | None:
    """Return the month numbers of two optional months such as "2016-01", or None if both are missing."""
    if first is None and last is None:
        return None
    bounds = (
        -np.inf if first is None else parse_month_argument(str(first)),
        np.inf if last is None else parse_month_argument(str(last)),
    )
    if bounds[0] > bounds[1]:
        raise InputError(f"The first purchase month, {first}, is after the last, {last}. Swap them.")
    return bounds


def backtest_model_account(
    bundle: ModelBundle,
    book: Book | None,
    account: Account,
    strategy: Strategy,
    bounds: MonthBounds | None = None,
    *,
    evaluated: EvaluationWithLoans | None = None,
    other_lender: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> AccountResult:
    """Backtest an account on the scores of a model's walk-forward backtest or holdout test.

    Args:
        book: None uses the model file's own backtest, by default over its latest vintage range.
        evaluated: The bundle's evaluation on those loans, if it is at hand.
    """
    validate_strategy(strategy)
    name = bundle.resolve_model_name(strategy.by)
    if (default_threshold := bundle.suggest_threshold(name)) is None:
        raise InputError(f"The model {name} predicts no return, so it has no threshold M. Choose a return model.")
    if book is not None:
        _validate_history(book)
        evaluated = evaluated or evaluate_bundle(bundle, book, progress, other_lender=other_lender)
        bounds = bounds or ALL_MONTHS
    backtest = StrategyBacktest.from_evaluation(evaluated or EvaluationWithLoans.from_bundle(bundle), name)
    if strategy.filters and backtest.scored_loans is None:
        raise InputError("A model file has only totals of its loans, which cannot be filtered. Give a loan history.")
    get_supply = partial(LoanSupply.from_backtest, backtest, bundle=bundle, bounds=bounds)
    if strategy.top is not None and bounds is None:
        strategy = Strategy(name, backtest.get_threshold(strategy), strategy.filters)
    supply, threshold = _apply_strategy(get_supply, strategy, default_threshold)
    supply = replace(supply, notes=[*(bundle.get_warnings(book) if book else []), *supply.notes])
    currency, provenance = (book or bundle).lender.currency, Provenance.from_inputs(bundle, name, book)
    is_simulated = (book or bundle.evaluation).simulated
    return AccountResult(
        AccountBacktest(supply, account), threshold, backtest.title, currency, provenance, is_simulated
    )


def backtest_default_account(
    starter: ModelBundle,
    book: Book | None,
    account: Account,
    strategy: Strategy,
    bounds: MonthBounds | None = None,
    *,
    other_lender: bool = False,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> AccountResult:
    """Backtest an account with the starter or, on another lender's history, with a model that is trained on it."""
    bundle, evaluated = starter, None
    if book is not None and starter.get_lender_warning(book) and not other_lender:
        _validate_history(book)
        bundle, evaluated = train_bundle(book, Settings(models=(strategy.by or CASHFLOW,), seed=seed), progress)
    return backtest_model_account(
        bundle, book, account, strategy, bounds, evaluated=evaluated, other_lender=other_lender, progress=progress
    )


def backtest_score_account(
    column: str, book: Book, account: Account, strategy: Strategy, bounds: MonthBounds | None = None
) -> AccountResult:
    """Backtest an account on a column of the user's scores, with open loans projected as in a walk-forward backtest."""
    validate_number("min_return", strategy.min_return, -1e300, 1e300, "a finite value of the score", optional=True)
    if strategy.by is not None:
        raise InputError(f"The account buys by your score {column} or by the model {strategy.by}. Omit one.")
    _validate_history(book)
    score, servicing, notes = get_custom_score(book, column), book.lender.servicing, []
    experience = (
        None
        if has_return(book.loans).sum() == is_observed(book.loans).sum()
        else estimate_experience(book.loans, servicing)
    )
    is_usable = is_observed(book.loans) if experience else has_return(book.loans)
    if unusable_count := int((~is_usable).sum()):
        notes.append(
            f"Left out {format_count(unusable_count, 'loan')} outside the credit policy or without a measurable return."
        )
    if unscored_count := int((is_usable & ~np.isfinite(score)).sum()):
        notes.append(f"Left out {format_count(unscored_count, 'loan')} without a score in {column}.")
    if (standard_column := find_column(column)) and standard_column.role is Role.OUTCOME:
        notes.append(f"{column} is known only after a loan is issued, so no buyer could have ranked by it.")
    if not (is_usable := is_usable & np.isfinite(score)).any():
        raise InputError(f"No loan has both a score in {column} and a measurable return. Use a longer history.")
    score_column = get_custom_score_column(column)
    scored = ScoredLoans(append_columns(book.loans, {score_column: score})[is_usable], servicing, experience)
    get_supply = partial(LoanSupply.from_loans, scored, score_column, bounds=bounds or ALL_MONTHS, notes=notes)
    supply, threshold = _apply_strategy(get_supply, strategy, None)
    provenance = Provenance.from_inputs(None, column, book)
    return AccountResult(
        AccountBacktest(supply, account), threshold, "your score", book.lender.currency, provenance, book.simulated
    )


def _apply_strategy(
    get_supply: Callable[[Sequence[Filter]], LoanSupply], strategy: Strategy, default_threshold: float | None
) -> tuple[LoanSupply, float]:
    """Return the supply under the strategy's filters, and its threshold. A top share is of the unfiltered loans."""
    supply = get_supply(strategy.filters)
    if strategy.min_return is not None:
        return supply, float(strategy.min_return)
    if strategy.top is None and default_threshold is not None:
        return supply, default_threshold
    return supply, (get_supply(()) if strategy.filters else supply).find_threshold(strategy.top or SUGGESTED_SHARE)


def _validate_history(book: Book) -> None:
    if book.kind != "history" or not is_observed(book.loans).any():
        raise InputError(
            f"{format_truncated_list(book.file_names)} has no loans with issue dates and payments from which an "
            "account could have bought. Use a full history."
        )
