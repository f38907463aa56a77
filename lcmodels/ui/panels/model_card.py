"""Model cards and tuning results of the selected model file."""

import streamlit as st

from lcmodels.models.registry import MODEL_SPECS, SELECTABLE_MODELS
from lcmodels.reports.tables import build_trials_table
from lcmodels.ui import downloads, text
from lcmodels.ui.cached import LoadedModel
from lcmodels.ui.choices import persist_widget
lazy from lcmodels.reports.model_card import model_card


def draw_model_review(model: LoadedModel) -> None:
    """Draw the model card download and, if the model file was tuned, its trials."""
    text.draw_section_heading("Model card")
    text.show_caption(
        f"A page on one of the models in {model.name}: its data, features, calibration, drift and limits."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = [model_name for model_name in model.bundle.model_names if model_name in SELECTABLE_MODELS]
        model_name = persist_widget(st.selectbox)(
            "Card for", names, format_func=lambda option: MODEL_SPECS[option].title, key="card", width=280
        )
        draw_card_download(model, model_name)
    if tuning := model.bundle.tuning:
        text.draw_section_heading("Tuning trials")
        text.draw_table(build_trials_table(tuning))
        text.show_caption(
            f"{tuning.description} The loss is a classifier's log loss, or a regressor's mean squared error."
        )


def draw_card_download(model: LoadedModel, model_name: str) -> None:
    """Draw the button that downloads the named model's card."""
    downloads.draw_download_button(
        "Model card as HTML",
        f"model_card_{model.name}_{model_name}.html",
        lambda _: model_card(model.bundle, model_name),
    )
