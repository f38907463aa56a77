"""The input of the 3-year Treasury yield, which Rank listings and Portfolio share."""

from pathlib import Path

import streamlit as st

from lcmodels.io.treasury import TreasuryQuote, read_treasury
from lcmodels.ui import messages, session_state, text, uploads
from lcmodels.ui.choices import Choice, persist_widget

_TREASURY_FILE: Choice[uploads.FileNames] = Choice("treasury file", uploads.FileNames, ())
_HELP = (
    "Today's 3-year yield. It scores every listing, and held loans that the bundled series does not cover, and it sets "
    "a valuation's spread."
)


def pick_treasury(currency: str) -> TreasuryQuote | None:
    """Draw the yield input in a horizontal container, and return its quote, if any.

    Each currency has its own yield, and only USD takes the Treasury's file.
    """
    if currency != "USD":
        return _pick_rate(f"3-year {currency} yield, %", f"treasury {currency}")
    if paths := session_state.resolve_data_paths(_TREASURY_FILE.get()):
        label = st.empty()
        st.button("Clear", icon=":material/close:", help="Stop using this file", on_click=_TREASURY_FILE.set, args=[()])
        quote = read_treasury(paths[0])  # After the button, so that an unreadable file can be cleared.
        assert quote is not None
        label.text_input(
            "3-year Treasury, %",
            f"{100 * quote.rate:.2f}",
            help=text.escape_markdown(f"The yield {quote.source}"),
            disabled=True,
            width=160,
        )
        return quote
    quote = _pick_rate("3-year Treasury, %", "treasury")
    with st.popover("CSV", icon=":material/upload:", help="Read the yield from the Treasury's own file"):
        label_text = "Daily Treasury Par Yield Curve Rates, from home.treasury.gov"
        with uploads.draw_upload_box(label_text, _TREASURY_FILE.name, several=False) as uploaded_files:
            if uploaded_files:
                with uploads.store_uploads(uploaded_files) as names:
                    read_treasury(Path(session_state.resolve_data_paths(names)[0]))
                _TREASURY_FILE.set(names)
        messages.show_message(_TREASURY_FILE.name)
    return quote


def _pick_rate(label: str, key: str) -> TreasuryQuote | None:
    percent = persist_widget(st.number_input)(
        label, -5.0, 30.0, None, 0.25, help=_HELP, placeholder="By date", key=key, width=160
    )
    return read_treasury(None if percent is None else round(percent / 100, 8))
