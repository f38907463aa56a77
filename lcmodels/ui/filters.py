"""The filter form, shared by Strategy and Rank listings."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from lcmodels.formatting import capitalize_first, get_currency_symbol
from lcmodels.loans.columns import Unit, format_column_value, get_column_label, select_listing_columns
from lcmodels.loans.lenders.lender import Lender
from lcmodels.portfolio.filters import MAX_FRACTION, Filter
from lcmodels.ui import messages, text
from lcmodels.ui.choices import bind_widget, persist_widget
from lcmodels.ui.session_state import STRATEGY

_DEFAULT_FIELDS = ["grade", "term", "purpose", "addr_state", "int_rate", "fico_range_low", "annual_inc", "dti"]
# The label suffix, scale and offset of each unit: stored value = input value * scale + offset.
_INPUT_UNITS: dict[Unit | None, tuple[str, float, int]] = {
    Unit.PERCENT: (", %", 0.01, 0),
    Unit.DATE: (", year", 12, -1970 * 12),
}


def draw_filter_form(loans: pd.DataFrame, lender: Lender) -> None:
    """Draw inputs that edit the current strategy's filters on the listing-time columns of loans."""
    active_filters = {loan_filter.field: loan_filter for loan_filter in STRATEGY.get().filters}
    fields = [
        name
        for name in select_listing_columns(loans.columns)
        if name not in active_filters or _is_editable(active_filters[name])
    ]
    grade_field = "sub_grade" if lender.sub_grades else "grade"

    def get_label(name: str) -> str:
        return capitalize_first(lender.grade_label) if name == grade_field else get_column_label(name)

    grid, optional_fields = st.container(), [name for name in fields if name not in _DEFAULT_FIELDS]
    added_fields = persist_widget(st.multiselect)(
        "More fields", optional_fields, format_func=get_label, select_all=False, key="more filters"
    )
    visible_fields = [
        name for name in dict.fromkeys([*_DEFAULT_FIELDS, *added_fields, *active_filters]) if name in fields
    ]
    for start in range(0, len(visible_fields), 4):
        for column, name in zip(grid.columns(4), visible_fields[start : start + 4], strict=False):
            with column:
                _draw_filter_input(
                    active_filters.get(name, Filter(name)),
                    loans[name],
                    text.escape_markdown(get_label(name)),
                    lender.currency,
                )
    with grid:
        messages.show_message("filters")


def draw_active_filters(currency: str) -> None:
    """Draw a remove button for each filter, so one on a column missing from the loans can still be removed."""
    filters = STRATEGY.get().filters
    if not filters:
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.markdown("Active filters", width="content")
        for index, loan_filter in enumerate(filters):
            st.button(
                text.escape_markdown(loan_filter.describe(currency)),
                key=f"remove filter {index} {loan_filter.field}",
                icon=":material/close:",
                icon_position="right",
                size="small",
                on_click=_set_filter,
                args=[loan_filter.field],
            )
        st.button("Clear filters", type="tertiary", on_click=lambda: STRATEGY.update(filters=()))


def _set_filter(field: str, **conditions: Any) -> None:
    """Replace the filter on field. With no conditions, remove it."""
    filters = [loan_filter for loan_filter in STRATEGY.get().filters if loan_filter.field != field]
    if (new_filter := Filter(field, **conditions)) != Filter(field):
        filters.append(new_filter)
    STRATEGY.update(filters=tuple(filters))


def _is_editable(loan_filter: Filter) -> bool:
    """Return whether the form can represent loan_filter. A saved strategy's other filters can only be removed."""
    return not (
        loan_filter.exclude
        or loan_filter.strict
        or (loan_filter.values and loan_filter.unit not in (None, Unit.CATEGORY))
    )


def _draw_filter_input(loan_filter: Filter, column: pd.Series, title: str, currency: str) -> None:
    if isinstance(column.dtype, pd.CategoricalDtype):
        _draw_category_input(loan_filter, column, title)
    elif loan_filter.field == "term" and loan_filter.low == loan_filter.high:
        _draw_term_input(loan_filter, column)
    else:
        _draw_range_inputs(loan_filter, title, currency)


def _draw_category_input(loan_filter: Filter, column: pd.Series, title: str) -> None:
    name, values = loan_filter.field, list(loan_filter.values or ())
    bind_widget(st.multiselect, values, lambda values: _set_filter(name, values=tuple(values) or None))(
        title,
        list(dict.fromkeys([*column.cat.categories, *values])),
        format_func=partial(format_column_value, name),
        placeholder="Any",
        select_all=False,
        key=f"filter {name}",
    )


def _draw_term_input(loan_filter: Filter, column: pd.Series) -> None:
    selected_term = int(loan_filter.low or 0)
    terms = sorted({0, selected_term, *map(int, column.dropna().unique())})
    bind_widget(st.selectbox, selected_term, lambda term: _set_filter("term", low=term or None, high=term or None))(
        "Term", terms, format_func=lambda term: format_column_value("term", term) if term else "Any", key="filter term"
    )


def _draw_range_inputs(loan_filter: Filter, title: str, currency: str) -> None:
    name, unit = loan_filter.field, loan_filter.unit
    label_suffix, scale, offset = _INPUT_UNITS.get(unit, ("", 1, 0))
    if unit is Unit.DOLLARS:
        label_suffix = f", {get_currency_symbol(currency)}"
    bounds = {"low": loan_filter.low, "high": loan_filter.high}

    def set_bound(bound_name: str, input_value: float | None) -> None:
        month_offset = 11 if unit is Unit.DATE and bound_name == "high" else 0
        with messages.post_input_errors("filters"):
            _set_filter(
                name,
                **bounds
                | {bound_name: None if input_value is None else round(input_value * scale + offset + month_offset, 8)},
            )

    with st.container(horizontal=True, wrap=False, vertical_alignment="bottom"):
        for (bound_name, stored_value), placeholder in zip(bounds.items(), ("from", "to"), strict=True):
            # Dates are stored as months since 1970, and entered as years.
            input_value = (
                None
                if stored_value is None
                else (stored_value - offset) // 12
                if unit is Unit.DATE
                else round(stored_value / scale, 6)
            )
            bind_widget(st.number_input, input_value, partial(set_bound, bound_name))(
                title + label_suffix + (" to" if bound_name == "high" else ""),
                max_value=100 * MAX_FRACTION if unit is Unit.PERCENT else None,
                value=None,
                step=1.0,
                format="%g" if unit is not Unit.DOLLARS else "%.0f",
                placeholder=placeholder,
                label_visibility="visible" if bound_name == "low" else "collapsed",
                key=f"filter {name} {bound_name}",
            )
