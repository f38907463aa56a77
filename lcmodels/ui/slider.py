"""The threshold slider and its chart. The browser receives the whole curve, so dragging needs no server round trip."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import streamlit as st

from lcmodels.arrays import Array

_HTML, _CSS, _CHARTS_JS, _SLIDER_JS = (
    Path(__file__).with_name(name).read_text(encoding="utf-8")
    for name in ("slider.html", "slider.css", "slider_charts.js", "slider.js")
)


class Line(NamedTuple):
    """A chart line: yearly returns (values) against the share of loans bought, both as fractions."""

    name: str
    css_class: str  # Defined in slider.css.
    shares: Array
    values: Array
    has_marker: bool = False  # Only for a line with one point per threshold.


class HeadlineFigure(NamedTuple):
    """A metric above the chart, with a formatted value and note for each point of the curve."""

    name: str
    label: str
    values: list[str]
    notes: list[str]
    unit: str = ""


class ValueSeries(NamedTuple):
    """A line of the value chart."""

    name: str
    css_class: str
    rows: Array  # Amounts with shape (thresholds, months), or (1, months) if they do not depend on the threshold.


class ValueChart(NamedTuple):
    """The chart of an account's value over time."""

    months: list[str]  # As YYYY-MM.
    series: list[ValueSeries]
    purchase_month_count: int  # The later months are shaded.
    x_title: str
    currency_prefix: str


class SliderContent(NamedTuple):
    """Everything that the slider shows, for every threshold."""

    title: str
    thresholds: Array  # The threshold M at each point of lines[0].
    figures: list[HeadlineFigure]
    lines: list[Line]  # The x axis ends at the last share of the first line.
    margin: Array | None  # The half-width of the confidence band around lines[0].
    x_title: str
    y_title: str
    color: str  # The model's CSS color.
    value_chart: ValueChart | None = None
    suggested_index: int | None = None  # The point that is labelled as the suggested M.


def draw_slider(content: SliderContent, index: int, on_change: Callable[[float], object]) -> None:
    """Draw the slider at the threshold at index. on_change receives the new threshold when the user releases it."""
    data = _to_json(content) | {"index": index, "thresholds": content.thresholds.tolist()}

    def handle_change() -> None:
        if (value := st.session_state["slider"].get("threshold")) is not None:
            on_change(float(value))

    component = st.components.v2.component("threshold", html=_HTML, css=_CSS, js=_CHARTS_JS + _SLIDER_JS)
    component(key="slider", data=data, on_threshold_change=handle_change)


def _to_json(value: Any) -> Any:
    """Convert named tuples to dicts and arrays to rounded lists, with None for NaN."""
    if isinstance(value, np.ndarray):
        return np.where(np.isfinite(value), value.round(6), None).tolist()  # type: ignore[call-overload]
    if hasattr(value, "_asdict"):
        return {name: _to_json(item) for name, item in value._asdict().items()}
    if isinstance(value, list) and value and not isinstance(value[0], str):
        return [_to_json(item) for item in value]
    return value
