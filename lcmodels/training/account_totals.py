"""The totals with which a model file can backtest an account without its loans."""

from lcmodels.evaluation.account_totals import compute_stored_totals
from lcmodels.models.registry import CASHFLOW
from lcmodels.training.evaluation import EvaluationWithLoans


def add_monthly_totals(evaluated: EvaluationWithLoans) -> None:
    """Set monthly_totals for each return model: in its walk-forward backtest if it has one, else in its test."""
    evaluation, loans = evaluated
    backtests = {name: (result.backtest, loans.holdout) for name, result in evaluation.test.results.items()}
    if evaluation.walk_forward:
        backtests[CASHFLOW] = evaluation.walk_forward, loans.walk_forward  # type: ignore[assignment]
    for name, (backtest, scored) in backtests.items():
        if backtest and scored:
            score = scored.loans[name].to_numpy()
            backtest.monthly_totals = compute_stored_totals(scored.pool, score, scored.servicing)
