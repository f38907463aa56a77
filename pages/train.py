"""Train: fit models on my loans; save, load, share and delete model files."""

from datetime import date
from typing import Any

import streamlit as st
from msgspec import structs

from lcmodels.exceptions import InputError
from lcmodels.loans.book import Book
from lcmodels.loans.columns import get_column_label, select_listing_columns
from lcmodels.models.base import Settings
from lcmodels.models.registry import CASHFLOW, MODEL_SPECS, SELECTABLE_MODELS
from lcmodels.preprocessing.extras import EXTRAS
from lcmodels.preprocessing.recipes import RECIPES
from lcmodels.reports.training_plan import build_split_table, describe_plan
from lcmodels.tasks import TrainRequest
from lcmodels.training.provenance import Provenance
from lcmodels.training.trainer import select_trainable_models
from lcmodels.ui import actions, cached, jobs, mapping_questions, text
from lcmodels.ui.choices import persist_widget
from lcmodels.ui.frame import page_frame
from lcmodels.ui.panels.history import pick_history
from lcmodels.ui.panels.model_card import draw_model_review
from lcmodels.ui.panels.model_files import draw_model_files
from lcmodels.workspace.books import BookSource

SPLITS = {"The recipe's own": None, "By time": "later", "At random": "random"}
RECIPE_LABELS = {"standard": "Standard", "li-han": "Li and Han (2018)", "wu": "Wu (2022)"}


def draw_page() -> None:
    text.draw_page_heading("Train", "Train a model on your loans, from what was known when each was listed.")
    with st.container(), mapping_questions.catch_input_errors():
        if source := pick_history(for_training=True):
            with st.container(border=True), text.catch_input_errors():
                draw_training_form(source)
            text.show_provenance(Provenance.from_inputs(book=cached.get_book(source)))
    text.draw_section_heading("Model files")
    draw_model_files()
    with st.container(), text.catch_input_errors():
        draw_model_review(cached.get_model())


def draw_training_form(source: BookSource) -> None:
    """Draw the plan and the Train button, above the collapsed settings."""
    book, plan, actions_row = (
        cached.get_book(source),
        st.container(),
        st.container(horizontal=True, vertical_alignment="bottom"),
    )
    with st.expander("Advanced: other models, the papers' recipes, columns and tuning"):
        settings = Settings(**pick_models(source, book), **pick_column_settings(book), **pick_model_settings())
    source, is_valid = structs.replace(source, texts=settings.text_columns), False
    with plan, text.catch_input_errors():
        if not settings.models:
            raise InputError("No model is selected. Choose at least one under Advanced.")
        book = cached.get_book(source)  # Now with the text columns of the extras.
        description, table = cached.get_or_compute(
            (source.cache_key, settings), lambda _: (describe_plan(book, settings), build_split_table(book, settings))
        )
        text.show_text(description)
        text.draw_table(table)
        is_valid = True
    with actions_row:
        name = persist_widget(st.text_input)("Name", f"Model {date.today()}", max_chars=60, key="model name", width=280)
        request = TrainRequest(source, settings, name)
        actions.draw_action_button(
            "Train", lambda: jobs.start_training(request), type="primary", disabled=not is_valid or jobs.is_training()
        )


def pick_models(source: BookSource, book: Book) -> dict[str, Any]:
    """Return the Settings arguments for the recipe and the models. Only models that book can train are offered."""
    recipe = persist_widget(st.segmented_control)(
        "Recipe", list(RECIPES), key="recipe", default="standard", required=True, format_func=RECIPE_LABELS.__getitem__
    )
    text.show_caption(RECIPES[recipe].description)
    default_names, has_returns = cached.get_or_compute(
        (source.cache_key, recipe),
        lambda _: (
            select_trainable_models(book, Settings(recipe)),
            CASHFLOW in select_trainable_models(book, Settings()),
        ),
    )
    names = persist_widget(st.pills)(
        "Models",
        [name for name in SELECTABLE_MODELS if has_returns or MODEL_SPECS[name].target == "default"],
        selection_mode="multi",
        default=default_names,
        format_func=lambda name: MODEL_SPECS[name].title,
        wrap=True,
        key=f"{'models' if has_returns else 'classifiers'} of {recipe}",
    )
    return {"recipe": recipe, "models": tuple(names)}


def pick_column_settings(book: Book) -> dict[str, Any]:
    """Return the Settings arguments for excluded columns and extra features."""
    exclude = persist_widget(st.multiselect)(
        "Exclude columns",
        select_listing_columns(book.loans),
        format_func=get_column_label,
        placeholder="Columns that no model may read",
        key="excluded",
    )
    text.show_caption("A column that reveals an excluded one is excluded too, as the zip code reveals the state.")
    if book.target:
        return {"exclude": tuple(exclude)}
    extras = persist_widget(st.pills)(
        "Add features",
        [name for name, spec in EXTRAS.items() if spec.is_text or spec.column in book.loans],
        selection_mode="multi",
        format_func=lambda name: EXTRAS[name].title,
        wrap=True,
        key="extras",
    )
    text.show_caption(
        "None of these gave a clear gain in our tests: see Papers. A model saves only common words of a text."
    )
    return {"exclude": tuple(exclude), "extras": tuple(extras)}


def pick_model_settings() -> dict[str, Any]:
    """Return the Settings arguments for the split, the hyperparameters and tuning."""
    number_input = persist_widget(st.number_input)
    arguments: dict[str, Any] = {}
    with st.container(horizontal=True):
        arguments["split"] = SPLITS[persist_widget(st.selectbox)("Split", list(SPLITS), key="split", width=170)]
        month = persist_widget(st.text_input)(
            "First test month", placeholder="2011-05", key="first test month", width=150
        )
        arguments["seed"] = number_input("Seed", 0, 2**31 - 1, 0, key="seed", width=130)
        arguments["trees"] = number_input("Trees", 1, 2_000, None, 50, key="trees", placeholder="Default", width=130)
        arguments["depth"] = number_input("Tree depth", 1, 30, None, key="depth", placeholder="Default", width=130)
        arguments["penalty"] = number_input(
            "L2 penalty", 0.001, 1e6, None, key="penalty", placeholder="Default", width=130
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        tune = persist_widget(st.toggle)("Tune", key="tune")
        seconds = number_input(
            "Time limit, seconds", 5, 36_000, 60, 30, key="tune seconds", disabled=not tune, width=170
        )
    text.show_caption(
        "Tuning compares a few settings on a quarter of the training loans. The cash-flow model is not tuned."
    )
    return {**arguments, "test_from": month or None, "tune": tune, "tune_seconds": seconds}


with page_frame("Train"):
    draw_page()
