"""The registry of models by name. Pages and commands list models only through it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from lcmodels.models import blend, classifiers, competing_risks, regressors
from lcmodels.models.base import OutputName, TrainingSet
from lcmodels.progress import ProgressCallback

type Model = (
    classifiers.Classifier
    | blend.Blend
    | regressors.Regressor
    | regressors.SeverityModel
    | competing_risks.CompetingRisks
)
type TargetKind = Literal["default", "nar", "survival", "loss"]

_OUTPUTS_BY_TARGET: dict[TargetKind, tuple[OutputName, ...]] = {
    "default": ("default_probability",),
    "nar": ("expected_return",),
    "survival": ("expected_return", "default_probability"),
    "loss": ("loss_given_default",),
}


@dataclass(frozen=True)
class ModelSpec:
    """A model's display title, training target, fit function and chart color."""

    title: str
    target: TargetKind
    fit: Callable[[TrainingSet, ProgressCallback], Model]
    color: str

    @property
    def outputs(self) -> tuple[OutputName, ...]:
        """The scores that it predicts. It ranks by the first."""
        return _OUTPUTS_BY_TARGET[self.target]

    @property
    def predicts_nar(self) -> bool:
        """Whether its expected return is a net annualized return (NAR), not the yield of expected cash flows."""
        return self.target == "nar"

    @property
    def score_description(self) -> str:
        """The display name of its expected return, to which the threshold M applies."""
        return "predicted annualized return" if self.target == "survival" else "predicted NAR"


CASHFLOW, SEVERITY = "cashflow", "loss-given-default"
MODEL_SPECS = {
    CASHFLOW: ModelSpec("Cash-flow model", "survival", competing_risks.fit_competing_risks, "#12A594"),
    "xgboost-regressor": ModelSpec("XGBoost regressor", "nar", regressors.fit_xgboost_regressor, "#8E4EC6"),
    "forest-regressor": ModelSpec("Forest regressor", "nar", regressors.fit_forest_regressor, "#5B9E2D"),
    "network-regressor": ModelSpec("Network regressor", "nar", regressors.fit_network_regressor, "#D6409F"),
    "ridge": ModelSpec("Ridge", "nar", regressors.fit_ridge_regressor, "#0D9BD8"),
    "linear": ModelSpec("Linear", "nar", regressors.fit_linear_regressor, "#A18072"),
    "blend-classifier": ModelSpec("Blend classifier", "default", blend.fit_blend, "#C2571A"),
    "xgboost-classifier": ModelSpec("XGBoost classifier", "default", classifiers.fit_xgboost_classifier, "#6E6ADE"),
    "forest-classifier": ModelSpec("Forest classifier", "default", classifiers.fit_forest_classifier, "#C99700"),
    "network-classifier": ModelSpec("Network classifier", "default", classifiers.fit_network_classifier, "#E54666"),
    "logistic": ModelSpec("Logistic", "default", classifiers.fit_logistic_classifier, "#3E8EF7"),
    "knn-classifier": ModelSpec("KNN classifier", "default", classifiers.fit_knn_classifier, "#7D8E2F"),
    SEVERITY: ModelSpec("Loss given default", "loss", regressors.fit_severity_model, "#E5772E"),
}
# The severity model is trained automatically for a table with a loss column.
SELECTABLE_MODELS = [name for name in MODEL_SPECS if name != SEVERITY]

# The model that supplies an output that the selected model lacks.
FALLBACK_MODELS: dict[OutputName, str] = {
    "expected_return": "xgboost-regressor",
    "default_probability": "xgboost-classifier",
    "loss_given_default": SEVERITY,
}
