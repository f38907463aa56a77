"""A model file's training data and features."""

import pandas as pd
import streamlit as st

from lcmodels.formatting import capitalize_first, format_truncated_list
from lcmodels.loans.book import group_columns_by_reason
from lcmodels.loans.dates import format_month
from lcmodels.models.score_drivers import get_feature_importance
from lcmodels.persistence.model_file import STARTER_NAME
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.ui import cached, text
from lcmodels.ui.backtest_data import BacktestData, get_history_source_for
from lcmodels.ui.cached import LoadedModel
from lcmodels.ui.charts import models
from lcmodels.ui.panels.model_card import draw_card_download


def show_starter_note(model: LoadedModel) -> None:
    """Display the limits of the starter model, if model is the starter."""
    if model.name == STARTER_NAME and (pipeline := model.bundle.production_pipeline):
        text.show_caption(
            f"The starter model was trained on a sample of {pipeline.training_loan_count:,} real loans, issued "
            f"{model.bundle.production_period}. Past returns do not guarantee future ones."
        )


def show_own_loans_coverage(backtest: StrategyBacktest, model: LoadedModel | None) -> None:
    """Display how many of the user's loans backtest covers, and why it excludes the others."""
    book, evaluation = cached.get_book(get_history_source_for(model)), backtest.evaluation
    loan_count = backtest.unfiltered.curve.all_loans.loans
    summary = f"These are {loan_count:,} of the {len(book.loans):,} loans in {format_truncated_list(evaluation.files)}."
    if backtest.vintage_range and model:
        month = format_month(model.bundle.walk_forward_fits[0].month)
        notes = [f"The others are from other years, have no measurable return, or predate {month}."]
        notes += [*model.bundle.get_lender_notes(book), *book.warnings]
    else:
        notes = ["Only whole vintages that have matured are tested.", *evaluation.notes]
    text.show_info(" ".join([summary, *notes]))


def draw_model_info(model: LoadedModel, model_name: str, data: BacktestData) -> None:
    """Draw the training and test data of the named model, its feature importance and its card download."""
    bundle, stored_evaluation, evaluation = model.bundle, model.bundle.evaluation, data.evaluated.evaluation
    rows = {
        "Files": format_truncated_list(stored_evaluation.files, 8),
        "Lender": "" if bundle.target else bundle.lender.name,
    }
    rows |= {"Recipe": bundle.settings.recipe, "Holdout split": bundle.split.capitalize()}
    rows["Holdout training loans"] = stored_evaluation.train.description if stored_evaluation.train else ""
    source_note = f", from {format_truncated_list(evaluation.files)}" if data.uses_own_loans else ""
    rows["Holdout test loans"] = evaluation.test.description + source_note if evaluation.test.loan_count else ""
    rows["Later, shorter loans"] = evaluation.later.description + source_note if evaluation.later else ""
    if bundle.production_pipeline and model_name in bundle.production_pipeline.models:
        rows["Current model"] = (
            f"Trained on {bundle.production_pipeline.training_loan_count:,} loans issued {bundle.production_period}."
        )
        if evaluation.walk_forward:
            rows["Walk-forward backtest"] = (
                f"Each loan{source_note} is scored by the last of {len(bundle.walk_forward_fits)} models that was "
                "trained before its issue."
            )
    left, right = st.columns(2, gap="large")
    with left:
        text.draw_table(
            pd.DataFrame([row for row in rows.items() if row[1]], columns=["Model file", model.name]), is_text=True
        )
        for note in evaluation.notes:
            text.show_caption(note)
    with right:
        models.plot_feature_importance(
            get_feature_importance(bundle.get_ranking_pipeline(model_name), model_name), model_name
        )
    draw_card_download(model, model_name)


def draw_unused_columns(reasons_by_column: dict[str, str]) -> None:
    """Draw a table of the unused columns, grouped by reason."""
    rows = [
        (capitalize_first(reason), len(names), format_truncated_list(names, 200))
        for reason, names in group_columns_by_reason(reasons_by_column).items()
    ]
    text.draw_table(pd.DataFrame(rows, columns=["Left out because", "Count", "Columns"]), is_text=True)
