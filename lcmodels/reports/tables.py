"""Results as tables of formatted text, the same in the app, the terminal and the report."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import pandas as pd

from lcmodels.evaluation.metrics import ConfusionMatrix
from lcmodels.evaluation.pool import Estimate
from lcmodels.evaluation.results import BASELINES, SUB_GRADE, Evaluation
from lcmodels.formatting import format_money, format_percent
from lcmodels.loans.summary import FULLY_REALIZED_SHARE
from lcmodels.models.base import Hyperparameters, Settings
from lcmodels.models.registry import MODEL_SPECS
lazy from lcmodels.training.tuning import TuningResult

type Figure = tuple[str, str, str]  # A headline figure's label, value and caption.

BLANK = "–"
EDGE_LABEL = "Ranking edge, points a year"
_HYPERPARAMETER_FORMATS = {
    "trees": "{:,} trees",
    "depth": "depth {}",
    "penalty": "L2 penalty {:,g}",
    "leaf": "leaves {:g} times the default size",
    "layers": "layers {}",
    "neighbours": "{} neighbours",
}


def get_model_title(name: str, evaluation: Evaluation | None = None) -> str:
    """Return the display title of a model or baseline. A custom score keeps its column name."""
    if name in MODEL_SPECS:
        return MODEL_SPECS[name].title
    return evaluation.grade_title if evaluation and name == SUB_GRADE else BASELINES.get(name, name)


def format_number(value: float | None, digits: int = 3) -> str:
    """Format value with `digits` decimals, or return BLANK for None or NaN."""
    return BLANK if value is None or math.isnan(value) else f"{value:.{digits}f}".replace("-", "−")


def format_interval(estimate: Estimate | None) -> str:
    """Format an estimate and its 95% interval in percentage points, or return BLANK for None."""
    return format_estimate(estimate, 1, is_signed=True, scale=100)


def format_estimate(estimate: Estimate | None, digits: int, is_signed: bool = False, scale: float = 1) -> str:
    """Format an estimate and its 95% interval, times scale, with `digits` decimals. Return BLANK for None."""
    if not estimate:
        return BLANK
    spec = f"{'+' if is_signed else ''}z.{digits}f"
    value, low, high = (format(scale * number, spec) for number in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low} to {high})".replace("-", "−")


def build_classifier_table(evaluation: Evaluation, cutoff: float) -> pd.DataFrame:
    """Return each classifier's metrics at one cutoff, and each custom score's AUC, by descending AUC."""
    rows = {}
    for name, result in evaluation.test.results.items():
        if classification := result.classification:
            confusion = classification.get_confusion_at(cutoff)
            weighted = confusion.compute_class_metrics()["weighted"]
            training_metrics = evaluation.get_training_metrics(name).classification
            rows[-classification.auc, name] = {
                "Model": get_model_title(name, evaluation),
                "AUC, test": format_number(classification.auc),
                "AUC, train": format_number(training_metrics.auc if training_metrics else None),
                f"Accuracy at a cut-off of {format_percent(cutoff, 0)}": format_percent(confusion.accuracy),
                "Weighted precision": format_number(weighted["precision"]),
                "Weighted recall": format_number(weighted["recall"]),
                "Weighted F1": format_number(weighted["f1"]),
                "MAE of predicted loss": format_number(result.loss_mae),
            }
        elif result.auc is not None:
            rows[-result.auc, name] = {"Model": name, "AUC, test": format_number(result.auc)}
    return build_table(rows[key] for key in sorted(rows))


def build_return_model_table(evaluation: Evaluation) -> pd.DataFrame:
    """Return each return model's regression metrics and ranking edge, by descending edge."""
    rows = {}
    for name, result in evaluation.test.results.items():
        edge = result.backtest.edge if result.backtest else None
        row = {"Model": get_model_title(name, evaluation)}
        for metric, label, digits in (("r2", "R²", 3), ("mse", "MSE", 4)):
            for split, metrics in (("test", result), ("train", evaluation.get_training_metrics(name))):
                row[f"{label}, {split}"] = format_number(getattr(metrics.regression, metric, None), digits)
        if edge or result.regression:
            rows[-edge.value if edge else 1, name] = row | {EDGE_LABEL: format_interval(edge)}
    return build_table(rows[key] for key in sorted(rows))


def build_benchmark_table(evaluation: Evaluation) -> pd.DataFrame:
    """Return each score's excess return over the benchmark rules, in percentage points a year."""
    return build_table(
        {"Model": get_model_title(name, evaluation)}
        | {
            f"Over {benchmark.lower()}, points a year": format_interval(excess)
            for benchmark, excess in result.backtest.over_rivals.items()
        }
        for name, result in evaluation.test.results.items()
        if result.backtest and result.backtest.over_rivals and name not in BASELINES
    )


def build_class_metrics_table(confusion: ConfusionMatrix) -> pd.DataFrame:
    """Return precision, recall, F1 and support, by class."""
    return build_table(
        {"Class": name.capitalize()}
        | {metric.capitalize(): format_number(row[metric], 2) for metric in ("precision", "recall", "f1")}
        | {"Support": f"{row['support']:,}"}
        for name, row in confusion.compute_class_metrics().items()
    )


def build_breakdown_table(summary: pd.DataFrame, label: str, currency: str = "USD") -> pd.DataFrame:
    """Format a summary by group from lcmodels.loans.summary. label is the header of the group names."""
    column_formats: dict[str, tuple[str, Any]] = {
        "loans": ("Loans", "{:,}".format),
        "dollars": ("Amount", partial(format_money, currency=currency)),
        "matured": ("Matured", "{:,}".format),
        "default_rate": ("Default rate, matured loans", format_percent),
        "annualized_return": ("Realized return, matured loans", format_percent),
        "projected_return": ("Realized and projected return", format_percent),
        "cash_share": ("Realized share of cash flows", partial(format_percent, digits=0)),
    }
    if "cash_share" in summary and not (summary["cash_share"] < FULLY_REALIZED_SHARE).any():
        del column_formats["projected_return"], column_formats["cash_share"]
    columns = {
        header: summary[name].map(formatter) for name, (header, formatter) in column_formats.items() if name in summary
    }
    return pd.DataFrame({label: summary.index, **columns}).reset_index(drop=True)


def build_trials_table(tuning: TuningResult) -> pd.DataFrame:
    """Return a row per trial. The loss is the validation log loss or, for a regressor, mean squared error."""
    return pd.DataFrame(
        {
            "Model": MODEL_SPECS[trial.hyperparameters.model].title,
            "Settings": _describe_hyperparameters(trial.hyperparameters),
            "Loss": format_number(trial.loss, 5),
            "AUC or R²": format_number(trial.r2 if trial.auc is None else trial.auc),
            "Chosen": "yes" if trial.chosen else "",
        }
        for trial in tuning.trials
    )


def describe_overrides(settings: Settings) -> str:
    """Return the hyperparameters that the user set, such as "10 trees, depth 1"; empty if there are none."""
    overrides = Hyperparameters("", settings.trees, settings.depth, settings.penalty)
    return _describe_hyperparameters(overrides) if overrides.overrides else ""


def _describe_hyperparameters(hyperparameters: Hyperparameters) -> str:
    texts = [_HYPERPARAMETER_FORMATS[name].format(value) for name, value in hyperparameters.overrides.items()]
    return ", ".join(texts) or "the defaults"


def build_table(rows: Iterable[dict[str, str]]) -> pd.DataFrame:
    """Return rows as a frame, without the columns that are entirely blank."""
    table = pd.DataFrame(list(rows)).fillna(BLANK)
    return table.loc[:, (table != BLANK).any()]
