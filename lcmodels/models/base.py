"""The input and output types that all models share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from msgspec import Struct, structs

from lcmodels.arrays import Array
from lcmodels.finance.servicing import NO_FEES, Servicing
from lcmodels.loans.columns import CUSTOM_PREFIX
from lcmodels.models.trees import bin_features
from lcmodels.preprocessing.encoder import FeatureMatrix
from lcmodels.preprocessing.extras import get_text_columns
from lcmodels.preprocessing.recipes import RecipeName
lazy from lcmodels.models.screening import ScreenedSet, screen_features

type OutputName = Literal["expected_return", "default_probability", "loss_given_default"]
type Scores = dict[OutputName, Array]  # one value per loan for each output

_MIN_REPAID_SAMPLE_SIZE = 50_000


class Hyperparameters(Struct, frozen=True):
    """The tunable parameters of one model. None selects the model's default."""

    model: str
    trees: int | None = None
    depth: int | None = None
    penalty: float | None = None  # L2
    leaf: float | None = None  # a tree's minimum leaf weight, as a multiple of the default
    layers: tuple[int, ...] | None = None  # units in each hidden layer
    neighbours: int | None = None

    @property
    def overrides(self) -> dict[str, Any]:
        """The parameters that are set, by name."""
        return {name: value for name, value in structs.asdict(self).items() if name != "model" and value is not None}


class Settings(Struct, frozen=True):
    """The parameters of one training run. None selects the recipe's or the model's default.

    Attributes:
        recipe: The preprocessing: "standard", "li-han" or "wu".
        models: The names of the models to train.
        split: Whether the holdout loans are the latest ones or a random sample.
        test_from: The first issue month of the holdout loans, such as "2011-12".
        seed: The random seed.
        trees: The number of trees in each tree model.
        depth: Their maximum depth.
        penalty: The L2 penalty of the logistic and ridge models.
        exclude: Columns that no model may read, in any spelling.
        extras: Additional features: "job-title", "description", "zip-income", "unemployment".
        tune: Whether to search hyperparameters on a validation split of the training loans.
        tune_seconds: The time after which that search starts no new trial.
        tuned: The result of that search.
    """

    recipe: RecipeName = "standard"
    models: tuple[str, ...] | None = None
    split: Literal["later", "random"] | None = None
    test_from: str | None = None
    seed: int = 0
    trees: int | None = None
    depth: int | None = None
    penalty: float | None = None
    exclude: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    tune: bool = False
    tune_seconds: float = 60
    tuned: tuple[Hyperparameters, ...] = ()

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The free-text columns that the reader must load for the extras."""
        return get_text_columns(self.extras)

    def get_hyperparameters(self, model: str) -> Hyperparameters:
        """Return the named model's hyperparameters. Those that the user set override tuned ones."""
        tuned = next((item for item in self.tuned if item.model == model), Hyperparameters(model))
        overrides = {name: value for name in ("trees", "depth", "penalty") if (value := getattr(self, name))}
        return structs.replace(tuned, **overrides)


@dataclass(frozen=True)
class TrainingSet:
    """Training loans and their features."""

    loans: pd.DataFrame
    features: FeatureMatrix
    settings: Settings
    as_of: float = float("inf")  # the month number at which outcomes are censored
    weight: Array | None = None  # one per loan
    servicing: Servicing = NO_FEES

    @property
    def labels(self) -> Array:
        """For each loan, 1.0 if it defaulted and 0.0 if it was repaid."""
        return self.loans["defaulted"].to_numpy(float)

    @property
    def has_custom_columns(self) -> bool:
        """Whether any feature comes from a custom column, for which the default hyperparameters may not suit."""
        return any(source.startswith(CUSTOM_PREFIX) for source in self.features.sources)

    @cached_property
    def case_control(self) -> TrainingSet:
        """All defaults, and a sample of the repaid loans that is weighted to represent all of them.

        Defaults carry most of the information, so trees fit as well on this, in half the time.
        """
        is_repaid = self.labels == 0
        share = max(_MIN_REPAID_SAMPLE_SIZE, 2 * int(np.sum(~is_repaid))) / is_repaid.sum()
        if share >= 1:
            return replace(self, weight=np.ones(len(is_repaid)))
        is_sampled = np.random.default_rng(self.settings.seed).random(len(is_repaid)) < share
        indices = np.flatnonzero(~is_repaid | is_sampled)
        return self.take(indices, weight=np.where(is_repaid[indices], 1 / share, 1))

    @cached_property
    def bins(self) -> Any:
        """The features as XGBoost's binned matrix, which all tree models share."""
        return bin_features(self.features)

    @cached_property
    def screened(self) -> ScreenedSet | None:
        """The result of screen_features, which the tree classifiers share."""
        return screen_features(self)

    def take(self, indices: Array, weight: Array | None = None) -> TrainingSet:
        """Return the loans at these indices, with new weights."""
        return replace(self, loans=self.loans.iloc[indices], features=self.features.take(indices), weight=weight)
