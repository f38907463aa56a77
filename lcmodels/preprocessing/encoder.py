"""Encoder: the fitted, storable mapping from loans to a feature matrix. LoanEncoder fits it."""

import dataclasses
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy.sparse
from msgspec import Struct, field, structs

from lcmodels.arrays import Array, subsample_rows
from lcmodels.finance.schedule import compute_installment
from lcmodels.loans.book import append_columns
from lcmodels.loans.dates import get_listing_months, to_epoch_days
from lcmodels.preprocessing.extras import WORD_SCALE, FittedExtra
from lcmodels.preprocessing.imputer import Imputer, fit_imputer
from lcmodels.preprocessing.variables import Variable

type TransformName = Literal["plain", "dollars", "recent", "age", "rank", "days", "per_income", "payment_per_income"]
type VariableValues = dict[str, Array]  # variable name -> one value per loan

MAX_DENSE_LEVELS = 60
LISTING_MONTH = "listing_month"  # A key of VariableValues that is never a feature: it selects the Treasury yield.
TREASURY_YIELD = "treasury_yield"  # An optional column and key, never a feature: it overrides that selection.
_MIN_INCOME = 4_000


def _compute_log_income_ratio(dollars: Array, variables: VariableValues) -> Array:
    return np.log(dollars / np.maximum(variables["annual_inc"], _MIN_INCOME) + 0.01)


# Model files store these names, so never change a transform's arithmetic: add a new one.
TRANSFORMS: dict[TransformName, Callable[[Array, VariableValues], Array]] = {
    "plain": lambda values, _: values,
    "dollars": lambda values, _: np.log(values + 1000),
    "recent": lambda values, _: np.log1p(np.minimum(values, 120)),  # An event ten years ago counts as none.
    "age": lambda values, _: np.log1p(np.minimum(values, 480)),
    "rank": lambda values, _: np.log(values + 2),  # Risk rises fastest between the safest sub-grades.
    "days": lambda values, _: to_epoch_days(values),
    "per_income": _compute_log_income_ratio,
    "payment_per_income": lambda values, variables: _compute_log_income_ratio(
        12 * values * compute_installment(variables["int_rate"], variables["term"]), variables
    ),
}
_OTHER_INPUTS = {"per_income": ["annual_inc"], "payment_per_income": ["annual_inc", "int_rate", "term"]}


class NumericFeature(Struct):
    """A variable that is transformed, clipped to [low, high], filled and standardized, in that order."""

    variable: str
    transform: TransformName = field(name="form")
    low: float
    high: float
    fill_values: list[float] = field(name="fills")  # one value, or one per grade; empty if the imputer fills it
    mean: float
    scale: float
    asinh_params: tuple[float, float] | None = field(name="taper", default=None)  # (center, width) of tail compression

    @property
    def input_variables(self) -> set[str]:
        """The names of the variables that the feature depends on."""
        return {self.variable, *_OTHER_INPUTS.get(self.transform, ())}

    def encode(self, variables: VariableValues) -> Array:
        """Return the feature's value for each loan."""
        values = np.clip(TRANSFORMS[self.transform](variables[self.variable], variables), self.low, self.high)
        if self.fill_values:
            missing = np.flatnonzero(np.isnan(values))
            grades = np.nan_to_num(variables["grade"][missing]).astype(int) if len(self.fill_values) > 1 else 0
            values[missing] = np.take(self.fill_values, grades, mode="clip")
        if self.asinh_params:
            center, width = self.asinh_params
            values = np.arcsinh((values - center) / width)
        values -= self.mean
        values /= self.scale
        return values


class CategoricalFeature(Struct):
    """A one-hot encoding of the levels of a variable that have these codes."""

    variable: str
    codes: list[int]
    shares: list[float]  # The indicators of a missing or unseen level, which so scores like the average level.
    scales: list[float]

    @property
    def is_wide(self) -> bool:
        """Whether it has too many levels for dense indicators."""
        return len(self.codes) > MAX_DENSE_LEVELS

    def keep_codes(self, codes: list[int]) -> None:
        """Remove the indicators of all other codes, in place."""
        indices = [self.codes.index(code) for code in codes]
        self.shares, self.scales = [self.shares[i] for i in indices], [self.scales[i] for i in indices]
        self.codes = codes

    def encode_sparse(self, codes: Array) -> Any:
        """Return the scaled indicators of each loan's code, as a sparse matrix of shape (loans, levels)."""
        level_indices = pd.Index(self.codes, dtype=float).get_indexer(codes)
        rows = np.flatnonzero(level_indices >= 0).astype(np.int32)
        columns = level_indices[rows].astype(np.int32)
        values = (1 / np.array(self.scales, dtype=np.float32))[columns]
        return scipy.sparse.csr_array((values, (rows, columns)), shape=(len(codes), len(self.codes)))


class MissingIndicator(Struct):
    """An indicator that a variable is missing, or equals a missing-value code such as -9999."""

    variable: str
    code: float | None  # None indicates NaN
    share: float  # of the training loans

    def get_mask(self, variables: VariableValues) -> Array:
        """Return a mask of the indicated loans."""
        values = variables[self.variable]
        return np.isnan(values) if self.code is None else values == self.code

    def encode(self, variables: VariableValues) -> Array:
        """Return the centered indicator. Its step is 2, like a standardized number's from low to high."""
        return 2 * (self.get_mask(variables) - self.share)


@dataclasses.dataclass(frozen=True)
class FeatureMatrix:
    """Encoded loans. Trees read only `dense`, in which a wide category, such as the zip code, is one ordinal column."""

    dense: Array  # (loans, features)
    sparse: Any  # (loans, indicators) of the wide categories
    variables: VariableValues
    sources: list[str]  # the variable of each dense column
    levels: dict[int, str] = dataclasses.field(default_factory=dict)  # dense column index -> the level it indicates

    @cached_property
    def combined(self) -> Any:
        """The dense and then the sparse columns, as one matrix. It is sparse if there are sparse columns."""
        if not self.sparse.shape[1]:
            return self.dense
        batches = map(scipy.sparse.csr_array, np.array_split(self.dense, len(self.dense) // 20_000 + 1))
        return scipy.sparse.hstack([scipy.sparse.vstack(list(batches)), self.sparse], format="csr")

    def dot(self, weights: Array) -> Array:
        """Return `combined @ weights`, without building `combined`."""
        dense_count = self.dense.shape[1]
        return self.dense @ weights[:dense_count] + self.sparse @ weights[dense_count:]

    def take(self, indices: Array) -> FeatureMatrix:
        """Return the rows at these indices."""
        variables = {name: values[indices] for name, values in self.variables.items()}
        return dataclasses.replace(self, dense=self.dense[indices], sparse=self.sparse[indices], variables=variables)


class Encoder(Struct):
    """A fitted encoding. `read_variables` maps loans to variables, `encode` those to features; `transform` is both."""

    variables: list[Variable]
    numeric_features: list[NumericFeature] = field(name="numbers")
    categorical_features: list[CategoricalFeature] = field(name="categories")
    removed_columns: dict[str, str] = field(name="removed")  # column or feature name -> a RemovalReason's value
    missing_indicators: list[MissingIndicator] = field(name="flags", default_factory=list)
    imputer: Imputer | None = None
    extras: list[FittedExtra] = []  # Their variables are derived from a column, and are not columns of the loans.

    @property
    def columns(self) -> list[str]:
        """The names of the variables."""
        return [variable.name for variable in self.variables]

    @property
    def source_columns(self) -> dict[str, str]:
        """For each variable, the column of the loans that it is read or derived from."""
        derived = {name: extra.column for extra in self.extras for name in extra.variables}
        return {name: derived.get(name, name) for name in self.columns}

    @property
    def levels(self) -> dict[str, list[str]]:
        """For each variable, its levels; empty for a numeric one."""
        return {variable.name: variable.levels or [] for variable in self.variables}

    @property
    def feature_names(self) -> list[str]:
        """A unique name for each dense feature, and then for each sparse one."""
        dense = [
            feature.variable + ("" if feature.transform == "plain" else f" ({feature.transform})")
            for feature in self.numeric_features
        ]
        sparse, levels = [], self.levels
        for category in self.categorical_features:
            indicators = [f"{category.variable}={levels[category.variable][code]}" for code in category.codes]
            dense += [category.variable] if category.is_wide else indicators
            sparse += indicators if category.is_wide else []
        for indicator in self.missing_indicators:
            dense.append(indicator.variable + (" is missing" if indicator.code is None else f"={indicator.code:.0f}"))
        return dense + sparse

    def has_missing_indicator(self, variable: Variable) -> bool:
        """Return whether a feature indicates that the variable is NaN."""
        return any(item.variable == variable.name and item.code is None for item in self.missing_indicators)

    def fit_imputer(self, loans: pd.DataFrame) -> Encoder:
        """Return a copy that imputes a missing number from the loan's other features, fitted on loans.

        Each feature is standardized on its non-missing values, or fill values would shrink a sparse column's scale.
        """
        numeric = [structs.replace(feature, fill_values=[], mean=0.0, scale=1.0) for feature in self.numeric_features]
        encoder = structs.replace(self, numeric_features=numeric)
        matrix = encoder.encode(encoder.read_variables(loans)).dense.T
        word_variables = {name for extra in self.extras if extra.vocabulary for name in extra.variables}
        for feature, row in zip(numeric, matrix, strict=False):
            if feature.variable in word_variables:
                feature.mean, feature.scale = float(np.nanmean(row)), WORD_SCALE
            elif len(observed := row[~np.isnan(row)].astype(float)):
                feature.mean, feature.scale = float(observed.mean()), float(observed.std()) if np.ptp(observed) else 1.0
            row[:] = (row - feature.mean) / feature.scale
        encoder.imputer = fit_imputer(matrix)
        return encoder

    def find_missing_columns(self, loans: pd.DataFrame) -> list[str]:
        """Return the columns that have no value in loans, but had one in over 10% of the training loans."""
        sample = self.add_extra_columns(subsample_rows(loans, 20_000)) if self.extras else loans
        expected, sources = (
            [variable for variable in self.variables if variable.missing_share < 0.9],
            self.source_columns,
        )
        missing = [sources[variable.name] for variable in expected if np.isnan(variable.read(sample)).all()]
        return list(dict.fromkeys(missing))

    def add_extra_columns(self, loans: pd.DataFrame) -> pd.DataFrame:
        """Return loans with a column for each variable of the extras."""
        pending = [extra for extra in self.extras if extra.variables[0] not in loans]
        columns = {name: values for extra in pending for name, values in extra.compute_variables(loans).items()}
        return append_columns(loans, columns) if columns else loans

    def read_variables(self, loans: pd.DataFrame) -> Array:
        """Return the variables' values, of shape (variables, loans)."""
        loans = self.add_extra_columns(loans)
        values = np.empty((len(self.variables), len(loans)))
        for row, variable in zip(values, self.variables, strict=True):
            row[:] = variable.read(loans)
        return values

    def transform(self, loans: pd.DataFrame) -> FeatureMatrix:
        """Return the features of a book's loans."""
        loans = self.add_extra_columns(loans)
        absent_columns = frozenset(self.columns) - set(loans) - {"sub_grade"}
        features = self.encode(self.read_variables(loans), absent_columns, get_listing_months(loans))
        if TREASURY_YIELD in loans:
            features.variables[TREASURY_YIELD] = loans[TREASURY_YIELD].to_numpy(float)
        return features

    def encode(
        self, variables: Array, absent_columns: frozenset[str] = frozenset(), listing_months: Array | None = None
    ) -> FeatureMatrix:
        """Return the features of an array of shape (variables, loans).

        absent_columns are those that the file lacks entirely. They encode as average, whatever a missing value means.
        """
        months = np.full(variables.shape[1], np.nan) if listing_months is None else listing_months
        values = dict(zip(self.columns, variables, strict=True)) | {LISTING_MONTH: months}
        return self.encode_variables(values, absent_columns)

    def encode_variables(self, values: VariableValues, absent_columns: frozenset[str] = frozenset()) -> FeatureMatrix:
        """Return the features of values by variable name. absent_columns is as in `encode`."""
        loan_count = len(values[LISTING_MONTH])
        sources = [feature.variable for feature in self.numeric_features]
        for category in self.categorical_features:
            sources += [category.variable] * (1 if category.is_wide else len(category.codes))
        sources += [indicator.variable for indicator in self.missing_indicators]
        dense = np.empty((len(sources), loan_count), dtype=np.float32)
        for row, feature in zip(dense, self.numeric_features, strict=False):
            is_absent = feature.variable in absent_columns and len(feature.fill_values) == 1
            row[:] = 0 if is_absent else feature.encode(values)
        sparse_blocks = [scipy.sparse.csr_array((loan_count, 0), dtype=np.float32)]
        index, levels, indicated_levels = len(self.numeric_features), self.levels, {}
        for category in self.categorical_features:
            codes = values[category.variable]
            is_unknown = ~(codes >= 0)
            unknown_indices = np.flatnonzero(is_unknown)
            if category.is_wide:
                dense[index] = np.where(is_unknown, 0, codes / max(category.codes) - 0.5)
                sparse_blocks.append(category.encode_sparse(codes))
                index += 1
                continue
            for code, share, scale in zip(category.codes, category.shares, category.scales, strict=True):
                np.multiply(codes == code, np.float32(1 / scale), out=dense[index])
                dense[index, unknown_indices] = share / scale
                indicated_levels[index] = levels[category.variable][code]
                index += 1
        for row, indicator in zip(dense[index:], self.missing_indicators, strict=True):
            row[:] = 0 if indicator.variable in absent_columns else indicator.encode(values)
        if self.imputer:
            self.imputer.fill(dense)
        sparse = scipy.sparse.hstack(sparse_blocks, format="csr")
        return FeatureMatrix(dense.T, sparse, values, sources, indicated_levels)
