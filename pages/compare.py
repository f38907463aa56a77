"""Compare models: which of a file's models is better, and should one model file replace another?"""

from enum import StrEnum

import streamlit as st

from lcmodels.evaluation.results import ALWAYS_REPAID, Evaluation
from lcmodels.models.registry import SELECTABLE_MODELS
from lcmodels.reports import tables
from lcmodels.training.evaluation import name_model_in_errors
from lcmodels.training.provenance import Provenance
from lcmodels.ui import backtest_data, cached, choices, pickers, session_state, text
from lcmodels.ui.backtest_data import BacktestData
from lcmodels.ui.cached import LoadedModel
from lcmodels.ui.charts import models
from lcmodels.ui.choices import Choice, bind_widget, persist_widget
from lcmodels.ui.frame import page_frame
from lcmodels.ui.panels import holdout_test, model_info
from lcmodels.ui.pickers import ScoreOption
from lcmodels.workspace import model_store
lazy from lcmodels.ui.panels.file_comparison import draw_file_comparison


class Tab(StrEnum):
    """The page's tabs, with their labels."""

    CURVES = "Curves"
    CLASSES = "Precision and recall"
    LATER = "Later vintages"
    FEATURES = "Features"


COMPARES_OWN_SCORE = Choice("beside own score", bool, False)


def draw_page() -> None:
    question = "Which model is better, and should a new model file replace the old one?"
    with text.draw_page_heading("Compare models", question).container(horizontal=True):
        model = pickers.pick_model_file()
        other = pick_other_model(model)
    if other and session_state.get_history_source() is None:
        text.show_info("Both are tested on the same loans, so this comparison needs a loan history.")
        pickers.draw_page_link("loans", "Load a loan history")
    elif isinstance(other, str):
        draw_file_comparison(cached.get_model(other), model)
    else:
        with st.container():
            data = evaluate_with_own_score(model) if other else backtest_data.get_model_backtest_data(model)
        if data:
            draw_evaluation(model, data, offers_own_loans=other is None)


def pick_other_model(model: LoadedModel) -> str | ScoreOption | None:
    """Draw the selector of what to compare model with, and return a model file's name, OWN_SCORE or None."""
    names = [name for name in model_store.list_model_files() if name != model.name]
    selected_name = next((name for name in session_state.COMPARED_MODELS.get() if name in names), None)

    def select(option: str | ScoreOption | None) -> None:
        session_state.COMPARED_MODELS.set([option] if isinstance(option, str) else [])
        COMPARES_OWN_SCORE.set(option is ScoreOption.OWN_SCORE)

    options: list[str | ScoreOption] = [*names, ScoreOption.OWN_SCORE]
    return bind_widget(st.selectbox, ScoreOption.OWN_SCORE if COMPARES_OWN_SCORE.get() else selected_name, select)(
        "Compare with", options, None, format_func=pickers.format_option, key="beside", placeholder="Another model file"
    )


def evaluate_with_own_score(model: LoadedModel) -> BacktestData | None:
    """Return the evaluation of model and a score column, or None while the page is asking for an input."""
    if (column := pickers.pick_score_column()) is None:
        return None
    book = cached.get_book(backtest_data.get_history_source_for(model, (column,)))
    if not pickers.confirm_other_lender(model, book):
        return None
    with name_model_in_errors(model.name):
        return backtest_data.evaluate_on_own_loans(model, (column,))


def draw_evaluation(model: LoadedModel, data: BacktestData, offers_own_loans: bool) -> None:
    """Draw the holdout test of one file's models, and the tabs with its details."""
    evaluation, *later = data.evaluated.evaluation.get_sections().values()
    summary, controls = st.columns([5, 4], vertical_alignment="center")
    with controls.container(horizontal=True, vertical_alignment="center"):
        cutoff = holdout_test.pick_cutoff(evaluation.test)
        if offers_own_loans:
            pickers.draw_own_loans_toggle()
    with st.container():
        if offers_own_loans:
            pickers.show_own_loans_notes(model, data)
    if not evaluation.test.loan_count:
        text.show_info(f"There are no matured loans here to test {model.name} on. {' '.join(evaluation.notes)}")
        return
    with summary:
        holdout_test.show_test_loans(evaluation, "Holdout test")
    with st.container():
        holdout_test.draw_results(evaluation, cutoff)
        holdout_test.show_notes(evaluation)
        book = cached.get_book(backtest_data.get_history_source_for(model)) if data.uses_own_loans else None
        text.show_provenance(Provenance.from_inputs(model.bundle, None, book))

    name, tab = choices.draw_tabs([tab for tab in Tab if later or tab != Tab.LATER], "compare tab")
    with tab:
        if name == Tab.CURVES:
            draw_curves(evaluation)
        elif name == Tab.CLASSES:
            holdout_test.draw_class_metrics(evaluation, cutoff)
        elif name == Tab.LATER:
            holdout_test.show_test_loans(later[0], "Later vintages, of which only the shorter terms have matured")
            holdout_test.draw_results(later[0], cutoff)
        else:
            draw_features(model, data)


def draw_curves(evaluation: Evaluation) -> None:
    """Draw the curves of every model that predicts a default probability."""
    if results := {name: result for name, result in evaluation.test.classifiers.items() if name != ALWAYS_REPAID}:
        models.plot_classifier_curves(results, evaluation)
    else:
        text.show_info("No model here predicts a default probability, so there are no curves to draw.")


def draw_features(model: LoadedModel, data: BacktestData) -> None:
    """Draw one model's feature importance, the unused columns and the feature correlations."""
    names = [name for name in model.bundle.model_names if name in SELECTABLE_MODELS]
    model_info.draw_model_info(
        model,
        persist_widget(st.selectbox)("Model", names, key="features of", format_func=tables.get_model_title, width=280),
        data,
    )
    model_info.draw_unused_columns(model.bundle.left_out)
    models.plot_correlations(model.bundle.structure)


with page_frame("Compare models"):
    draw_page()
