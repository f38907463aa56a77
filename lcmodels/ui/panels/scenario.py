"""The stress scenario selector, for an order or a pool."""

from enum import Enum

import streamlit as st

from lcmodels.portfolio.scenarios import SCENARIOS, Stress
from lcmodels.ui import text
from lcmodels.ui.choices import Choice, persist_widget

_MAX_MULTIPLIERS = {"defaults": 5.0, "prepayments": 3.0, "recoveries": 2.0}
_FLAT_RATE_INPUTS = {
    "cdr": ("Flat CDR, %", "The share of the balance that defaults in a year"),
    "cpr": ("Flat CPR, %", "The share of the balance that is prepaid in a year"),
    "severity": ("Severity, %", "The share of a defaulted balance that is lost"),
}


class _ScenarioOption(Enum):
    """The options beside the names of SCENARIOS. The value is stored in the tab's choices."""

    OWN_MULTIPLES = "own multiples"
    CUSTOM = "my own"


def select_own_multiples(key_prefix: str) -> None:
    """Select the pool's own multiples in the scenario control of key_prefix."""
    Choice(f"{key_prefix} scenario", _ScenarioOption, _ScenarioOption.CUSTOM).set(_ScenarioOption.OWN_MULTIPLES)


def pick_scenario(key_prefix: str, own_multiples: Stress | None = None, is_narrow: bool = False) -> Stress:
    """Draw the scenario controls and return the selected stress.

    Args:
        key_prefix: Keeps each page's choice separate.
        own_multiples: A pool's actual over expected defaults and prepayments, which adds an option.
        is_narrow: Whether the controls are in a side column, which stacks them.
    """
    name = persist_widget(st.segmented_control)(
        "Scenario",
        [*SCENARIOS, *([_ScenarioOption.OWN_MULTIPLES] if own_multiples else []), _ScenarioOption.CUSTOM],
        default="base",
        required=True,
        size="small" if is_narrow else "large",
        format_func=lambda option: (option if isinstance(option, str) else option.name).replace("_", " ").capitalize(),
        key=f"{key_prefix} scenario",
    )
    if isinstance(name, str):
        if SCENARIOS[name].recession:
            text.show_caption(
                "From next month, defaults rise and fall as banks' card charge-offs did from 2008 to 2012."
            )
        return SCENARIOS[name]
    if own_multiples and name is _ScenarioOption.OWN_MULTIPLES:
        text.show_caption(f"{own_multiples.description}, as since issue.")
        return own_multiples
    overrides = {}
    columns = [st.container()] * 3 if is_narrow else st.columns(3, gap="large")
    for column, (field, max_multiplier) in zip(columns, _MAX_MULTIPLIERS.items(), strict=True):
        with column:
            overrides[field] = persist_widget(st.slider)(
                field.capitalize(), 0.0, max_multiplier, 1.0, 0.1, "%.1f×", key=f"{key_prefix} {field}"
            )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for field, (label, help_text) in _FLAT_RATE_INPUTS.items():
            percent = persist_widget(st.number_input)(
                label,
                0.0,
                100.0,
                None,
                1.0,
                help=help_text,
                placeholder="Model's",
                width=140 if is_narrow else 170,
                key=f"{key_prefix} {field}",
            )
            if percent is not None:
                overrides[field] = round(percent / 100, 8)
        is_recession = persist_widget(st.toggle)("In a recession", key=f"{key_prefix} recession")
    return Stress(recession=is_recession, **overrides)
