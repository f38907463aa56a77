"""Recipes: which columns become which features, and how missing values are filled."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from lcmodels.arrays import Array, subsample_rows
from lcmodels.exceptions import InputError
from lcmodels.loans.columns import COLUMNS, CUSTOM_PREFIX, PRICING_COLUMNS, FillRule, Unit
from lcmodels.preprocessing.collinearity import select_by_vif
from lcmodels.preprocessing.custom_columns import (
    MIN_ROW_COUNT,
    fit_custom_categorical_features,
    fit_custom_numeric_feature,
    fit_custom_variable,
    fit_missing_indicators,
)
from lcmodels.preprocessing.encoder import (
    TRANSFORMS,
    CategoricalFeature,
    Encoder,
    NumericFeature,
    TransformName,
    VariableValues,
)
from lcmodels.preprocessing.exclusion import RemovalReason
from lcmodels.preprocessing.extras import EXTRAS, WORD_SCALE, FittedExtra, fit_extra
from lcmodels.preprocessing.variables import Variable, fit_variable

type RecipeName = Literal["standard", "li-han", "wu"]


@dataclass(frozen=True)
class Recipe:
    """A preprocessing method, with its default models and holdout split."""

    description: str
    models: tuple[str, ...]
    split: Literal["later", "random"]
    test_share: float
    skipped_columns: tuple[str, ...]
    min_level_count: int = 1  # loans that a category's level needs for an indicator
    max_levels: int = 60


RECIPES: dict[RecipeName, Recipe] = {
    "standard": Recipe(
        "Ours: ratios and logarithms of the listing's columns, tested on later loans.",
        (
            "logistic",
            "forest-classifier",
            "xgboost-classifier",
            "ridge",
            "forest-regressor",
            "xgboost-regressor",
            "cashflow",
        ),
        split="later",
        test_share=0.3,
        skipped_columns=("zip_code", "fico_range_high"),
        min_level_count=20,
    ),
    "li-han": Recipe(
        "Li and Han (2018): their fills, zip codes, no grade, and a random 70/30 split.",
        (
            "logistic",
            "network-classifier",
            "forest-classifier",
            "linear",
            "ridge",
            "network-regressor",
            "forest-regressor",
        ),
        split="random",
        test_share=0.3,
        skipped_columns=("grade", "sub_grade"),
        max_levels=1000,
    ),
    "wu": Recipe(
        "Wu (2022): mean fill, constant and collinear columns dropped, and a random 80/20 split.",
        ("forest-classifier", "xgboost-classifier"),
        split="random",
        test_share=0.2,
        skipped_columns=("zip_code",),
    ),
}

_MAX_SAMPLE_SIZE = 100_000  # enough loans for means and quantiles
_GRADE_PRIOR_WEIGHT = 30  # the weight, in loans, of the overall mean in each grade's fill value


def fit_encoder(loans: pd.DataFrame, columns: list[str], recipe_name: RecipeName) -> Encoder:
    """Learn levels, fill values and scales, for LoanEncoder.fit. Only columns, which may name extras, are encoded."""
    recipe, is_standard, is_li_han = RECIPES[recipe_name], recipe_name == "standard", recipe_name == "li-han"
    row_count, sample = len(loans), subsample_rows(loans, _MAX_SAMPLE_SIZE)
    custom_columns = {name for name in columns if is_standard and name.startswith(CUSTOM_PREFIX)}
    removed = {name: RemovalReason.SKIPPED_BY_RECIPE.value for name in columns if name in recipe.skipped_columns}
    variables = [
        fit_custom_variable(sample, name, row_count)
        if name in custom_columns
        else fit_variable(
            sample, name, min_level_count=recipe.min_level_count, max_levels=recipe.max_levels, as_age=not is_li_han
        )
        for name in columns
        if name not in removed and name not in EXTRAS
    ]
    values = {variable.name: variable.read(sample) for variable in variables}
    min_value_count = min(500, len(sample) / 2) if is_standard else len(sample) / 2 if is_li_han else 1
    numeric: list[NumericFeature] = []
    categorical: list[CategoricalFeature] = []
    for variable in variables:
        name, is_custom = variable.name, variable.name in custom_columns
        observed = values[name][~np.isnan(values[name])]
        if len(observed) < (MIN_ROW_COUNT if is_custom else min_value_count):
            removed[name] = (RemovalReason.MOSTLY_EMPTY if len(observed) else RemovalReason.EMPTY).value
        elif observed.min() == observed.max():
            removed[name] = RemovalReason.CONSTANT.value
        elif is_custom and variable.levels is not None:
            categorical += fit_custom_categorical_features(variable)
        elif is_custom:
            numeric.append(_standardize_feature(fit_custom_numeric_feature(name, values[name]), values))
        elif variable.levels is not None:
            categorical.append(_make_categorical_feature(variable, standardize=is_li_han))
        else:
            transforms = _select_transforms(variable, values, recipe_name)
            numeric += [_fit_numeric_feature(variable, transform, values, recipe_name) for transform in transforms]
    indicators = fit_missing_indicators([item for item in variables if item.name in custom_columns], values)
    if not (numeric or categorical or indicators):
        raise InputError("No column varies from loan to loan, so there is nothing to learn from. Add more columns.")
    encoder = Encoder(variables, numeric, categorical, removed, indicators)
    if recipe_name == "wu":
        _drop_collinear_features(encoder, np.array(list(values.values())))
    # Payment schedules and fill values need the pricing columns, even if no feature is made from them.
    required = set(PRICING_COLUMNS).union(
        *(feature.input_variables for feature in encoder.numeric_features),
        [feature.variable for feature in encoder.categorical_features],
        [indicator.variable for indicator in indicators],
    )
    encoder.variables = [variable for variable in variables if variable.name in required]
    for name in EXTRAS:
        if name in columns:
            _add_extra(encoder, fit_extra(name, sample), sample)
    return encoder


def _add_extra(encoder: Encoder, extra: FittedExtra, loans: pd.DataFrame) -> None:
    """Append a variable and a feature to encoder for each of the extra's variables that is not constant."""
    derived = pd.DataFrame(extra.compute_variables(loans))
    varying_columns = derived.columns[derived.nunique() > 1]
    if varying_columns.empty:
        encoder.removed_columns[EXTRAS[extra.name].title] = RemovalReason.TOO_FEW.value
        return
    encoder.extras.append(extra)
    for name in varying_columns:
        variable = fit_variable(derived, name, min_level_count=1, max_levels=0, as_age=False)
        values = derived[name].to_numpy()
        if extra.vocabulary:
            mean = float(values.mean())
            feature = NumericFeature(name, "plain", 0.0, 1.0, [mean], mean=mean, scale=WORD_SCALE)
        else:
            feature = _fit_numeric_feature(variable, "plain", {name: values}, "standard")
        encoder.variables.append(variable)
        encoder.numeric_features.append(feature)


def _select_transforms(variable: Variable, values: VariableValues, recipe_name: RecipeName) -> list[TransformName]:
    """Return one transform for each feature to make from a numeric variable."""
    column = COLUMNS.get(variable.name)
    if column is None or recipe_name != "standard":
        return ["days" if column and column.unit is Unit.DATE and not variable.is_age else "plain"]
    if column.name == "grade":
        return [] if "sub_grade" in values else ["plain"]
    if column.name == "sub_grade":
        return ["plain", "rank"]
    if column.unit is Unit.DATE or column.name.startswith("mo_sin"):
        return ["age"]
    if column.unit is not Unit.DOLLARS:
        return ["recent" if column.fill is FillRule.NEVER else "plain"]
    transforms: list[TransformName] = ["dollars"]
    if "annual_inc" in values and column.name in ("loan_amnt", "revol_bal"):
        transforms.append("per_income")
    if {"annual_inc", "int_rate", "term"} <= set(values) and column.name == "loan_amnt":
        transforms.append("payment_per_income")
    return transforms


def _fit_numeric_feature(
    variable: Variable, transform: TransformName, values: VariableValues, recipe_name: RecipeName
) -> NumericFeature:
    transformed = TRANSFORMS[transform](values[variable.name], values)
    finite = transformed[np.isfinite(transformed)] if np.isfinite(transformed).any() else np.zeros(1)
    low, high, mean = float(finite.min()), float(finite.max()), float(finite.mean())
    fill_values = [mean]
    if recipe_name == "standard":
        if variable.name not in PRICING_COLUMNS:
            low, high = np.quantile(finite, [0.002, 0.998]).tolist()
        fill_values = _compute_grade_means(np.clip(transformed, low, high), values.get("grade"))
    elif recipe_name == "li-han":
        if np.isinf(transformed).any():  # Infinity means "never" in a months-since column.
            high *= 5
        if variable.name in COLUMNS:
            # If no training value was missing, the model has learned no meaning for one.
            rule = COLUMNS[variable.name].fill if variable.missing_share else FillRule.MEAN
            fill_values = [{FillRule.ZERO: 0.0, FillRule.MEAN: mean, FillRule.NEVER: high}[rule]]
    feature = NumericFeature(variable.name, transform, low, high, fill_values, mean=0.0, scale=1.0)
    return _standardize_feature(feature, values)


def _standardize_feature(feature: NumericFeature, values: VariableValues) -> NumericFeature:
    encoded = feature.encode(values)
    feature.mean, feature.scale = float(encoded.mean()), float(encoded.std()) if np.ptp(encoded) else 1.0
    return feature


def _compute_grade_means(values: Array, grades: Array | None) -> list[float]:
    """Return each grade's mean, shrunk towards the overall mean; only the latter if there are no grades."""
    is_observed = ~np.isnan(values)
    overall_mean = float(values[is_observed].mean()) if is_observed.any() else 0.0
    if grades is None:
        return [overall_mean]
    groups, grade_count = np.nan_to_num(grades[is_observed]).astype(int), int(np.nan_to_num(grades).max()) + 1
    totals, counts = np.bincount(groups, values[is_observed], grade_count), np.bincount(groups, minlength=grade_count)
    return ((totals + _GRADE_PRIOR_WEIGHT * overall_mean) / (counts + _GRADE_PRIOR_WEIGHT)).tolist()


def _make_categorical_feature(variable: Variable, standardize: bool) -> CategoricalFeature:
    shares = np.array(variable.shares[1:])
    scales = np.sqrt(np.maximum(shares * (1 - shares), 1e-6)) if standardize else np.ones(len(shares))
    return CategoricalFeature(variable.name, list(range(len(shares))), shares.tolist(), scales.tolist())


def _drop_collinear_features(encoder: Encoder, variables: Array) -> None:
    """Remove from encoder the numeric features and indicators that select_by_vif rejects."""
    is_selected, levels = iter(select_by_vif(encoder.encode(variables).dense)), encoder.levels
    dropped = [feature.variable for feature in encoder.numeric_features if not next(is_selected)]
    encoder.numeric_features = [feature for feature in encoder.numeric_features if feature.variable not in dropped]
    for category in encoder.categorical_features:
        name, codes = category.variable, [code for code in category.codes if next(is_selected)]
        dropped += [f"{name} = {levels[name][code]}" for code in category.codes if code not in codes]
        category.keep_codes(codes)
    encoder.categorical_features = [category for category in encoder.categorical_features if category.codes]
    encoder.removed_columns |= dict.fromkeys(dropped, RemovalReason.COLLINEAR.value)
