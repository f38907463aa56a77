"""Selectors for the model file, the model within it, and the loans to backtest on."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import streamlit as st

from lcmodels.exceptions import InputError
from lcmodels.formatting import format_truncated_list
from lcmodels.io.parsing.column_names import find_score_columns
from lcmodels.loans.book import Book
from lcmodels.models.registry import MODEL_SPECS, SELECTABLE_MODELS
from lcmodels.persistence.model_file import Manifest
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.resources import APP_DIRECTORY
from lcmodels.training.evaluation import EvaluationWithLoans
from lcmodels.ui import backtest_data, cached, messages, session_state, text
from lcmodels.ui.cached import LoadedModel
from lcmodels.ui.choices import Choice, bind_widget, persist_widget
from lcmodels.ui.session_state import SELECTED_SHARE, STRATEGY, USE_OWN_LOANS
from lcmodels.workspace import model_store

_IS_OWN_SCORE_SELECTED = Choice("judging own score", bool, False)


class ScoreOption(Enum):
    """The option that selects a score column. Unlike a string, it cannot equal a model's or model file's name."""

    OWN_SCORE = auto()


@dataclass(frozen=True)
class _ModelFile:
    """The option that selects another model file's default model."""

    name: str


def format_option(option: str | ScoreOption, format_name: Callable[[str], str] = str) -> str:
    """Return the label of an option in a list of models or model files."""
    return "My own score" if isinstance(option, ScoreOption) else format_name(option)


def pick_model_file() -> LoadedModel:
    """Draw the model file selector, then load the file. In that order, a damaged file can still be deselected."""
    names = list(model_store.list_model_files())
    bind_widget(st.selectbox, session_state.resolve_model_name(), session_state.select_model)(
        "Model file", names, key="model file"
    )
    return cached.get_model()


def pick_cash_flow_model() -> LoadedModel:
    """Draw the model selector of a page that uses only the cash-flow model, and load the selected file."""
    manifests = _load_manifests()
    bind_widget(st.selectbox, session_state.resolve_model_name(), session_state.select_model)(
        "Model", list(manifests), format_func=lambda name: _format_model(name, manifests[name]), key="model file"
    )
    return cached.get_model()


def pick_model(for_backtest: bool = False) -> tuple[LoadedModel, str | ScoreOption]:
    """Draw one selector for the model file and the model within it. Return the file, and the model's name.

    It lists each file's default model, and then the other models of the selected file.

    Args:
        for_backtest: Whether to list only models that predict a return, and OWN_SCORE. Switching models then
            preserves the share of loans bought on the chart.
    """
    file_name, manifests = session_state.resolve_model_name(), _load_manifests()
    try:
        model = cached.get_model()
    except InputError:
        pick_cash_flow_model()  # Draws a selector of the other files, and raises the same error.
        raise
    model_name = sync_strategy_with_model(model)
    names = [name for name in model.bundle.model_names if name in SELECTABLE_MODELS]
    if for_backtest:
        names = list(dict.fromkeys([*model.bundle.get_models_with_output("expected_return"), model_name]))
    options: list[str | _ModelFile | ScoreOption] = [
        *(names[0] if name == file_name else _ModelFile(name) for name in manifests),
        *names[1:],
        *([ScoreOption.OWN_SCORE] if for_backtest else []),
    ]

    def format_label(option: str | _ModelFile | ScoreOption) -> str:
        if isinstance(option, _ModelFile):
            return _format_model(option.name, manifests[option.name])
        return format_option(option, lambda name: f"{MODEL_SPECS[name].title} ({file_name})")

    def select(option: str | _ModelFile | ScoreOption) -> None:
        if for_backtest:
            _IS_OWN_SCORE_SELECTED.set(option is ScoreOption.OWN_SCORE)
        if isinstance(option, _ModelFile):
            session_state.select_model(option.name)
        elif isinstance(option, str) and option != model_name:
            threshold = _match_charted_share(model, model_name, option) if for_backtest else None
            STRATEGY.update(by=option, min_return=threshold)

    selected = ScoreOption.OWN_SCORE if for_backtest and _IS_OWN_SCORE_SELECTED.get() else model_name
    bind_widget(st.selectbox, selected, select)("Model", options, format_func=format_label, key="model")
    messages.show_message(session_state.MODEL.name)  # Posted by resolve_model_name if the file was deleted.
    return model, selected


def _load_manifests() -> dict[str, Manifest | None]:
    return {name: model_store.load_manifest(path) for name, path in model_store.list_model_files().items()}


def _format_model(file_name: str, manifest: Manifest | None) -> str:
    """Return the label of a model file's default model."""
    spec = next((MODEL_SPECS[name] for name in manifest.models if name in MODEL_SPECS), None) if manifest else None
    return f"{spec.title} ({file_name})" if spec else file_name


def _match_charted_share(model: LoadedModel, old_name: str, new_name: str) -> float | None:
    """Return the new model's threshold that buys the same share of its backtest; None for the default threshold."""
    if (threshold := STRATEGY.get().min_return) is None or SELECTED_SHARE.get() is None:
        return None
    evaluated, years = EvaluationWithLoans.from_bundle(model.bundle), backtest_data.VINTAGE_RANGE.get()
    old, new = (
        StrategyBacktest.from_evaluation(evaluated, name, years).unfiltered.curve for name in (old_name, new_name)
    )
    return new.at_share(old.at(threshold).share).m


def sync_strategy_with_model(model: LoadedModel) -> str:
    """Update the stored strategy to be valid for the model file, and return its model's name.

    Score scales differ between models, so a switch preserves the share of loans bought and not the threshold.
    """
    bundle, strategy = model.bundle, STRATEGY.get()
    model_name = strategy.by if strategy.by and strategy.by in bundle.model_names else bundle.resolve_model_name()
    threshold = strategy.min_return if model_name == strategy.by else None
    if threshold is None and strategy.top is None:
        threshold = bundle.suggest_threshold(model_name, SELECTED_SHARE.get())
    elif threshold is not None and threshold != bundle.suggest_threshold(model_name, SELECTED_SHARE.get()):
        SELECTED_SHARE.set(bundle.get_share_above(model_name, threshold))
    STRATEGY.update(by=model_name, min_return=threshold)
    return model_name


def pick_score_column() -> str | None:
    """Draw a selector of the history's score columns, or instructions if it has none. Return the selection."""
    if (source := session_state.get_history_source()) is None:
        text.show_info(
            "To backtest a score of your own, add it to a loan history as a column of numbers, higher for better."
        )
        draw_page_link("loans", "Load a loan history")
        return None
    column_names = cached.get_or_compute(
        (source.cache_key, "scores"),
        lambda _: list(dict.fromkeys(name for file in source.files for name in find_score_columns(Path(file)))),
    )
    if not column_names:
        file_names = format_truncated_list(list(session_state.HISTORY.get().files))
        text.show_info(f"No column of {file_names} could be your score. Add one of numbers, higher for a better loan.")
        return None
    return persist_widget(st.selectbox)(
        "Score column",
        column_names,
        0 if len(column_names) == 1 else None,
        placeholder="Choose one",
        key="score column",
        width=280,
        help="Higher must mean a better loan.",
    )


def draw_own_loans_toggle() -> None:
    """Draw the "Test on my loans" toggle if a history is selected."""
    if session_state.get_history_source():
        bind_widget(st.toggle, USE_OWN_LOANS.get(), USE_OWN_LOANS.set)(
            "Test on my loans",
            help="Uses the files on the Loans page. No loan is scored by a model that was trained on it.",
            key="on my loans",
        )


def confirm_other_lender(model: LoadedModel, book: Book) -> bool:
    """Return whether model may score book. For another lender's loans, draw the toggle that allows it."""
    if not model.bundle.get_lender_warning(book):
        return True
    permission = session_state.get_other_lender_choice(model.bundle, book)
    model_lender, book_lender = model.bundle.lender.name, book.lender.name
    if not permission.get():
        text.show_info(
            f"{format_truncated_list(book.file_names)} holds {book_lender} loans, and {model.name} was trained on "
            f"{model_lender}'s. Lenders grade and price differently, so train a model on {book_lender}'s history if "
            "you have it."
        )
    label = text.escape_markdown(f"Use {model.name} on {book_lender} loans anyway")
    return bind_widget(st.toggle, permission.get(), permission.set)(label, key=f"other lender {model.name}")


def show_own_loans_notes(model: LoadedModel, data: backtest_data.BacktestData) -> None:
    """Explain why the requested backtest on the user's loans is not shown, if it is not."""
    if USE_OWN_LOANS.get() and session_state.get_history_source():
        with suppress(InputError):  # Reported below, as own_loans_error.
            if not confirm_other_lender(model, cached.get_book(backtest_data.get_history_source_for(model))):
                text.show_caption(f"Until then, the figures are from {model.name}'s own backtest.")
                return
    if data.own_loans_error:
        text.show_warning(data.own_loans_error)


def offer_own_loans(feature_name: str) -> None:
    """Explain that a feature needs loan-level data, which a model file lacks, and offer the user's history."""
    text.show_text(f"{feature_name} needs the test loans themselves, and a model file holds only their totals.")
    if session_state.get_history_source() and not USE_OWN_LOANS.get():
        st.button(
            "Test this model on my loans", key=feature_name, type="primary", on_click=lambda: USE_OWN_LOANS.set(True)
        )
    else:
        draw_page_link("loans", "Load a loan history", key=feature_name)


def draw_page_link(page: str, label: str, key: str | None = None) -> None:
    """Draw a button that switches to pages/<page>.py."""
    if st.button(label, key=key, type="primary"):
        st.switch_page(APP_DIRECTORY / "pages" / f"{page}.py")
