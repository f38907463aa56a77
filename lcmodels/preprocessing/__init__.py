"""Conversion of loans to model input: loans -> variables (one number per column) -> features (the matrix)."""
