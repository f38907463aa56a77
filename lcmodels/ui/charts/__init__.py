"""Plotly charts, by subject."""
