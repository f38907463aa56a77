"""The calibration and drift tables of a model card. Training computes them, so a card needs only the model file."""

import numpy as np
import pandas as pd
from msgspec import Struct, field

from lcmodels.evaluation.curves import ACTUAL_DEFAULTS, EXPECTED_DEFAULTS
from lcmodels.evaluation.intervals import Z_95, compute_default_rate_margin, floor_return_margin
from lcmodels.evaluation.pool import FIT_MONTH
from lcmodels.evaluation.walk_forward_result import get_probability_column
from lcmodels.loans.dates import format_issue_period
from lcmodels.loans.payments import compute_nar
from lcmodels.loans.summary import assign_groups
from lcmodels.models.registry import MODEL_SPECS
from lcmodels.preprocessing.drift import Drift

MIN_CALIBRATION_GROUP_SIZE = 30  # A smaller group is too noisy, and could identify its borrowers.
SELECTED_SHARE = 0.1
OTHER_GROUP_NAME = (
    "Others"  # The name of the group that merges small groups. Model files store it, so it cannot be reworded.
)
_MAX_DRIFT_COLUMNS = 8
_QUINTILE_LABELS = ["Best fifth", "Second", "Third", "Fourth", "Worst fifth"]


class GroupCalibration(Struct):
    """The predicted and actual outcomes of one group of loans."""

    name: str
    loans: int
    predicted: float  # The mean default probability or, for a regressor, the mean NAR.
    actual: float
    margin: float  # Z_95 times the sample standard error of actual - predicted. Report compute_margin instead.
    selected: float  # The share of the group's loans that are in the top decile by score.


class ModelDiagnostics(Struct):
    """The calibration and drift of one model, on loans that it did not train on."""

    loans: int
    period: str  # The range of issue months; empty if unknown.
    # If True, the loans are the walk-forward backtest's, counted for the months observed; else the holdout test's.
    is_walk_forward: bool = field(name="is_record")
    groups: dict[str, list[GroupCalibration]]  # By score, and by each of grade, issue_d and addr_state that exists.
    drift: list[Drift]  # The columns that shifted most from the training loans to the newest loans.


def compute_diagnostics(name: str, loans: pd.DataFrame, drift: list[Drift]) -> ModelDiagnostics:
    """Compute the named model's calibration by group.

    Args:
        loans: The scored loans of a walk-forward backtest or a holdout test.
        drift: The drift of every column, largest first.
    """
    is_walk_forward = EXPECTED_DEFAULTS in loans
    if is_walk_forward:
        predicted, actual = loans[EXPECTED_DEFAULTS], loans[ACTUAL_DEFAULTS]
    elif MODEL_SPECS[name].target == "nar":
        predicted, actual = loans[name], compute_nar(loans)
    else:
        predicted, actual = loans[get_probability_column(name)], loans["defaulted"]
    score = loans[name] if name in loans else -loans[get_probability_column(name)]
    rank = score.groupby(loans[FIT_MONTH] if is_walk_forward else np.zeros(len(loans))).rank(pct=True, ascending=False)
    table = pd.DataFrame({"predicted": predicted, "actual": actual, "selected": rank <= SELECTED_SHARE}, dtype=float)
    table["residual"] = table["actual"] - table["predicted"]
    groupings = {"score": pd.cut(rank, np.linspace(0, 1, 6), labels=_QUINTILE_LABELS).array} | {
        column: assign_groups(loans, column) for column in ("grade", "issue_d", "addr_state") if column in loans
    }
    return ModelDiagnostics(
        loans=len(loans),
        period=format_issue_period(loans),
        is_walk_forward=is_walk_forward,
        groups={column: _aggregate_groups(table, grouping) for column, grouping in groupings.items()},
        drift=drift[:_MAX_DRIFT_COLUMNS],
    )


def compute_margin(name: str, diagnostics: ModelDiagnostics, group: GroupCalibration) -> float:
    """Return the 95% margin of group.actual - group.predicted for the named model, from the stored totals."""
    if MODEL_SPECS[name].target == "nar":
        return float(floor_return_margin(group.margin, group.loans))
    return compute_default_rate_margin(group.predicted, group.actual, group.loans, diagnostics.is_walk_forward)


def _aggregate_groups(table: pd.DataFrame, grouping: pd.Categorical) -> list[GroupCalibration]:
    """Average table by group. Small groups and ungrouped loans are merged into a last group, OTHERS."""
    has_outcome, names = table["actual"].notna().to_numpy(), [*map(str, grouping.categories), OTHER_GROUP_NAME]
    codes = grouping.codes[has_outcome]
    large_codes = np.flatnonzero(np.bincount(codes[codes >= 0]) >= MIN_CALIBRATION_GROUP_SIZE)
    if not len(large_codes):
        return []
    grouped = table[has_outcome].groupby(np.where(np.isin(codes, large_codes), codes, len(names) - 1))
    means, sizes = grouped[["predicted", "actual", "selected"]].mean(), grouped.size()
    margins = Z_95 * grouped["residual"].sem()
    return [
        GroupCalibration(name=names[code], loans=int(size), margin=float(margins[code]), **means.loc[code].to_dict())
        for code, size in sizes[sizes >= MIN_CALIBRATION_GROUP_SIZE].items()
    ]
