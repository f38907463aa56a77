"""The dashboard: `streamlit run app.py`, or `lcmodels app`."""

from pathlib import Path

import streamlit as st

from lcmodels.ui import LOGO_PATH, downloads

PAGES = {
    "strategy": ("Strategy", ":material/trending_up:"),
    "rank": ("Rank listings", ":material/format_list_numbered:"),
    "portfolio": ("Portfolio", ":material/account_balance_wallet:"),
    "compare": ("Compare models", ":material/compare_arrows:"),
    "loans": ("Loans", ":material/table_chart:"),
    "train": ("Train", ":material/model_training:"),
    "papers": ("Papers", ":material/article:"),
}


def main() -> None:
    # Without a favicon at this point, st.navigation makes the browser fetch the page's icon from a font host.
    st.set_page_config(page_icon=LOGO_PATH)
    pages_directory = Path(__file__).parent / "pages"
    pages = [st.Page(pages_directory / f"{name}.py", title=title, icon=icon) for name, (title, icon) in PAGES.items()]
    st.navigation(pages, position="top").run()


# Without st.App, a first visit straight to a page would skip this file.
app = st.App(main, routes=[downloads.ROUTE])

if __name__ == "__main__" and st.runtime.exists():  # AppTest runs the file this way.
    main()
