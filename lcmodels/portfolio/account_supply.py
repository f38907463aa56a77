"""The loans that an account could have bought in each month."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lcmodels.arrays import Array
from lcmodels.evaluation.account import MonthSupply
from lcmodels.evaluation.account_totals import POOL_COLUMNS, MonthTotals, group_by_month, pool_by_month
from lcmodels.evaluation.curves import make_thresholds
from lcmodels.evaluation.walk_forward_result import ScoredLoans
from lcmodels.exceptions import InputError
from lcmodels.loans.dates import format_month, to_month_numbers
from lcmodels.portfolio.filters import Filter, apply_filters
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.training.bundle import ModelBundle

type MonthBounds = tuple[float, float]  # The first and the last month number, inclusive.

ALL_MONTHS: MonthBounds = (-np.inf, np.inf)


@dataclass(frozen=True)
class LoanSupply:
    """The scored loans on offer, by month number."""

    passing: dict[int, MonthSupply]  # The loans that pass the filters, best first.
    offered: dict[int, MonthSupply]  # All loans, as one group a month.
    sampled_share: float  # The share of the book's loans that these are.
    is_predicted_return: bool  # False for a custom score, on whose scale 0 means nothing.
    notes: list[str]
    realized_share: float | None = None  # Of the offered loans' cash flows. A model file's totals have none.

    @classmethod
    def from_backtest(
        cls,
        backtest: StrategyBacktest,
        filters: Sequence[Filter] = (),
        bundle: ModelBundle | None = None,
        bounds: MonthBounds | None = None,
    ) -> LoanSupply:
        """Take the backtest's loans or, without them, the totals that its model file stores.

        Args:
            bundle: The model file; None for a custom score.
            bounds: The purchase months. Default: those of the backtest's vintage range.
        """
        walk_forward, vintages = backtest.evaluation.walk_forward, backtest.vintage_range
        notes: list[str] = []
        if vintages:
            bounds = bounds or ((vintages.first_year - 1970) * 12, (vintages.last_year - 1970) * 12 + 11)
        bounds = bounds or ALL_MONTHS
        totals = (walk_forward if vintages and walk_forward else backtest.unfiltered).monthly_totals
        if backtest.scored_loans is None and not totals:
            raise InputError(
                "This model file is from an earlier version, and has no monthly totals for an account. Backtest it "
                "on a loan history, or train it again."
            )
        if bundle and not vintages:
            scored = backtest.scored_loans
            last_month = to_month_numbers(scored.loans["issue_d"]).max() if scored else totals[-1].month
            bounds, notes = _skip_training_months(bundle, bounds, last_month)
        if backtest.scored_loans:
            return cls.from_loans(
                backtest.scored_loans, backtest.score_column, filters, bounds, backtest.sampled_share,
                is_predicted_return=bundle is not None, notes=notes,
            )  # fmt: skip
        mask = _select_months(np.array([month.month for month in totals]), bounds)
        totals = [month for month, is_selected in zip(totals, mask, strict=True) if is_selected]
        if filters:
            notes.append("The account ignores the filters, as a model file has only totals of its loans.")
        passing, offered = _index_months(totals), _index_months(map(_merge_groups, totals))
        return cls(passing, offered, backtest.sampled_share, True, notes)

    @classmethod
    def from_loans(
        cls,
        scored: ScoredLoans,
        score_column: str,
        filters: Sequence[Filter] = (),
        bounds: MonthBounds = ALL_MONTHS,
        sampled_share: float = 1.0,
        is_predicted_return: bool = False,
        notes: Sequence[str] = (),
    ) -> LoanSupply:
        """Take the loans that were issued within bounds. Raise InputError if none of them passes the filters."""
        is_offered = _select_months(to_month_numbers(scored.loans["issue_d"]), bounds)
        is_passing = is_offered & apply_filters(scored.loans, filters)
        if not is_passing.any():
            raise InputError("No loan of these months passes the filters. Loosen or clear them.")
        pool, score = scored.pool.select_columns(POOL_COLUMNS), scored.loans[score_column].to_numpy(float)
        offered_pool = pool.take(is_offered)
        passing = group_by_month(pool.take(is_passing), score[is_passing], scored.servicing)
        offered = pool_by_month(offered_pool, scored.servicing) if filters else map(_merge_groups, passing)
        return cls(
            _index_months(passing),
            _index_months(offered),
            sampled_share,
            is_predicted_return,
            list(notes),
            offered_pool.cash_share,
        )

    @property
    def is_from_totals(self) -> bool:
        """Whether the loans are a model file's totals for groups."""
        return self.realized_share is None

    @property
    def months(self) -> range:
        """The purchase months, from the first with a loan on offer to the last."""
        return range(min(self.offered), max(self.offered) + 1)

    @property
    def period(self) -> str:
        """The purchase months, as text."""
        return " to ".join(dict.fromkeys(map(format_month, (self.months[0], self.months[-1]))))

    @cached_property
    def loan_count(self) -> int:
        """The number of loans on offer in the backtest, before the filters."""
        return sum(int(month.bounds[-1]) for month in self.offered.values())

    @property
    def loans_per_month(self) -> float:
        """The mean number of loans on offer in the whole book, before the filters."""
        return self.loan_count / self.sampled_share / len(self.months)

    @cached_property
    def thresholds(self) -> Array:
        """The candidates for the suggested M, in descending order."""
        if not self.is_predicted_return:
            return make_thresholds(self._scores)
        thresholds = make_thresholds(self._scores, [0.0])
        return thresholds[thresholds >= 0]

    def find_threshold(self, share: float) -> float:
        """Return the threshold that selects about this share of the passing loans, as ThresholdCurve.at_share does."""
        thresholds = make_thresholds(self._scores)
        counts = np.sum([month.count_loans(thresholds) for month in self.passing.values()], axis=0)
        return float(thresholds[np.abs(counts / len(self._scores) - share).argmin()])

    @property
    def _scores(self) -> Array:
        scores = [month.scores.repeat(np.diff(month.counts_above)) for month in self.passing.values()]
        return np.concatenate(scores, dtype=float)


def _select_months(months: Array, bounds: MonthBounds) -> Array:
    if not (mask := (months >= bounds[0]) & (months <= bounds[1])).any():
        raise InputError(
            f"No loan can be bought in these months: the scored loans were issued from {format_month(months.min())} "
            f"to {format_month(months.max())}. Choose months in that period."
        )
    return mask


def _skip_training_months(bundle: ModelBundle, bounds: MonthBounds, last_month: float) -> tuple[MonthBounds, list[str]]:
    """Return the bounds that follow a holdout model's training loans, if any loan does, and the model's caveat."""
    newest_month = np.nanmax(bundle.training_keys.months, initial=-np.inf)
    if newest_month >= min(last_month, bounds[1]):
        return bounds, [
            f"The model was trained on loans issued through {format_month(newest_month)}, so no buyer could have had "
            "its scores in these months."
        ]
    return (max(bounds[0], newest_month + 1), bounds[1]), [
        "The model was trained on earlier loans, but on their final outcomes, which a buyer would not yet have known."
    ]


def _index_months(totals: Iterable[MonthTotals]) -> dict[int, MonthSupply]:
    return {month.month: MonthSupply.from_totals(month) for month in totals}


def _merge_groups(totals: MonthTotals) -> MonthTotals:
    sizes = totals.group_sizes.sum(keepdims=True)
    cash, value = (totals.group_sizes[None] @ means / sizes for means in (totals.cash, totals.value))
    return MonthTotals(totals.month, np.zeros(1), sizes, sizes, cash, value)
