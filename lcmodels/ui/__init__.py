"""Components of the dashboard. Only this package and the pages import Streamlit or Plotly."""

from pathlib import Path

LOGO_PATH = Path(__file__).with_name("logo.svg")
