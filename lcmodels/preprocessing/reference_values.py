"""Counterfactual features, in which some variables take their reference values."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from msgspec import structs

from lcmodels.preprocessing.encoder import Encoder, FeatureMatrix


@contextmanager
def substitute_reference_values(encoder: Encoder, features: FeatureMatrix, names: list[str]) -> Iterator[FeatureMatrix]:
    """Yield the features with the named variables at their reference values.

    The dependent columns of features are overwritten in place and restored on exit. A missing value stays missing,
    unless it has an indicator.
    """
    values = dict(features.variables)
    for variable in (variable for variable in encoder.variables if variable.name in names):
        stays_missing = np.isnan(values[variable.name]) & (not encoder.has_missing_indicator(variable))
        values[variable.name] = np.where(stays_missing, np.nan, variable.reference_value)
    if any(category.is_wide and category.variable in names for category in encoder.categorical_features):
        yield encoder.encode_variables(values)
        return

    numeric = encoder.numeric_features
    numeric_indices = [index for index, feature in enumerate(numeric) if feature.input_variables.intersection(names)]
    other_indices = [index for index in range(len(numeric), len(features.sources)) if features.sources[index] in names]
    partial_encoder = structs.replace(
        encoder,
        numeric_features=[numeric[index] for index in numeric_indices],
        categorical_features=[category for category in encoder.categorical_features if category.variable in names],
        missing_indicators=[indicator for indicator in encoder.missing_indicators if indicator.variable in names],
        imputer=None,
    )
    columns, indices = features.dense.T, numeric_indices + other_indices
    original, substituted = columns[indices], partial_encoder.encode_variables(values).dense.T
    columns[indices] = np.where(np.isnan(substituted), original, substituted)
    try:
        yield replace(features, variables=values)
    finally:
        columns[indices] = original
