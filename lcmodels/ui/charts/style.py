"""Layout and colors shared by all charts."""

import html
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from lcmodels.models.registry import MODEL_SPECS
from lcmodels.ui import text

PRIMARY_COLOR, NEUTRAL_COLOR, NEGATIVE_COLOR = "#12A594", "#8B96A5", "#E5484D"
PRIMARY_DARK_COLOR = "#0B7F72"  # A shade of PRIMARY_COLOR that is dark enough for white text.
PERCENT_AXIS_FORMAT = {"tickformat": ".1~%", "hoverformat": ".1%"}


def get_model_color(name: str) -> str:
    """Return a model's color, or grey for a baseline or a custom score."""
    spec = MODEL_SPECS.get(name)
    return spec.color if spec else NEUTRAL_COLOR


def escape_label(label: object) -> str:
    """Escape HTML, since Plotly renders tags in labels."""
    return html.escape(str(label), quote=False)


def make_axis(title: str, **options: Any) -> dict[str, Any]:
    """Return a Plotly axis that cannot be zoomed."""
    return {"title": title, "fixedrange": True, "automargin": True} | options


def show_chart(
    traces: list[Any],
    x_axis: dict[str, Any],
    y_axis: dict[str, Any],
    caption: str,
    height: int = 300,
    **layout_options: Any,
) -> None:
    """Draw a Plotly figure with a caption below it. layout_options override the default layout."""
    layout = {
        "xaxis": x_axis,
        "yaxis": y_axis,
        "height": height,
        "margin": {"l": 0, "r": 8, "t": 8, "b": 0},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "showlegend": len(traces) > 1,
        "barcornerradius": 3,
    }
    st.plotly_chart(
        go.Figure(traces, layout | layout_options), config={"displayModeBar": False}, key=caption, alt=caption
    )
    text.show_caption(caption)
