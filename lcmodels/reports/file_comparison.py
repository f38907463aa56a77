"""A comparison of two model files as text and tables, the same in the app and the terminal."""

import numpy as np
import pandas as pd

from lcmodels.evaluation.pool import FIT_MONTH
from lcmodels.formatting import format_count, format_percent, format_points, format_truncated_list
from lcmodels.loans.summary import FULLY_REALIZED_SHARE
from lcmodels.portfolio.comparison_result import ComparedModel, ModelComparison
from lcmodels.portfolio.pick_overlap import PickOverlap
from lcmodels.reports.scored_loans import build_loans_table
from lcmodels.reports.tables import BLANK, EDGE_LABEL, build_table, format_estimate, format_interval, get_model_title
from lcmodels.training.paired_scores import PairedScores
from lcmodels.training.point_in_time import SCORE

METHOD = (
    "Each file is represented by the model with which it ranks listings. Each loan is scored by that file's latest fit "
    "from before the loan was issued, so the newest fit of a file is tested only on loans issued after it.\n"
    "The interval of a difference is paired: both models are measured on the same resampled loans.\n"
    "Actual over expected defaults is 1 for a calibrated model, and above 1 for one that predicts too few defaults."
)


def describe_loans(comparison: ModelComparison) -> str:
    """Return a sentence on the loans that both models scored."""
    loans = format_count(comparison.loans, "simulated loan" if comparison.simulated else "loan")
    sentence = f"Both scored the same {loans}{f' issued {comparison.period}' if comparison.period else ''}"
    if comparison.cash_share is not None and comparison.cash_share < FULLY_REALIZED_SHARE:
        sentence += f" ({format_percent(comparison.cash_share, 0)} of cash flows realized, the rest projected)"
    return f"{sentence}. Their best deciles have {format_percent(comparison.top_decile_overlap, 0)} of loans in common."


def build_measures_table(comparison: ModelComparison) -> pd.DataFrame:
    """Return a row for each measure, with a column for each file and one for the paired difference."""
    old, new = comparison.models
    columns = {name: _format_measures(model) for name, model in comparison.models.items()}
    differences = {
        EDGE_LABEL: format_estimate(comparison.edge_difference, 2, is_signed=True, scale=100),
        "AUC of defaults": format_estimate(comparison.auc_difference, 3, is_signed=True),
    }
    rows = [
        [measure, columns[old][measure], columns[new][measure], differences.get(measure, "")]
        for measure in columns[old]
        if {columns[old][measure], columns[new][measure]} != {BLANK}
    ]
    return pd.DataFrame(rows, columns=["Measure (95% confidence interval)", old, new, f"{new} minus {old}"])


def build_vintage_table(comparison: ModelComparison) -> pd.DataFrame:
    """Return each vintage's fits, the ranking edge of each file, and their paired difference."""
    old, new = comparison.models
    return build_table(
        {"Vintage": vintage.name, "Loans": f"{vintage.loans:,}"}
        | {f"Fit of {name}": ", ".join(months) or BLANK for name, months in vintage.fits.items()}
        | {f"Ranking edge, {name}": format_points(edge) for name, edge in vintage.edges.items()}
        | {f"{new} minus {old}, points a year": format_interval(vintage.edge_difference)}
        for vintage in comparison.by_vintage
    )


def describe_pick_overlap(overlap: PickOverlap) -> str:
    """Return the overlap of two models' picks on a listing, as text."""
    listing = f"the {format_count(overlap.loans, 'loan')} in {format_truncated_list(overlap.files)}"
    sentences = [
        f"Of {listing}, each model's best decile holds {overlap.top_decile:,}, and "
        f"{overlap.top_decile_in_both:,} are in both."
    ]
    if overlap.selected_by_both is not None:
        counts = " and ".join(f"{name} selects {count:,}" for name, count in overlap.selected.items())
        sentences.append(f"At each file's default M, {counts}; both select {overlap.selected_by_both:,}.")
    if overlap.rank_correlation is not None:
        sentences.append(f"The rank correlation of their scores is {overlap.rank_correlation:.2f}.")
    return " ".join(sentences)


def build_paired_loans_table(paired: PairedScores) -> pd.DataFrame:
    """Return the compared loans with their outcomes, and each file's score and default probability."""
    columns = {
        f"{name} {column}": frame[column].to_numpy(np.float64)
        for name, frame in paired.scores.items()
        for column in (SCORE, "default_probability")
        if column in frame
    }
    loans = pd.concat([paired.loans.drop(columns=FIT_MONTH), pd.DataFrame(columns)], axis=1)
    return build_loans_table(loans, list(columns), paired.pool)


def _format_measures(model: ComparedModel) -> dict[str, str]:
    ratio = model.calibration.actual_over_expected if model.calibration else None
    month = model.provenance.data_through
    return {
        "Model": get_model_title(model.provenance.model or "") + (f", loans through {month}" if month else ""),
        EDGE_LABEL: format_estimate(model.edge, 2, is_signed=True, scale=100),
        "AUC of defaults": format_estimate(model.auc, 3),
        "Actual over expected defaults": format_estimate(ratio, 2),
        "Best decile, predicted return": format_percent(model.top_decile_predicted_return),
        "Best decile, realized and projected return": format_percent(model.top_decile_return),
    }
