"""An account backtest as text. The app and the command line show the same."""

import numpy as np
import pandas as pd

from lcmodels.evaluation.account import AccountCurve
from lcmodels.formatting import format_exact, format_money, format_percent
from lcmodels.portfolio.account import MIN_INVESTED_SHARE, AccountBacktest
lazy from lcmodels.portfolio.account_result import AccountResult

_NOTES = "Notes bought"


def format_account_figures(curve: AccountCurve, index: int, currency: str) -> dict[str, str]:
    """Return the figures of the curve's account at index, by label."""
    return {
        "Account return": format_percent(curve.annualized_return[index], 2),
        "Total payout": format_money(curve.total_payout[index], currency),
        "Idle cash": format_percent(curve.idle_cash_share[index], 0),
        "Maximum drawdown": format_percent(curve.max_drawdown[index]),
        _NOTES: f"{curve.note_count[index]:,.0f}",
    }


def format_account_threshold(backtest: AccountBacktest, threshold: float) -> str:
    """Format a threshold as a return or, for a custom score, as a plain number."""
    return format_percent(threshold, 2) if backtest.supply.is_predicted_return else format_exact(round(threshold, 8))


def describe_suggestion(backtest: AccountBacktest, currency: str = "USD") -> str:
    """Return the suggested M or, if there is none, the supply or note size that would fill the account."""
    suggestion, invested = backtest.suggestion, f"{MIN_INVESTED_SHARE:.0%} invested"
    if suggestion.min_return is not None:
        threshold = format_account_threshold(backtest, suggestion.min_return)
        return (
            f"The suggested M is {threshold}, the highest that keeps this account {invested} on average, "
            "whatever its past return."
        )
    qualifier = " of 0 or more" if backtest.supply.is_predicted_return else ""
    message = f"With {backtest.loans_per_month:,.0f} loans a month, no M{qualifier} keeps this account {invested}."
    remedies = [
        *([f"{suggestion.loans_per_month:,.0f} loans a month"] if suggestion.loans_per_month else []),
        *([f"notes of {format_money(suggestion.note, currency)}"] if suggestion.note else []),
    ]
    if not remedies:
        return f"{message} Neither more loans nor larger notes alone would. Try a smaller account, or fewer filters."
    return f"{message} It would take {' or '.join(remedies)}."


def build_account_table(result: AccountResult) -> pd.DataFrame:
    """Return the figures of the account, of the same account at the suggested M, and of its benchmarks."""
    backtest, suggested = result.backtest, result.suggested_min_return
    curves = {f"M = {format_account_threshold(backtest, result.min_return)}": result.curve}
    if suggested is not None and suggested != result.min_return:
        label = f"Suggested M = {format_account_threshold(backtest, suggested)}"
        curves[label] = backtest.simulate(np.array([suggested]))
    curves["Without selection"] = backtest.unselected
    rows = {label: format_account_figures(curve, 0, result.currency) for label, curve in curves.items()}
    if backtest.treasuries:
        rows["3-year Treasuries"] = format_account_figures(backtest.treasuries, 0, result.currency) | {_NOTES: "–"}
    return pd.DataFrame.from_dict(rows, orient="index").reset_index(names="Strategy")
