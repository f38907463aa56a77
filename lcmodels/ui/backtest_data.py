"""The loans that a model is backtested on: its model file's test loans or, on request, the selected history."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from msgspec import structs

from lcmodels.evaluation.backtest import Backtest
from lcmodels.evaluation.curves import ThresholdCurve
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_truncated_list
from lcmodels.loans.lenders.lender import Lender
from lcmodels.portfolio.strategy import Strategy
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.progress import ProgressCallback
from lcmodels.training.evaluation import EvaluationWithLoans, evaluate_bundle
from lcmodels.training.provenance import Provenance
from lcmodels.ui import cached, session_state
from lcmodels.ui.cached import LoadedModel
from lcmodels.ui.choices import Choice
from lcmodels.workspace.books import BookSource, make_source_for_model
from lcmodels.workspace.scored_loans import load_evaluation_with_loans

VINTAGE_RANGE: Choice[str | None] = Choice("years", str | None, None)  # Walk-forward vintage range; None is the latest.


@dataclass(frozen=True)
class BacktestData:
    """An evaluation of a model file or of score columns, and the origin of its loans."""

    key: object  # Cache key; changes whenever the results do.
    evaluated: EvaluationWithLoans
    lender: Lender  # of the evaluated loans
    uses_own_loans: bool
    own_loans_error: str = ""  # Why the user's loans, although requested, could not be used.

    def get_provenance(self, model: LoadedModel | None, by: str) -> Provenance:
        """Return the provenance of the results of the model or score column named by. model is None for a column."""
        source = get_history_source_for(model, () if model else (by,)) if self.uses_own_loans else None
        return Provenance.from_inputs(model.bundle if model else None, by, cached.get_book(source) if source else None)

    def get_strategy_backtest(self, model_name: str) -> StrategyBacktest:
        """Return the backtest of a model or score column on the selected vintage range."""
        years = VINTAGE_RANGE.get()
        return cached.get_or_compute(
            (self.key, model_name, years),
            lambda _: CachedStrategyBacktest.from_evaluation(self.evaluated, model_name, years),
            is_large=True,
        )


class CachedStrategyBacktest(StrategyBacktest):
    """A StrategyBacktest that memoizes its backtests. All thresholds on the stored curve share one entry."""

    def get_curve(self, strategy: Strategy, is_complete: bool = True) -> ThresholdCurve:
        """Return the curve of strategy, computing it at most once."""
        return self._get_cached_curve(self._make_cache_key(strategy), is_complete)

    def get_backtest(self, strategy: Strategy) -> Backtest:
        """Return the backtest of strategy, computing it at most once."""
        return self._get_cached_backtest(self._make_cache_key(strategy))

    def _make_cache_key(self, strategy: Strategy) -> Strategy:
        thresholds, threshold = self.unfiltered.curve.m, self.get_threshold(strategy)
        return Strategy(self.by, float(thresholds[0]) if threshold in thresholds else threshold, strategy.filters)

    @cached_property
    def _get_cached_curve(self) -> Callable[[Strategy, bool], ThresholdCurve]:
        return lru_cache(20)(super().get_curve)

    @cached_property
    def _get_cached_backtest(self) -> Callable[[Strategy], Backtest]:
        return lru_cache(20)(super().get_backtest)


def get_model_backtest_data(model: LoadedModel, model_name: str | None = None) -> BacktestData:
    """Return model's evaluation on the user's loans if requested and possible, and otherwise on its test loans.

    If model_name is given, the user's loans are used only if that model's return can be measured on them.
    """
    own_loans_error = ""
    if session_state.USE_OWN_LOANS.get() and session_state.get_history_source():
        try:
            backtest_data = evaluate_on_own_loans(model)
            if model_name:
                backtest_data.get_strategy_backtest(model_name)
            return backtest_data
        except InputError as error:
            file_names = format_truncated_list(list(session_state.HISTORY.get().files))
            own_loans_error = (
                f"{model.name} cannot be tested on {file_names}, so these figures are from its own file. {error}"
            )
    evaluated = cached.get_or_compute(
        (model.key, "test"), lambda _: load_evaluation_with_loans(model.bundle, model.path), is_large=True
    )
    return BacktestData(
        model.key, evaluated, model.bundle.lender, uses_own_loans=False, own_loans_error=own_loans_error
    )


def evaluate_on_own_loans(model: LoadedModel | None, score_columns: tuple[str, ...] = ()) -> BacktestData:
    """Evaluate a model file, the user's score columns or both on the selected history, or raise InputError."""
    source = get_history_source_for(model, score_columns)
    book, bundle = cached.get_book(source), model.bundle if model else None
    allow_other_lender = bool(
        bundle and bundle.get_lender_warning(book) and session_state.get_other_lender_choice(bundle, book).get()
    )

    def try_evaluate(progress: ProgressCallback) -> EvaluationWithLoans | str:
        try:
            evaluated = evaluate_bundle(bundle, book, progress, score_columns, allow_other_lender)
        except InputError as error:  # Cache the failure too: it can take as long as a success.
            return str(error)
        evaluated.evaluation.notes += book.warnings
        return evaluated

    key = source.cache_key, model and model.key, allow_other_lender
    if isinstance(result := cached.get_or_compute(key, try_evaluate, is_large=True), str):
        raise InputError(result)
    return BacktestData(key, result, book.lender, uses_own_loans=True)


def get_history_source_for(model: LoadedModel | None, score_columns: tuple[str, ...] = ()) -> BookSource:
    """Return the selected history's source with model's read options. Raise InputError if it is missing or
    incompatible.
    """
    if (source := session_state.get_history_source()) is None:
        raise InputError("No loan history is in use. Load one on the Loans page.")
    if model and (model.bundle.target is None) != (source.target is None):
        kinds = ["loans with their payments", "a table with a target column"]
        model_kind, source_kind = kinds[::-1] if model.bundle.target else kinds
        raise InputError(f"{model.name} was trained on {model_kind}, and the files in use are read as {source_kind}.")
    if model:
        source = make_source_for_model(model.bundle, source.files, to_rank=False, lender=source.lender)
    return structs.replace(source, extra=score_columns)
