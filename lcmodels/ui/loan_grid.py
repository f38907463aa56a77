"""A sortable table of loans with optional single-row selection."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import streamlit as st

from lcmodels.ui.choices import Choice


def draw_loan_grid(rows: pd.DataFrame, columns: Mapping[str, Any], **options: Any) -> Any:
    """Draw rows with st.dataframe. columns maps the displayable column names, in order, to their configuration."""
    rows = rows[[name for name in columns if name in rows]]
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))
    return st.dataframe(rows, hide_index=True, column_config=columns, **options)


def pick_loan_row(rows: pd.DataFrame, columns: Mapping[str, Any], name: str, **options: Any) -> int:
    """Draw a loan grid and return the ticked row's index, or else 0. The choice called name stores the loan's id."""
    selection: Choice[str | None] = Choice(name, str | None, None)
    ids, selected_id = rows["id"].astype(str).tolist(), selection.get()
    default_rows = [ids.index(selected_id)] if selected_id in ids else []
    # Streamlit stores the selected row's index, not its loan id, so the widget key must change with the content.
    list_columns = [name for name in rows if rows[name].dtype == object]  # Lists are not hashable.
    row_hashes = pd.util.hash_pandas_object(rows.astype(dict.fromkeys(list_columns, "str"))).to_numpy().tobytes()
    grid_state = draw_loan_grid(
        rows,
        columns,
        key=f"{name} {hash(row_hashes)}",
        on_select="rerun",
        selection_mode="single-row",
        selection_default={"selection": {"rows": default_rows}},
        **options,
    )
    if (selected_rows := grid_state["selection"]["rows"]) != default_rows:
        selection.set(ids[selected_rows[0]] if selected_rows else None)
    return selected_rows[0] if selected_rows else 0
