"""FittedPipeline: an encoder with the models that were trained on its features."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from msgspec import Struct, field, structs

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError
from lcmodels.finance.servicing import Servicing
from lcmodels.formatting import format_truncated_list
from lcmodels.loans.columns import is_known_after_issue, strip_custom_prefix
from lcmodels.models.base import Scores, Settings, TrainingSet
from lcmodels.models.competing_risks import CompetingRisks
from lcmodels.models.feature_importance import estimate_missing_offsets, measure_importance
from lcmodels.models.parallel import map_parallel
from lcmodels.models.registry import CASHFLOW, MODEL_SPECS, Model
from lcmodels.preprocessing.encoder import Encoder, FeatureMatrix
from lcmodels.progress import ProgressCallback, ignore_progress, make_step_progress
lazy from lcmodels.preprocessing.loan_encoder import LoanEncoder

_BATCH_CELLS = 1_500_000  # loans times variables in one batch of scoring
_PROBE_COUNT = 16
_IMPORTANCE_ROWS = 30_000  # rows scored to measure importance: one per variable and sampled loan


class TrainedModel(Struct):
    """A model, with the statistics that were measured when it was trained."""

    model: Model
    importance: Array  # (variables,): see measure_importance
    missing_offsets: Array = field(name="blank_shifts")  # (margins, variables): see estimate_missing_offsets
    probe_scores: Array  # (outputs, probes)


class FittedPipeline(Struct):
    """An encoder, and the models that were trained on its features, by registry name."""

    encoder: Encoder
    models: dict[str, TrainedModel]
    probes: Array  # (variables, probes): synthetic loans, whose scores are verified when a model file is loaded
    training_loan_count: int = field(name="loans")

    def predict_margins(self, name: str, loans: pd.DataFrame) -> Array:
        """Return the named model's raw outputs, of shape (margins, loans)."""
        batches = self.map_batches(lambda batch: self._compute_margins(name, self.encoder.transform(batch)), loans)
        return np.hstack(batches)

    def score(
        self, names: Sequence[str], loans: pd.DataFrame, progress: ProgressCallback = ignore_progress
    ) -> dict[str, Scores]:
        """Return each named model's scores of a book's loans, in the loans' order."""
        batches = self.map_batches(
            lambda rows: self._score_features(names, self.encoder.transform(rows)), loans, progress
        )
        return {
            name: {output: np.concatenate([batch[name][output] for batch in batches]) for output in batches[0][name]}
            for name in names
        }

    def score_probes(self, name: str) -> Array:
        """Return the named model's scores of the probes, of shape (outputs, probes)."""
        return np.array(list(self._score_features([name], self.encoder.encode(self.probes))[name].values()))

    def get_missing_offsets(self, name: str, features: FeatureMatrix) -> Array:
        """Return the correction to the named model's margins for missing variables, of shape (margins, loans)."""
        is_missing = np.array([np.isnan(features.variables[column]) for column in self.encoder.columns])
        is_incomplete = is_missing.any(axis=1)
        return self.models[name].missing_offsets[:, is_incomplete] @ is_missing[is_incomplete]

    def get_competing_risks(self, servicing: Servicing) -> CompetingRisks:
        """Return the cash-flow model, with these servicing terms in place of its own."""
        model = self.models[CASHFLOW].model
        assert isinstance(model, CompetingRisks)
        return structs.replace(model, servicing=servicing)

    def with_servicing(self, servicing: Servicing) -> FittedPipeline:
        """Return a copy whose cash-flow model, if it has one, uses these servicing terms."""
        if CASHFLOW not in self.models:
            return self
        trained = structs.replace(self.models[CASHFLOW], model=self.get_competing_risks(servicing))
        return structs.replace(self, models=self.models | {CASHFLOW: trained})

    def check_no_leak(self) -> None:
        """Raise InputError if the encoder reads a column known only after issue. Call it before saving or ranking."""
        if leaks := [name for name in map(strip_custom_prefix, self.encoder.columns) if is_known_after_issue(name)]:
            raise InputError(
                f"This model reads {format_truncated_list(leaks)}, which no listing has. It cannot be saved or used."
            )

    def map_batches[Result](
        self,
        function: Callable[[pd.DataFrame], Result],
        loans: pd.DataFrame,
        progress: ProgressCallback = ignore_progress,
        step: str = "Scoring loans",
    ) -> list[Result]:
        """Return function(batch) for consecutive batches of loans, computed in parallel."""
        size = _BATCH_CELLS // max(len(self.encoder.variables), 75)
        starts = range(0, max(len(loans), 1), size)
        return map_parallel(lambda start: function(loans.iloc[start : start + size]), starts, progress, step)

    def _compute_margins(self, name: str, features: FeatureMatrix) -> Array:
        return self.models[name].model.predict_margins(features) + self.get_missing_offsets(name, features)

    def _score_features(self, names: Sequence[str], features: FeatureMatrix) -> dict[str, Scores]:
        return {
            name: self.models[name].model.compute_scores(self._compute_margins(name, features), features)
            for name in names
        }


def fit_pipeline(
    names: Sequence[str],
    loans: pd.DataFrame,
    columns: list[str],
    settings: Settings,
    progress: ProgressCallback = ignore_progress,
) -> FittedPipeline:
    """Fit an encoder of these columns, and the named models, on closed loans. For "cashflow", use CashFlowModel."""
    progress(0, "Preparing features")
    encoder = LoanEncoder(columns=columns, recipe=settings.recipe).fit(loans).encoder_
    training = TrainingSet(loans, encoder.encode(encoder.read_variables(loans)), settings)
    return fit_models(names, encoder, training, loans, progress)


def fit_models(
    names: Sequence[str], encoder: Encoder, training: TrainingSet, loans: pd.DataFrame, progress: ProgressCallback
) -> FittedPipeline:
    """Fit the named models on training, and measure each on loans, which must be a uniform sample."""
    rng = np.random.default_rng(training.settings.seed)
    indices = rng.permutation(len(loans))[: max(_IMPORTANCE_ROWS // len(encoder.variables), 60)]
    values = encoder.read_variables(loans.iloc[indices])
    # Each variable of a probe is sampled independently, so no probe is a real borrower's row.
    probes = np.array([rng.choice(row, _PROBE_COUNT) for row in values])
    pipeline = FittedPipeline(encoder, {}, probes, len(loans))
    for index, name in enumerate(names):
        model_progress = make_step_progress(progress, index, len(names), f"Training: {MODEL_SPECS[name].title}")
        model_progress(0, "")
        model = MODEL_SPECS[name].fit(training, model_progress)
        importance = measure_importance(model, encoder, values)
        offsets = estimate_missing_offsets(model, encoder, values)
        pipeline.models[name] = TrainedModel(model, importance, offsets, probe_scores=np.empty(0))
        pipeline.models[name].probe_scores = pipeline.score_probes(name)
    return pipeline
