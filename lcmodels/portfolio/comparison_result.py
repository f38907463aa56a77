"""The result of comparing two model files."""

from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct, to_builtins

from lcmodels.evaluation.pool import Estimate
from lcmodels.formatting import TableDisplayMixin
from lcmodels.portfolio.pick_overlap import PickOverlap
from lcmodels.training.provenance import Provenance

CURVE_SHARES = np.arange(1, 21) / 20
_MIN_ERROR_GAP = 0.005  # From this gap between two models' errors in predicted return, the conclusion gives both.


class Verdict(StrEnum):
    """The outcome of a comparison. The values are documented JSON."""

    NEW_BETTER = "new_better"
    OLD_BETTER = "old_better"
    NO_DIFFERENCE = "no_difference_shown"
    INCONCLUSIVE = "inconclusive"  # The file that did worse could only be tested through its holdout fit.
    IDENTICAL = "identical"


class Calibration(Struct, frozen=True):
    """Actual against predicted defaults. The fields are JSON keys."""

    actual_over_expected: Estimate
    predicted: list[float]  # The default rate of each quintile by lifetime default probability.
    actual: list[float]


class ComparedModel(Struct, frozen=True, kw_only=True):
    """One file's results. Returns are annualized fractions, and None without payment columns."""

    provenance: Provenance
    auc: Estimate
    calibration: Calibration | None  # None for a regressor.
    edge: Estimate | None = None  # The excess return over all loans.
    top_decile_return: float | None = None
    top_decile_predicted_return: float | None = None  # Only a cash-flow model predicts this return.
    returns: list[float] = []  # Of the top loans of each period, at each of CURVE_SHARES.


class VintageComparison(Struct, frozen=True):
    """One vintage's excess returns. The fields are JSON keys, and dictionaries are keyed by model file."""

    name: str
    loans: int
    fits: dict[str, list[str]]  # The months of the fits that scored it.
    edges: dict[str, float]
    edge_difference: Estimate


class ModelComparison(TableDisplayMixin, Struct, kw_only=True):
    """The result of `compare_models`. A difference is new minus old, with a paired 95% confidence interval."""

    verdict: Verdict
    models: dict[str, ComparedModel]  # By model file name: the old one, then the new one.
    loans: int
    period: str  # The range of issue months; empty if unknown.
    cash_share: float | None  # The realized share of cash flows.
    all_loans_return: float | None
    edge_difference: Estimate | None
    auc_difference: Estimate
    top_decile_overlap: float  # The share of one model's top decile that is also in the other's.
    by_vintage: list[VintageComparison]
    listing: PickOverlap | None = None
    simulated: bool
    notes: list[str]

    @property
    def conclusion(self) -> str:
        """The verdict and its evidence, as text."""
        old, new = self.models
        if self.verdict is Verdict.IDENTICAL:
            return f"No difference: {old} and {new} give every loan the same score."
        difference = self.edge_difference or self.auc_difference
        if self.verdict is Verdict.NO_DIFFERENCE:
            evidence = self._describe_difference(new, old, difference).removesuffix(".") + ", which may be chance."
            if self.auc_difference.low > 0 or self.auc_difference.high < 0:
                evidence += f" {new if self.auc_difference.value > 0 else old} has the higher AUC."
            return f"No difference shown. {evidence}{self._describe_prediction_errors()}"
        if difference.value < 0:
            old, new, difference = new, old, Estimate(-difference.value, -difference.high, -difference.low)
        evidence = self._describe_difference(new, old, difference)
        if self.verdict is Verdict.INCONCLUSIVE:
            return f"Inconclusive, as the current model of {old} cannot be tested on these loans. {evidence}"
        return f"Use {new}: it is better. {evidence}{self._describe_prediction_errors()}"

    def _describe_difference(self, first: str, second: str, difference: Estimate) -> str:
        scale, digits = (100, 2) if self.edge_difference else (1, 3)
        low, high = (f"{scale * bound:+z.{digits}f}".replace("-", "−") for bound in (difference.low, difference.high))
        size, interval = f"{scale * abs(difference.value):.{digits}f}", f"(95% confidence interval {low} to {high})"
        direction = "less" if difference.value < 0 else "more"
        if self.edge_difference:
            return f"The best loans of {first} returned {size} points a year {direction} than {second}'s {interval}."
        return f"The AUC of {first} is {size} {direction} than {second}'s {interval}."

    def _describe_prediction_errors(self) -> str:
        """Return a sentence, after a space, if one model predicted its best decile's return more closely."""
        errors = {
            name: abs(model.top_decile_predicted_return - model.top_decile_return)
            for name, model in self.models.items()
            if model.top_decile_predicted_return is not None and model.top_decile_return is not None
        }
        if len(errors) < 2 or np.ptp(list(errors.values())) < _MIN_ERROR_GAP:
            return ""
        (name, error), (_, other_error) = sorted(errors.items(), key=lambda item: item[1])
        return (
            f" {name} predicted its best decile's return more closely: within {100 * error:.1f} points, against "
            f"{100 * other_error:.1f}."
        )

    def summary(self) -> dict[str, Any]:
        """Return what `evaluate --json` prints for two models."""
        old, new = self.models
        return {"old": old, "new": new, "conclusion": self.conclusion} | to_builtins(self)

    def get_caption_and_table(self) -> tuple[str, pd.DataFrame]:
        """Return the notebook display: the conclusion, and each model's excess return, AUC and calibration."""
        rows = {
            name: {
                "edge": model.edge and model.edge.value,
                "auc": model.auc.value,
                "actual_over_expected": model.calibration and model.calibration.actual_over_expected.value,
            }
            for name, model in self.models.items()
        }
        return " ".join([self.conclusion, *self.notes]), pd.DataFrame.from_dict(rows, orient="index", dtype=float)
