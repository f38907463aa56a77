"""Scored test loans and their outcomes, as tables to download."""

from collections.abc import Sequence

import pandas as pd

from lcmodels.evaluation.pool import FIT_MONTH, LoanPool
from lcmodels.loans.columns import strip_custom_prefix
from lcmodels.loans.dates import to_periods
from lcmodels.loans.maturity import has_return
from lcmodels.models.registry import CASHFLOW
from lcmodels.portfolio.filters import Filter
from lcmodels.portfolio.ranking import get_loan_ids
from lcmodels.training.evaluation import EvaluationWithLoans, get_score_columns

_LISTING_COLUMNS = ["issue_d", "grade", "sub_grade", "term", "int_rate", "loan_amnt", "purpose", "addr_state"]
_OUTCOME_COLUMNS = ["loan_status", "defaulted", "loss"]


def build_loans_table(
    loans: pd.DataFrame, score_columns: list[str], pool: LoanPool | None = None, extra_columns: Sequence[str] = ()
) -> pd.DataFrame:
    """Return the loans' ids, scores, listing columns and outcomes. pool holds their cash flows, if any."""
    columns = dict.fromkeys([*score_columns, *_LISTING_COLUMNS, *extra_columns, *_OUTCOME_COLUMNS])
    table = loans[[name for name in columns if name in loans]].copy()
    table.insert(0, "id", get_loan_ids(loans))
    if FIT_MONTH in loans:
        table["fitted_as_of"] = to_periods(loans[FIT_MONTH].to_numpy(float))
    if pool is not None:
        projected = pool.flows.sum_projected_by_loan()
        received = pool.flows.sum_by_loan() - projected
        table = table.assign(nar=pool.loans["nar"], received=received, still_expected=projected)
    date_columns = [name for name in table if isinstance(table[name].dtype, pd.PeriodDtype)]
    # Rounding multiplies by 1e6, which in float32 turns 9000 into 8999.999.
    decimals = dict.fromkeys(table.select_dtypes("float64"), 6)
    return table.astype(dict.fromkeys(date_columns, "str")).round(decimals).reset_index(drop=True)


def build_selected_loans_table(pool: LoanPool, score_column: str, filters: Sequence[Filter] = ()) -> pd.DataFrame:
    """Return the table of the pool's loans by descending score, with the columns that filters test.

    A loan without an id has a blank one, and is identified by its row in its file.
    """
    loans, filter_columns = pool.loans, [loan_filter.field for loan_filter in filters]
    table = build_loans_table(loans, [score_column], pool, filter_columns)
    if "id" not in loans or loans["id"].hasnans:
        table.insert(1, "row", loans["row"].to_numpy())
        table = table.assign(id=loans["id"].array) if "id" in loans else table.drop(columns="id")
    table = table.sort_values(score_column, ascending=False, kind="stable", ignore_index=True)
    return table.rename(columns={name: strip_custom_prefix(name) for name in filter_columns})


def build_evaluated_loans_table(evaluated: EvaluationWithLoans) -> pd.DataFrame:
    """Return the holdout loans with every score or, without a holdout test, the walk-forward loans."""
    if scored := evaluated.loans.holdout:
        score_columns = [column for name in evaluated.evaluation.test.results for column in get_score_columns(name)]
    else:
        scored, score_columns = evaluated.loans.walk_forward, [CASHFLOW, "default_probability"]
    assert scored is not None
    has_cash_flows = has_return(scored.loans).any() or scored.experience
    return build_loans_table(scored.loans, score_columns, scored.pool if has_cash_flows else None)
