"""The holdout test of one file's models: confusion matrices and tables at one cut-off."""

import streamlit as st

from lcmodels.evaluation.results import ALWAYS_REPAID, Evaluation, SplitMetrics
from lcmodels.formatting import format_count, format_percent
from lcmodels.models.registry import CASHFLOW
from lcmodels.reports import tables
from lcmodels.reports.backtest_tables import EDGE_DEFINITION
from lcmodels.reports.comparison import get_headline_figures
from lcmodels.training.evaluation import SIMULATED_WARNING
from lcmodels.ui import text
from lcmodels.ui.charts import models
from lcmodels.ui.choices import persist_widget

_CUTOFF_HELP = (
    "A loan is predicted to default if its lifetime default probability is at least the cut-off. The matrices and the "
    "table of accuracies share it.\n"
    "It starts at these loans' default rate. At 50%, hardly any loan is predicted to default."
)


def pick_cutoff(test: SplitMetrics) -> float:
    """Draw the cut-off slider if there are classifiers, and return the cut-off as a fraction."""
    if not test.classifiers:
        return test.shared_cutoff
    percent = round(100 * test.shared_cutoff)
    # The key includes the default, so that loans with another default rate do not inherit an unsuitable cut-off.
    return (
        persist_widget(st.slider)(
            "Cut-off: predict default from this probability",
            1,
            99,
            percent,
            format="%d%%",
            key=f"cut-off {percent}",
            help=text.format_help(_CUTOFF_HELP),
        )
        / 100
    )


def show_test_loans(evaluation: Evaluation, title: str) -> None:
    """Display which loans the figures cover, and how many of them defaulted."""
    test, details = evaluation.test, ["No model was trained on these loans.", *evaluation.notes]
    summary = f"{title}: {test.description}{', simulated' if evaluation.simulated else ''}."
    if metrics := test.classifiers.get(ALWAYS_REPAID):
        summary += f" {format_percent(metrics.default_rate)} defaulted."
        if open_count := test.loan_count - int(metrics.repaid.sum() + metrics.defaults.sum()):
            details.append(
                f"The matrices omit {format_count(open_count, 'loan')} still open after the end of the term."
            )
    st.markdown(text.escape_markdown(summary), help=text.format_help("\n".join(details)))


def draw_results(evaluation: Evaluation, cutoff: float) -> None:
    """Draw the confusion matrices, the table of return models with the best models, and the table of classifiers."""
    models.plot_confusion_matrices(evaluation, cutoff)
    returns, figures = tables.build_return_model_table(evaluation), get_headline_figures(evaluation)
    if len(returns):
        left, right = st.columns([5, 2], gap="medium")
        with left:
            text.draw_table(returns)
        with right:
            for figure in figures:
                text.draw_metrics(figure)
        _show_return_caption(evaluation)
        _show_walk_forward_note(evaluation)
    elif figures:
        text.draw_metrics(*figures)
    text.draw_table(tables.build_classifier_table(evaluation, cutoff))
    text.show_caption(
        "Compare classifiers by AUC on the test loans, which needs no cut-off: 0.5 is chance and 1 is perfect.",
        "Accuracy misleads when most loans are repaid: always predicting 'repaid' usually has the highest.\n"
        "Precision, recall and F1 are averaged over defaulted and repaid loans, weighted by their counts.",
    )


def show_notes(evaluation: Evaluation) -> None:
    """Display the evaluation's notes."""
    if evaluation.simulated:
        text.show_warning(SIMULATED_WARNING)
    if notes := [note for note in evaluation.notes if note != SIMULATED_WARNING]:
        text.show_caption(" ".join(notes))


def _show_walk_forward_note(evaluation: Evaluation) -> None:
    if (walk_forward := evaluation.walk_forward) and CASHFLOW in evaluation.test.results:
        edge = walk_forward.ranges[walk_forward.latest_range_name].backtest.edge
        text.show_caption(
            f"In the walk-forward backtest on loans issued {walk_forward.latest_range_name}, the cash-flow model's "
            f"ranking edge is {tables.format_interval(edge)} points a year: a better guide to new listings.",
            "The holdout test trains every model once, and tests it on later loans that have matured.\n"
            "The walk-forward backtest, on Strategy, retrains the cash-flow model at each date and adds open loans.",
        )


def draw_class_metrics(evaluation: Evaluation, cutoff: float) -> None:
    """Draw each classifier's precision, recall and F1 by class."""
    text.show_caption(f"At a cut-off of {format_percent(cutoff, 0)}. Support is the number of loans in the class.")
    classifiers = list(evaluation.test.classifiers.items())
    for start in range(0, len(classifiers), 3):
        for cell, (name, metrics) in zip(st.columns(3), classifiers[start : start + 3], strict=False):
            with cell.container(border=True, gap="xsmall"):
                st.markdown(f"**{text.escape_markdown(tables.get_model_title(name, evaluation))}**")
                text.draw_table(tables.build_class_metrics_table(metrics.get_confusion_at(cutoff)))


def _show_return_caption(evaluation: Evaluation) -> None:
    caption = "R² and MSE are of each loan's net annualized return (NAR), which is mostly chance, so R² is small."
    if (result := evaluation.test.results.get(CASHFLOW)) and not result.regression:
        caption += " This file is too old to hold them for the cash-flow model: test it on your loans, or retrain it."
    text.show_caption(
        caption,
        f"{text.NAR_DEFINITION} The cash-flow model's is the average over the months in which a loan can end.\n"
        f"{EDGE_DEFINITION} Its 95% confidence interval is in parentheses.",
    )
