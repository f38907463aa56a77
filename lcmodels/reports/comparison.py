"""The headline of a model comparison. A model is called best only if it beats its benchmarks."""

import math

from lcmodels.evaluation.curves import BEST_GRADE
from lcmodels.evaluation.results import SUB_GRADE, Evaluation
from lcmodels.formatting import format_points
from lcmodels.reports.tables import Figure, format_interval, get_model_title

_CHANCE_AUC = 0.5


def get_headline_figures(evaluation: Evaluation) -> list[Figure]:
    """Return the figures for the best AUC and the best ranking edge, where they exist."""
    return [*_get_auc_figures(evaluation), *_get_edge_figures(evaluation)]


def _get_auc_figures(evaluation: Evaluation) -> list[Figure]:
    if not (name := evaluation.find_best_model("auc")):
        return []
    results, label = evaluation.test.results, "Best at predicting defaults"
    auc, grade_auc = results[name].ranking_auc, results[SUB_GRADE].ranking_auc if SUB_GRADE in results else math.nan
    closest = f"Closest: {get_model_title(name)}, AUC {auc:.3f}"
    if auc <= grade_auc:
        return [(label, "The grade", f"No model beats its AUC of {grade_auc:.3f}. {closest}")]
    if auc <= _CHANCE_AUC:
        return [(label, "None", f"No model beats chance. {closest}")]
    benchmark = "" if math.isnan(grade_auc) else f", against {grade_auc:.3f} for the grade"
    return [(label, f"AUC {auc:.3f}", get_model_title(name) + benchmark)]


def _get_edge_figures(evaluation: Evaluation) -> list[Figure]:
    name, label = evaluation.find_best_model("edge"), "Best at picking loans"
    if not (name and (backtest := evaluation.test.results[name].backtest) and (edge := backtest.edge)):
        return []
    title, over_grade = get_model_title(name), backtest.over_rivals.get(BEST_GRADE)
    if over_grade and over_grade.value <= 0:
        gap = f"{format_interval(over_grade)} points a year over {BEST_GRADE.lower()}"
        return [(label, "The grade", f"No model beats it. Closest: {title}, {gap}")]
    if edge.low <= 0:
        return [(label, "No clear edge", f"Highest: {title}, {format_interval(edge)} points a year")]
    loans = f"loans issued {evaluation.test.period}" if evaluation.test.period else "the test loans"
    caption = f"{title}: its best loans over all {loans}; not a forecast"
    return [(label, f"{format_points(edge.value)} points a year", caption)]
