"""Score drivers: how much a loan's score differs from its score with one variable at the reference value."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.loans.columns import format_column_value, get_column_label
from lcmodels.models.competing_risks import CompetingRisks
from lcmodels.models.pipeline import FittedPipeline
from lcmodels.models.registry import MODEL_SPECS
from lcmodels.preprocessing.encoder import FeatureMatrix
from lcmodels.preprocessing.reference_values import substitute_reference_values
from lcmodels.progress import ProgressCallback, ignore_progress

_CANDIDATE_COUNT = 12  # Only the model's most important variables are tried.
_DRIVERS_PER_SIGN = 3
_MIN_EFFECT = 0.0002
_FINITE_DIFFERENCE_STEP = 0.2  # in the log default hazard
_GRADE_AND_RATE = ("sub_grade", "grade", "int_rate")  # These determine each other, so they are substituted together.


class ScoreDriver(NamedTuple):
    """One variable's value, and its effect on the expected return or, for a classifier, the repayment probability."""

    description: str
    effect: float

    @property
    def raises_score(self) -> bool:
        """Whether the effect is positive."""
        return self.effect > 0


class ScoreDrivers(NamedTuple):
    """The drivers of many loans. Each array has shape (loans, 2, 3): positive, then negative effects, largest first."""

    descriptions: list[str]
    description_indices: Array  # -1 where a loan has fewer drivers
    effects: Array

    def to_lists(self) -> list[list[ScoreDriver]]:
        """Return each loan's drivers."""
        return [
            [
                ScoreDriver(self.descriptions[index], float(effect))
                for index, effect in zip(indices.flat, effects.flat, strict=True)
                if index >= 0
            ]
            for indices, effects in zip(self.description_indices, self.effects, strict=True)
        ]

    def to_columns(self) -> dict[str, pd.api.extensions.ExtensionArray]:
        """Return the columns raised_by and lowered_by, in which each loan's descriptions are joined by "; "."""
        leading = pd.array([*self.descriptions, ""], dtype="str")
        trailing = pd.array([*(f"; {description}" for description in self.descriptions), ""], dtype="str")
        indices_by_sign = self.description_indices.transpose(1, 2, 0)
        return {
            name: sum(map(trailing.take, indices[1:]), start=leading.take(indices[0]))
            for name, indices in zip(("raised_by", "lowered_by"), indices_by_sign, strict=True)
        }


def get_feature_importance(pipeline: FittedPipeline, name: str) -> dict[str, float]:
    """Return each variable's share of the named model's total importance, in descending order, without zeros."""
    weights, columns = pipeline.models[name].importance, pipeline.encoder.columns
    return {columns[index]: float(weights[index] / weights.sum()) for index in np.argsort(-weights) if weights[index]}


def compute_score_drivers(
    pipeline: FittedPipeline,
    name: str,
    loans: pd.DataFrame,
    progress: ProgressCallback = ignore_progress,
    currency: str = "USD",
) -> ScoreDrivers:
    """Return, for each loan, up to three variables that raise the named model's score, and three that lower it."""
    loans = pipeline.encoder.add_extra_columns(loans)
    pricing = [column for column in _GRADE_AND_RATE if column in pipeline.encoder.columns and column in loans]
    others = [column for column in get_feature_importance(pipeline, name) if column in loans and column not in pricing]
    groups = [[column] for column in others[:_CANDIDATE_COUNT]]
    if pricing:  # An absent sub-grade is derived from the grade, so it is substituted too.
        groups.append(pricing + [column for column in _GRADE_AND_RATE if column not in pricing])
    batches = pipeline.map_batches(
        lambda batch: _select_largest_effects(_compute_effects(pipeline, name, batch, groups)),
        loans,
        progress,
        "Finding reasons",
    )
    group_indices, effects = map(np.concatenate, zip(*batches, strict=True))

    descriptions: list[str] = []
    description_indices = np.full(group_indices.shape, -1)
    for index, (column, *linked_columns) in enumerate(groups):
        cells = np.nonzero(group_indices == index)
        codes, values = pd.factorize(loans[column].iloc[cells[0]], use_na_sentinel=False)
        description_indices[cells] = len(descriptions) + codes
        label = get_column_label(column) + (" and its rate" if "int_rate" in linked_columns else "")
        descriptions += [f"{label}: {format_column_value(column, value, currency)}" for value in values.tolist()]
    return ScoreDrivers(descriptions, description_indices, effects)


def _select_largest_effects(effects: Array) -> tuple[Array, Array]:
    """Map effects of shape (groups, loans) to group indices (-1 for none) and effects, shaped as in ScoreDrivers."""
    effects = np.pad(effects.T, ((0, 0), (0, _DRIVERS_PER_SIGN)))
    order = np.argsort(effects)
    indices = np.stack([order[:, ::-1][:, :_DRIVERS_PER_SIGN], order[:, :_DRIVERS_PER_SIGN]], axis=1)
    largest = np.take_along_axis(effects[:, None], indices, axis=2)
    return np.where(largest * [[1], [-1]] > _MIN_EFFECT, indices, -1), largest


def _compute_effects(pipeline: FittedPipeline, name: str, loans: pd.DataFrame, groups: list[list[str]]) -> Array:
    """Return each score minus the score with a group of variables at its reference values. Shape: (groups, loans)."""
    model, output = pipeline.models[name].model, MODEL_SPECS[name].outputs[0]
    features = pipeline.encoder.transform(loans)
    margins, offsets = model.predict_margins(features), pipeline.get_missing_offsets(name, features)

    def compute_score(margins: Array, features: FeatureMatrix) -> Array:
        return model.compute_scores(margins + offsets, features)[output] * (1 if output == "expected_return" else -1)

    scores, effects = compute_score(margins, features), np.zeros((len(groups), len(loans)))
    hazard = model.default if isinstance(model, CompetingRisks) else None
    if hazard:  # The return is nearly linear in the default hazard ratio, so one more projection serves most variables.
        stepped_scores = compute_score(margins + np.array([[_FINITE_DIFFERENCE_STEP], [0]]), features)
        sensitivity = (scores - stepped_scores) / np.expm1(_FINITE_DIFFERENCE_STEP)
    for effect, group in zip(effects, groups, strict=True):
        with substitute_reference_values(pipeline.encoder, features, group) as reference:
            if hazard and {"int_rate", "term"}.isdisjoint(group):
                effect[:] = sensitivity * np.expm1(hazard.predict_margin(reference) - margins[0])
            else:
                effect[:] = scores - compute_score(model.predict_margins(reference), reference)
    return effects
