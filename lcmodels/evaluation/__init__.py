"""Splits, metrics, threshold curves and backtests."""
