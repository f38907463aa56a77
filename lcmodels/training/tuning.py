"""Hyperparameter search over a few candidates per model, scored on a validation subset of the training loans."""

import time
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct, field, structs

from lcmodels.arrays import Array, subsample_rows
from lcmodels.evaluation.metrics import compute_auc, compute_regression_metrics
from lcmodels.loans.dates import format_issue_period
from lcmodels.loans.payments import compute_nar
from lcmodels.models.base import Hyperparameters, Settings, TrainingSet
from lcmodels.models.blend import MEMBERS
from lcmodels.models.registry import MODEL_SPECS
from lcmodels.models.validation_split import split_validation_set
from lcmodels.progress import ProgressCallback, ignore_progress
lazy from lcmodels.preprocessing.loan_encoder import LoanEncoder

_MAX_SUBSET_SIZE = 100_000  # Loans in each of the training and validation subsets.

_PENALTY_GRID = [{"penalty": penalty} for penalty in (300.0, 10.0, 3_000.0, 1.0, 30_000.0)]
_BOOSTING_GRID: list[dict[str, Any]] = [{"depth": 2}, {"depth": 6}, {"trees": 100}, {"trees": 500}, {"leaf": 5.0}]
_FOREST_GRID: list[dict[str, Any]] = [{"leaf": 4.0}, {"depth": 16, "leaf": 0.2}, {"depth": 6}, {"trees": 300}]
_NETWORK_GRID = [{"layers": layers} for layers in ((10,), (32, 16), (64,))]
# The most promising candidates come first. The cash-flow model is not tuned, because its walk-forward backtest would
# then be measured on the loans that tuned it.
_PARAMETER_GRIDS: dict[str, list[dict[str, Any]]] = {
    "logistic": _PENALTY_GRID,
    "ridge": _PENALTY_GRID,
    "knn-classifier": [{"neighbours": count} for count in (8, 64, 3, 200)],
    "xgboost-classifier": _BOOSTING_GRID,
    "xgboost-regressor": _BOOSTING_GRID,
    "forest-classifier": _FOREST_GRID,
    "forest-regressor": _FOREST_GRID,
    "network-classifier": _NETWORK_GRID,
    "network-regressor": _NETWORK_GRID,
}


class Trial(Struct):
    """One candidate's metrics on the validation loans."""

    hyperparameters: Hyperparameters = field(name="tried")
    loss: float  # A classifier's log loss, or a regressor's mean squared error.
    auc: float | None = None
    r2: float | None = None
    chosen: bool = False


class TuningResult(Struct):
    """The trials of a search. Each model's first trial has its default hyperparameters."""

    validation: str  # A description of the validation loans.
    trials: list[Trial]
    untried: int  # The number of candidates skipped after the timeout.

    @property
    def chosen(self) -> tuple[Hyperparameters, ...]:
        """The selected hyperparameters of each model."""
        return tuple(trial.hyperparameters for trial in self.trials if trial.chosen)

    def select_model(self, name: str) -> TuningResult:
        """Return a copy with only the trials of the named model or, for a blend, of its members."""
        names = _add_blend_members([name])
        return structs.replace(self, trials=[trial for trial in self.trials if trial.hyperparameters.model in names])

    def summary(self) -> dict[str, Any]:
        """Return the trials under their JSON keys. A trial's settings are those that differ from the defaults."""
        trials = [
            {"model": trial.hyperparameters.model, "settings": trial.hyperparameters.overrides}
            | {"loss": trial.loss, "auc": trial.auc, "r2": trial.r2, "chosen": trial.chosen}
            for trial in self.trials
        ]
        return {"validation": self.validation, "trials": trials, "untried": self.untried}

    @property
    def description(self) -> str:
        """A caption that says how the trials were compared."""
        if not self.trials:
            return "Nothing was tuned: none of these models has settings to search."
        timeout_note = f" Time ran out with {self.untried} more to try." if self.untried else ""
        return (
            f"Settings were judged on {self.validation}; no test loan had a say. The usual settings stay unless "
            f"others lower the loss by more than its standard error.{timeout_note}"
        )


def tune_hyperparameters(
    names: list[str],
    loans: pd.DataFrame,
    columns: list[str],
    settings: Settings,
    progress: ProgressCallback = ignore_progress,
) -> TuningResult:
    """Search the named models' hyperparameters until settings.tune_seconds pass. loans must exclude the test loans."""
    deadline = time.monotonic() + settings.tune_seconds
    is_validation, is_split_by_time = split_validation_set(loans, settings)
    subsets = [
        loans.iloc[subsample_rows(np.flatnonzero(mask), _MAX_SUBSET_SIZE)] for mask in (~is_validation, is_validation)
    ]
    encoder = LoanEncoder(columns=columns, recipe=settings.recipe).fit(subsets[0]).encoder_
    training, validation = (
        TrainingSet(subset, encoder.encode(encoder.read_variables(subset)), settings) for subset in subsets
    )

    # Interleave the models' candidates, so that every model has some trials at the timeout.
    grids = [_list_candidates(name, settings) for name in _PARAMETER_GRIDS if name in _add_blend_members(names)]
    queue = [candidate for candidates in zip_longest(*grids) for candidate in candidates if candidate]
    results_by_model: dict[str, list[tuple[Trial, Array]]] = {}
    for index, candidate in enumerate(queue):
        if index and time.monotonic() > deadline:
            break
        progress(index / len(queue), f"Tuning: {MODEL_SPECS[candidate.model].title}")
        results_by_model.setdefault(candidate.model, []).append(_run_trial(candidate, training, validation))
    for results in results_by_model.values():
        _select_best_trial(results).chosen = True

    trials = [trial for results in results_by_model.values() for trial, _ in results]
    if is_split_by_time:
        description = f"the latest {len(subsets[1]):,} training loans, issued {format_issue_period(subsets[1])}"
    else:
        description = f"a random {len(subsets[1]):,} of the training loans"
    return TuningResult(description, trials, untried=len(queue) - len(trials))


def _add_blend_members(names: list[str]) -> list[str]:
    """Append the blend's members if names has the blend, which is tuned through them."""
    return [*names, *MEMBERS] if "blend-classifier" in names else names


def _list_candidates(name: str, settings: Settings) -> list[Hyperparameters]:
    """Return the defaults followed by the named model's grid. Values that the user set override the grid's."""
    grid = [Hyperparameters(name, **overrides) for overrides in [{}, *_PARAMETER_GRIDS[name]]]
    return list(dict.fromkeys(structs.replace(settings, tuned=(point,)).get_hyperparameters(name) for point in grid))


def _run_trial(candidate: Hyperparameters, training: TrainingSet, validation: TrainingSet) -> tuple[Trial, Array]:
    """Fit candidate, and return its trial and its loss on each validation loan."""
    spec, settings = MODEL_SPECS[candidate.model], structs.replace(training.settings, tuned=(candidate,))
    model = spec.fit(TrainingSet(training.loans, training.features, settings), ignore_progress)
    margins = model.predict_margins(validation.features)[0]
    if spec.target == "default":
        defaulted = validation.loans["defaulted"].to_numpy(float)
        losses = np.logaddexp(0, margins) - defaulted * margins
        return Trial(candidate, float(losses.mean()), auc=compute_auc(defaulted, margins)), losses
    nars = compute_nar(validation.loans)
    losses = (margins - nars) ** 2
    return Trial(candidate, float(losses.mean()), r2=compute_regression_metrics(nars, margins).r2), losses


def _select_best_trial(results: list[tuple[Trial, Array]]) -> Trial:
    """Return the trial with the lowest loss if it beats the defaults by a standard error, as the minimum is noisy."""
    default_trial, default_losses = results[0]
    best_trial, best_losses = min(results, key=lambda result: result[0].loss)
    gains = default_losses - best_losses
    return best_trial if gains.mean() > gains.std() / np.sqrt(len(gains)) else default_trial
