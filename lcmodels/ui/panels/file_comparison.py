"""The comparison of two model files on the selected history, and of their picks on a listing."""

from dataclasses import replace

import streamlit as st

from lcmodels.exceptions import InputError
from lcmodels.portfolio.comparison_result import ModelComparison, Verdict
from lcmodels.portfolio.model_comparison import compare_models, compare_picks, merge_read_options
from lcmodels.progress import ProgressCallback
from lcmodels.reports import file_comparison
from lcmodels.reports.backtest_tables import EDGE_DEFINITION
from lcmodels.training.bundle import ModelBundle
from lcmodels.ui import backtest_data, cached, pickers, session_state, text, uploads
from lcmodels.ui.cached import LoadedModel
from lcmodels.ui.charts.file_comparison import plot_calibration, plot_returns
from lcmodels.ui.panels.treasury import pick_treasury
from lcmodels.workspace.books import make_source_for_model


def draw_file_comparison(old: LoadedModel, new: LoadedModel) -> None:
    """Draw the verdict on the two files, and its evidence."""
    reader = merge_read_options(old.bundle, new.bundle)
    source = backtest_data.get_history_source_for(replace(new, bundle=reader))
    with st.container():
        book = cached.get_book(source)
        if not all(pickers.confirm_other_lender(model, book) for model in (old, new)):
            return

        def try_compare(progress: ProgressCallback) -> ModelComparison | InputError:
            try:
                return compare_models(old.bundle, new.bundle, book, progress, other_lender=True)[0]
            except InputError as error:
                return error.with_traceback(None)

        if isinstance(
            comparison := cached.get_or_compute((old.key, new.key, source.cache_key), try_compare), InputError
        ):
            raise comparison
    is_decided = comparison.verdict in (Verdict.NEW_BETTER, Verdict.OLD_BETTER)
    (text.show_success if is_decided else text.show_info)(comparison.conclusion)
    text.show_caption(file_comparison.describe_loans(comparison), f"{file_comparison.METHOD}\n{EDGE_DEFINITION}")
    text.draw_table(file_comparison.build_measures_table(comparison))
    left, right = st.columns(2, gap="large")
    with left:
        plot_returns(comparison)
    with right:
        plot_calibration(comparison)
    text.show_notes(comparison.notes)
    if book.warnings:
        text.show_caption(" ".join(book.warnings))
    text.show_provenance(*(model.provenance for model in comparison.models.values()))
    if comparison.by_vintage:
        text.draw_section_heading("By vintage")
        text.draw_table(file_comparison.build_vintage_table(comparison))
    text.draw_section_heading("Picks on a listing")
    with st.container(), text.catch_input_errors():
        _draw_pick_overlap(old, new, reader)


def _draw_pick_overlap(old: LoadedModel, new: LoadedModel, reader: ModelBundle) -> None:
    def select_files(names: uploads.FileNames) -> None:
        if paths := session_state.resolve_data_paths(names):
            cached.get_book(make_source_for_model(reader, paths, to_rank=True))
        session_state.LISTINGS.set(names)

    uploads.draw_file_picker("listings", session_state.LISTINGS.get(), select_files)
    if not (paths := session_state.resolve_data_paths(session_state.LISTINGS.get())):
        text.show_caption(
            "Load a listing to see how many loans each file's current model selects, and how many both do."
        )
        return
    listing = cached.get_book(source := make_source_for_model(reader, paths, to_rank=True))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        treasury = None if reader.target else pick_treasury(listing.lender.currency)
    allows_other_lender = all(
        session_state.get_other_lender_choice(model.bundle, listing).get()
        for model in (old, new)
        if model.bundle.get_lender_warning(listing)
    )
    overlap = cached.get_or_compute(
        (old.key, new.key, source.cache_key, treasury and treasury.cache_key, "picks"),
        lambda _: compare_picks(old.bundle, new.bundle, listing, allows_other_lender, treasury),
    )
    text.show_text(file_comparison.describe_pick_overlap(overlap))
    text.show_notes(overlap.notes)
