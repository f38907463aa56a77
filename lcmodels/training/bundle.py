"""The contents of a model file: the models of one training run, with their encoders, evaluation and provenance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct, field

from lcmodels.arrays import Array
from lcmodels.evaluation.results import Evaluation, GradeBaselines
from lcmodels.evaluation.splits import SplitMethod
from lcmodels.evaluation.walk_forward import Refit
from lcmodels.exceptions import InputError, Remedy
from lcmodels.formatting import TableDisplayMixin, format_count, format_truncated_list
from lcmodels.loans.book import Book, Target
from lcmodels.loans.columns import get_column_label, strip_custom_prefix
from lcmodels.loans.lenders.lender import Lender
from lcmodels.models.base import OutputName, Scores, Settings
from lcmodels.models.classifiers import Classifier
from lcmodels.models.pipeline import FittedPipeline
from lcmodels.models.registry import CASHFLOW, MODEL_SPECS, SELECTABLE_MODELS
from lcmodels.preprocessing.grades import count_unknown_grades, recode_grades_by_name, recode_grades_by_rank
from lcmodels.preprocessing.variables import GRADE_COLUMNS
from lcmodels.progress import ProgressCallback, ignore_progress, make_step_progress
from lcmodels.training.diagnostics import ModelDiagnostics
from lcmodels.training.training_keys import TrainingKeys
from lcmodels.training.tuning import TuningResult

SUGGESTED_SHARE = 0.1
THRESHOLD_SHARES = np.linspace(0, 1, 201)
_UNKNOWN_GRADE_EFFECTS = {
    "grade": "Such loans are scored with the grade missing, which can understate their risk.",
    "sub_grade": "Such loans are scored by their grade alone.",
}


class OtherLenderError(InputError):
    """The loans are from another lender than the model's training loans, and other_lender is not set."""


class FeatureStructure(Struct):
    """The collinearity of the training loans' features."""

    features: int  # The number of encoded features.
    components: int  # The number of principal components that explain 95% of the variance.
    names: list[str]  # The labels of the features in correlations.
    correlations: Array  # Shape (names, names).


class RecentScores(Struct):
    """The distribution of each ranking model's scores on the history's last 12 months of loans."""

    period: str
    thresholds: dict[str, list[float]]  # By model, the threshold that selects each of THRESHOLD_SHARES.
    par_yield: float | None  # The yield at which the cash-flow model prices these loans at par.


class ModelBundle(TableDisplayMixin, Struct, kw_only=True, dict=True):
    """The result of `train` and the contents of a model file: the models of one run, with their evaluation."""

    settings: Settings
    split: str  # The split's method in words, for display only.
    split_method: SplitMethod = SplitMethod.TIME
    lender: Lender
    target: Target | None  # Set for a labelled table.
    holdout_pipelines: list[FittedPipeline] = field(name="tested")  # Fitted without the test loans.
    baselines: GradeBaselines
    evaluation: Evaluation
    training_keys: TrainingKeys  # Of holdout_pipelines.
    structure: FeatureStructure
    left_out: dict[str, str]  # The reason for each unused column.
    # The cash-flow model fitted on all loans, which is the one that ranks.
    production_pipeline: FittedPipeline | None = field(name="current", default=None)
    production_period: str = field(name="current_period", default="")
    production_month: int | None = field(name="current_month", default=None)  # The first month after its data.
    production_keys: TrainingKeys | None = field(name="current_keys", default=None)
    refits: list[Refit] = []  # The earlier cash-flow models, which scored the walk-forward backtest.
    recent_scores: RecentScores | None = field(name="latest_year", default=None)
    tuning: TuningResult | None = None
    diagnostics: dict[str, ModelDiagnostics] = field(name="reviews", default_factory=dict)  # For each model's card.

    # Not stored: reading or writing a model file sets them on the instance.
    file_name = ""
    checksum = ""

    @property
    def model_names(self) -> list[str]:
        """The names of the trained models, in the registry's order."""
        return [name for name in MODEL_SPECS if any(name in pipeline.models for pipeline in self.holdout_pipelines)]

    @property
    def pipelines(self) -> list[FittedPipeline]:
        """The holdout pipelines, followed by the production pipeline if there is one."""
        return [*self.holdout_pipelines, *filter(None, [self.production_pipeline])]

    @property
    def walk_forward_fits(self) -> list[Refit]:
        """Every point-in-time cash-flow model, ending with the production pipeline."""
        if self.production_pipeline is None or self.production_month is None:
            return []
        return [*self.refits, Refit(self.production_month, self.production_pipeline)]

    @property
    def columns(self) -> list[str]:
        """The loan columns that any of the models reads."""
        names = (name for pipeline in self.pipelines for name in pipeline.encoder.source_columns.values())
        return list(dict.fromkeys(names))

    def get_models_with_output(self, output: OutputName) -> list[str]:
        """Return the names of the models that predict output."""
        return [name for name in self.model_names if output in MODEL_SPECS[name].outputs]

    def resolve_model_name(self, name: str | None = None) -> str:
        """Return name, or the first model's if it is None. Raise InputError if the bundle has no such model."""
        choices = [choice for choice in self.model_names if choice in SELECTABLE_MODELS]
        if name is not None and name not in choices:
            raise InputError(f"This model file has no model named {name}. It has {', '.join(choices)}.")
        return name or choices[0]

    def get_ranking_pipeline(self, name: str) -> FittedPipeline:
        """Return the pipeline with which the named model ranks: the last that contains it."""
        return next(pipeline for pipeline in reversed(self.pipelines) if name in pipeline.models)

    def match_training_loans(self, book: Book, model_name: str | None = None, exact_only: bool = False) -> Array:
        """Return a mask of the book's loans that the holdout pipelines, or model_name's ranking pipeline, trained on.

        Unless exact_only is set, the mask includes unidentifiable loans from the training months.
        """
        is_production = model_name and self.get_ranking_pipeline(model_name) is self.production_pipeline
        keys = self.production_keys if is_production and self.production_keys else self.training_keys
        return keys.match_loans(book.loans, same_lender=not self._is_other_lender(book), exact_only=exact_only)

    def suggest_threshold(self, name: str, share: float | None = None) -> float | None:
        """Return the threshold at which the named model selects share (default: 0.1) of the latest year's loans.

        The result is None for a model that predicts no return.
        """
        share = SUGGESTED_SHARE if share is None else share
        if self.recent_scores and name in self.recent_scores.thresholds:
            return round(float(np.interp(share, THRESHOLD_SHARES, self.recent_scores.thresholds[name])), 4)
        curve = self.evaluation.get_training_curve(name)
        return curve.at_share(share).m if curve else None

    def get_share_above(self, name: str, threshold: float) -> float | None:
        """Return the share of the latest year's loans that threshold selects: the inverse of suggest_threshold."""
        if self.recent_scores and name in self.recent_scores.thresholds:
            return float(np.interp(-threshold, np.negative(self.recent_scores.thresholds[name]), THRESHOLD_SHARES))
        curve = self.evaluation.get_training_curve(name)
        return curve.at(threshold).share if curve else None

    def align_loans(self, book: Book, other_lender: bool = False) -> pd.DataFrame:
        """Return the book's loans with their grades recoded to the scale of self.lender.

        Raise OtherLenderError for another lender's loans, unless other_lender is set.
        """
        loans, file_names = book.loans, format_truncated_list(book.file_names)
        if (self.target is None) == (book.kind == "table") or set(self.columns).isdisjoint(loans):
            raise InputError(f"{file_names} is not the kind of table that the model was trained on.")
        if not self._is_other_lender(book):
            return loans if self._has_same_grades(book) else recode_grades_by_name(loans, self.lender)
        if not other_lender:
            raise OtherLenderError(
                f"{file_names} holds {book.lender.name} loans, and this model was trained on {self.lender.name}'s. "
                f"Train a model on {book.lender.name}'s history, or allow this model to score another lender's loans.",
                remedies=[Remedy.OTHER_LENDER],
            )
        return recode_grades_by_rank(loans, self.lender)

    def _is_other_lender(self, book: Book) -> bool:
        return book.kind != "table" and book.lender.name != self.lender.name

    def _has_same_grades(self, book: Book) -> bool:
        return (book.lender.grades, book.lender.sub_grades) == (self.lender.grades, self.lender.sub_grades)

    def get_lender_warning(self, book: Book) -> str:
        """Return the warning that every result must show for another lender's loans, or else an empty string."""
        if not self._is_other_lender(book):
            return ""
        return f"These are {book.lender.name} loans, scored by a model trained on {self.lender.name}'s."

    def get_lender_notes(self, book: Book) -> list[str]:
        """Describe how the book's lender, or its grades, differ from those of the training loans."""
        if warning := self.get_lender_warning(book):
            return [warning]
        if self._has_same_grades(book) or set(GRADE_COLUMNS).isdisjoint(self.columns):
            return []
        return [
            f"The model was trained without the {get_column_label(column).lower()} "
            f"{format_truncated_list(list(counts.index))} ({format_count(counts.sum(), 'loan')}). "
            f"{_UNKNOWN_GRADE_EFFECTS[column]} Retrain it with such loans."
            for column, counts in count_unknown_grades(book.loans, self.lender).items()
        ]

    def get_warnings(self, book: Book) -> list[str]:
        """Return the warnings to show with these models' scores of the book."""
        warnings = ["The model was trained on simulated loans."] if self.evaluation.simulated else []
        return warnings + self.get_lender_notes(book)

    def get_caption_and_table(self) -> tuple[str, pd.DataFrame]:
        """Return the notebook display, which is the evaluation's."""
        return self.evaluation.get_caption_and_table()

    def summary(self) -> dict[str, Any]:
        """Return what `train --json` prints."""
        summary = self.evaluation.summary()
        for name in self.get_models_with_output("expected_return"):
            summary["models"][name]["suggested_m"] = self.suggest_threshold(name)
        if self.evaluation.walk_forward and (threshold := self.suggest_threshold(CASHFLOW)) is not None:
            summary["models"][CASHFLOW]["at_suggested_m"] = self.evaluation.walk_forward.summarize_threshold(threshold)
        return summary | {
            "features": [strip_custom_prefix(name) for name in self.columns],
            "left_out": self.left_out,
            "lender": None if self.target else self.lender.name,
            "recipe": self.settings.recipe,
            "split": self.split,
            "target": self.target,
            "extras": self.settings.extras,
            "tuning": self.tuning and self.tuning.summary(),
            "encoded_features": self.structure.features,
            "components_95": self.structure.components,
        }


def score_with_pipelines(
    pipelines: Sequence[FittedPipeline], loans: pd.DataFrame, progress: ProgressCallback = ignore_progress
) -> dict[str, Scores]:
    """Return the outputs of every model in pipelines, by model name in the registry's order."""
    scores: dict[str, Scores] = {}
    for index, pipeline in enumerate(pipelines):
        scores |= pipeline.score(list(pipeline.models), loans, make_step_progress(progress, index, len(pipelines)))
    return {name: scores[name] for name in MODEL_SPECS if name in scores}


def get_cutoffs(pipelines: Sequence[FittedPipeline]) -> dict[str, float]:
    """Return the probability from which each classifier predicts default, by model name."""
    models = {name: trained.model for pipeline in pipelines for name, trained in pipeline.models.items()}
    return {name: model.cutoff for name, model in models.items() if isinstance(model, Classifier)}
