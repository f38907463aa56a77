"""The papers' published results and their reproductions, as tables of text."""

from typing import Any

import pandas as pd

from lcmodels.evaluation.curves import PAPER_TOP_SHARE
from lcmodels.evaluation.metrics import ConfusionMatrix
from lcmodels.evaluation.results import ALWAYS_REPAID
from lcmodels.formatting import format_percent
from lcmodels.papers.extensions import Extensions, Gain
from lcmodels.papers.li_han import (
    DEPTHS,
    PUBLISHED_CONFUSION,
    PUBLISHED_R2,
    PUBLISHED_TOP_NAR,
    Replication,
    Reproduction,
)
from lcmodels.preprocessing.extras import EXTRAS
from lcmodels.reports.tables import EDGE_LABEL, format_estimate, format_interval, format_number, get_model_title

TOO_FEW_LOANS_TEXT = "too few loans"


def format_top_nar(reproduction: Reproduction, replication: Replication) -> str:
    """Format the mean NAR of the top 1.76% of the test loans, or return TOO_FEW_LOANS_TEXT."""
    mean = replication.models["forest-regressor"]["test"]["top_mean_nar"]
    return format_percent(mean) if reproduction.has_enough_loans(PAPER_TOP_SHARE) else TOO_FEW_LOANS_TEXT


def build_li_han_table(reproduction: Reproduction, label_prefix: str = "Ours") -> pd.DataFrame:
    """Return Li and Han's test metrics: published, and reproduced with and without the leaking columns.

    label_prefix starts the headers of the reproduced columns.
    """
    published: dict[tuple[str, str], float | None] = {}
    for name, counts in PUBLISHED_CONFUSION.items():
        weighted = ConfusionMatrix(*counts).compute_class_metrics()["weighted"]
        published |= {(name, f"weighted_{metric}"): weighted[metric] for metric in ("precision", "recall")}
        published[name, "auc"] = None
    published |= {("linear", "r2"): None} | {(name, "r2"): r2 for name, r2 in PUBLISHED_R2.items()}
    replications = {
        f"{label_prefix}, {label.lower()}": replication for label, replication in get_replications(reproduction).items()
    }
    metric_labels = {"auc": "AUC", "r2": "R²"}
    rows = [
        {
            "Model": f"Forest regressor, depth {DEPTHS[name]}" if name in DEPTHS else get_model_title(name),
            "Measure": metric_labels.get(metric, metric.replace("_", " ").capitalize()),
            "Published": "diverged" if name == "linear" else format_number(value),
        }
        | {
            label: format_number(replication.models[name]["test"][metric])
            for label, replication in replications.items()
        }
        for (name, metric), value in published.items()
    ]
    top_row = {"Measure": "Mean NAR, best 1.76%", "Published": format_percent(PUBLISHED_TOP_NAR)}
    top_row |= {label: format_top_nar(reproduction, replication) for label, replication in replications.items()}
    return pd.DataFrame([*rows, rows[-1] | top_row])


def build_threshold_table(reproduction: Reproduction) -> pd.DataFrame:
    """Return the share and mean NAR of the test loans above the M that was chosen on the training loans."""
    return pd.DataFrame(
        {
            "Variant": label,
            "Features": f"{replication.features:,.0f}",
            "Components for 95% of variance": f"{replication.components:,.0f}",
            "M": format_percent(replication.threshold["m"]),
            "Test loans bought": format_percent(replication.threshold["share"], 2),
            "Mean NAR of those bought": format_percent(replication.threshold["mean_nar"])
            if reproduction.has_enough_loans(replication.threshold["share"])
            else TOO_FEW_LOANS_TEXT,
        }
        for label, replication in get_replications(reproduction).items()
    )


def build_wu_table(results: dict[str, Any], dataset_label: str = "this table") -> pd.DataFrame:
    """Return the accuracy and AUC of Wu's two models, the other classifiers and the baseline.

    results is the output of reproduce_wu; dataset_label names its data in the headers.
    """
    metrics, published = results["models"] | results["baselines"], results["published"]
    models = [name for name in results["models"] if "auc" in metrics[name]["test"]]
    names = [*sorted(models, key=lambda name: name not in published), ALWAYS_REPAID]
    return pd.DataFrame(
        {
            "Model": get_model_title(name),
            "Accuracy, Wu's data": format_percent(published.get(name), 2),
            f"Accuracy, {dataset_label}": format_percent(metrics[name]["test"]["accuracy"], 2),
            f"AUC, {dataset_label}": format_number(metrics[name]["test"]["auc"]),
        }
        for name in names
    )


def build_extensions_table(extensions: Extensions) -> pd.DataFrame:
    """Return the gain of the cash-flow model from each extra feature set, with 95% intervals."""
    return pd.DataFrame(
        {
            "Added": EXTRAS[gain.extra].title,
            "Issued": era.name,
            "Gain in ranking edge, points a year": format_estimate(gain.edge, 2, is_signed=True, scale=100),
            "Gain in AUC": format_estimate(gain.auc, 4, is_signed=True),
            "Verdict": _get_verdict(gain),
        }
        for extra in EXTRAS
        for era in extensions.eras
        for gain in era.gains
        if gain.extra == extra
    )


def build_eras_table(extensions: Extensions) -> pd.DataFrame:
    """Return the cash-flow model's results in each era, without extra features."""
    return pd.DataFrame(
        {
            "Issued": era.name,
            "Loans": f"{era.loans:,}",
            "AUC": format_number(era.auc),
            "Return, all loans": format_percent(era.everything),
            "Return, best loans": format_percent(era.best),
            EDGE_LABEL: format_interval(era.edge),
        }
        for era in extensions.eras
    )


def get_replications(reproduction: Reproduction) -> dict[str, Replication]:
    """Return the replications that exist, by display label."""
    replications = {"With the leak": reproduction.as_published, "Without the leak": reproduction.listing_time}
    return {label: replication for label, replication in replications.items() if replication}


def _get_verdict(gain: Gain) -> str:
    """Return the verdict: a gain is a significantly higher excess return with no lower AUC."""
    if gain.edge.low > 0:
        return "Gain" if gain.auc.value >= 0 else "Mixed"
    return "Loss" if gain.edge.high < 0 else "No gain"
